//! `graphdef draw`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use graphdef::OutputKind;
use graphdef::inspect::{self, DrawOptions};

use super::destination::Force;
use super::open::OpenAnyFlags;
use crate::shared::output;
use crate::shared::report::{At, Failure};

/// Draw a model as SVG or DOT, with name scopes collapsed to fit a page
#[derive(clap::Args)]
#[command(after_help = "Examples:
  graphdef draw frozen.pb -o graph.svg
  graphdef draw frozen.pb --around conv1/Relu -o detail.svg
  graphdef draw saved_model/ --scope block_3 -o block.svg
  graphdef draw model.meta --all --depth 2 -o graph.dot")]
pub struct Arguments {
    /// A model file, a SavedModel's folder, or - for standard input
    file: PathBuf,
    /// Where to write the picture
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The picture's format [default: by the output's extension, or else svg]
    #[arg(long)]
    format: Option<Format>,
    /// Give a box to each name scope this many levels deep
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,
    /// Draw what is in this name scope, or in the box of this name
    #[arg(long, value_name = "NAME", conflicts_with = "around")]
    scope: Option<String>,
    /// Draw only this node and those nearest to it
    #[arg(long, value_name = "NODE")]
    around: Option<String>,
    /// Draw this function in place of the main graph
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Draw what this signature runs [default: serving_default, or the likeliest]
    #[arg(long, value_name = "KEY", conflicts_with = "function")]
    signature: Option<String>,
    /// Draw the whole main graph, with its weights and the nodes that train, save and check
    #[arg(long, conflicts_with = "around")]
    all: bool,
    #[command(flatten)]
    open: OpenAnyFlags,
    #[command(flatten)]
    force: Force,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Svg,
    Dot,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let extension = self.output.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let format = match (self.format, extension.as_deref()) {
            (Some(format), _) => format,
            (None, None | Some("svg")) => Format::Svg,
            (None, Some("dot" | "gv")) => Format::Dot,
            _ => return Err(Failure::because(&self.output, "a picture is .svg or .dot; --format allows another name")),
        };
        let mut options = DrawOptions::default();
        (options.function, options.around, options.signature) = (self.function, self.around, self.signature);
        options.scope = self.scope;
        (options.depth, options.everything) = (self.depth.map(NonZeroUsize::get), self.all);
        let drawing = inspect::draw(&self.open.open(&self.file)?, &options).at(&self.file)?;
        output::write_guarded(&self.output, OutputKind::Picture, &self.file, |out| match format {
            Format::Svg => drawing.write_svg(out),
            Format::Dot => drawing.write_dot(out),
        })
    }
}
