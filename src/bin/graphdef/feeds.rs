//! The flags that give a running model its inputs.

use std::path::Path;

use graphdef::{NewValue, RunOptions, Tensor};

use super::ends::EndFlags;
use crate::shared::input;
use crate::shared::report::{At, Failure};

#[derive(clap::Args)]
pub struct FeedFlags {
    /// Inputs: a .npz or .safetensors file, or NAME=VALUE with true, 0.5, [[1,2]] or @file.npy [repeatable] [default: random]
    #[arg(long = "feed", value_name = "FILE|NAME=VALUE")]
    feeds: Vec<String>,
    /// The most passes that all loops may take together
    #[arg(long, value_name = "N", default_value_t = RunOptions::default().max_steps)]
    max_steps: u64,
}

/// The value after the `=` of a flag.
pub fn new_value(text: &str) -> Result<NewValue, Failure> {
    match text.strip_prefix('@').map(Path::new) {
        Some(path) => Tensor::from_npy(input::read(path)?).at(path).map(NewValue::Tensor),
        None => Ok(NewValue::Text(text.to_owned())),
    }
}

/// The values of `--feed` flags.
pub fn read_feeds(flags: &[String]) -> Result<Vec<(String, NewValue)>, Failure> {
    let mut feeds = Vec::new();
    for flag in flags {
        let path = Path::new(flag);
        match flag.split_once('=').filter(|_| !path.is_file()) {
            Some((name, value)) => feeds.push((name.to_owned(), new_value(value)?)),
            None => {
                let tensors = Tensor::from_named(input::read(path)?).at(path)?;
                feeds.extend(tensors.into_iter().map(|(name, tensor)| (name, NewValue::Tensor(tensor))));
            }
        }
    }
    Ok(feeds)
}

impl FeedFlags {
    pub fn options(&self) -> Result<RunOptions, Failure> {
        let mut options = RunOptions::default();
        (options.feeds, options.max_steps) = (read_feeds(&self.feeds)?, self.max_steps);
        Ok(options)
    }
}

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    feeds: FeedFlags,
    #[command(flatten)]
    ends: EndFlags,
}

impl RunFlags {
    /// Whether a feed comes from this file.
    pub fn reads(&self, path: &Path) -> bool {
        let files = self.feeds.feeds.iter().map(|feed| feed.split_once("=@").map_or(&**feed, |(_, file)| file));
        path.canonicalize()
            .is_ok_and(|own| files.filter_map(|file| Path::new(file).canonicalize().ok()).any(|file| file == own))
    }

    pub fn options(&self) -> Result<RunOptions, Failure> {
        let mut options = self.feeds.options()?;
        EndFlags { signature: options.signature, inputs: options.inputs, outputs: options.outputs } = self.ends.clone();
        Ok(options)
    }
}
