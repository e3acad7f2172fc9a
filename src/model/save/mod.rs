//! Writing a model to disk with its side files, whole or not at all.

pub mod convert;
mod folder;
pub mod guard;
mod occupant;
mod tfjs;
pub mod write;

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use self::occupant::FileKind;
use super::side_files::FINGERPRINT;
use super::{Model, restores, variables};
use crate::base::error::{Error, Result, Warning, refuse_faults};
use crate::checkpoint::{Checkpoint, Location};
use crate::files::{self, Disk, Folder, NewFile};
use crate::open::locate::is_saved_model_file;
use crate::proto::container::{Container, Encoding};

/// How to save a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SaveOptions {
    /// The default is what the path's extension says, or else binary. A folder keeps a text message so.
    pub encoding: Option<Encoding>,
}

/// Writes a file that holds a container's message. The fingerprint beside a SavedModel's is removed.
pub fn write_message_file<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    if !is_saved_model_file(path) {
        return files::write_file(path, write);
    }
    let (message, value) = NewFile::write(path, write)?;
    let fingerprint = path.with_file_name(FINGERPRINT);
    match fs::remove_file(&fingerprint) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::from(cause).in_file(&fingerprint)),
        _ => files::put_in_place(&[message]).map(|()| value),
    }
}

/// TensorFlow tells the encoding of a SavedModel's message by its name.
pub fn require_encoding_of_name(path: &Path, encoding: Encoding) -> Result<()> {
    if is_saved_model_file(path) && Encoding::of_path(path) != Some(encoding) {
        return Err(guard::refusal(path, "TensorFlow reads another encoding under this name").with_option("format"));
    }
    Ok(())
}

impl Model {
    /// Writes the model as the kind that it is, and returns warnings.
    ///
    /// A SavedModel is written as a folder, with its variables and assets, unless `path` is a file or has the
    /// extension of one. So is a TF.js model, which is otherwise written as a GraphDef. A MetaGraphDef whose name ends in `.meta` gets its checkpoint beside it. The output
    /// appears whole or not at all, and may be the model's own place.
    ///
    /// Unless the model is [forced](Self::force), it takes the place of a model's file only if it is of that
    /// kind, and has all of its MetaGraphDefs, signatures and variables, and its object graph.
    pub fn save(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<Vec<Warning>> {
        let (path, mut warnings) = (path.as_ref(), self.vouch()?);
        if !self.is_forced {
            guard::require_own_extension(path)?;
        }
        if let Some(folder) = self.tfjs_folder(path, options.encoding) {
            warnings.extend(self.save_tfjs(folder)?);
            return Ok(warnings);
        }
        let by_extension = Encoding::of_path(path);
        let encoding = options.encoding.or(by_extension).unwrap_or(Encoding::Binary);
        let is_file = if path.exists() { !path.is_dir() } else { by_extension.is_some() };
        let meta_prefix = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".meta"));
        warnings.extend(match (self.written_container(), meta_prefix) {
            (Container::SavedModel, _) if !is_file => self.save_folder(path, options.encoding),
            (Container::SavedModel, _) if is_saved_model_file(path) => self.save_folder_of_message(path, encoding),
            (Container::MetaGraphDef, Some(prefix)) => self.save_with_checkpoint(path, prefix, encoding),
            _ => self.save_message(path, encoding),
        }?);
        Ok(warnings)
    }

    /// Refuses the faults among `warnings`, unless the model is forced.
    pub(super) fn unless_faults(&self, warnings: impl IntoIterator<Item = Warning>) -> Result<Vec<Warning>> {
        let warnings = Vec::from_iter(warnings);
        if !self.is_forced {
            refuse_faults(&warnings)?;
        }
        Ok(warnings)
    }

    /// A file that has no place for a checkpoint.
    fn save_message(&self, path: &Path, encoding: Encoding) -> Result<Vec<Warning>> {
        if !self.is_forced {
            self.require_place_for_message(path, self.written_container())?;
        }
        let is_container = self.written_container() != Container::GraphDef;
        let mut left_behind = variables::left_behind(&self.graph).filter(|_| is_container);
        let has_values = self.side_files.checkpoint.is_some() || self.checkpoint_at_home().is_some();
        let is_stream = path.exists() && files::file_behind(path).is_none();
        if left_behind.is_some() && has_values && !is_stream {
            left_behind =
                Some(Warning::fault(format!("this file has no place for the values of variables; {WITH_VALUES}")));
        }
        let mut warnings = self.unless_faults(self.new_values_fault().or(left_behind))?;
        warnings.extend(write_message_file(path, |out| match encoding {
            Encoding::Binary if !is_stream => self.write_binary_to_new_file(out),
            _ => self.write_message(encoding, out),
        })?);
        Ok(warnings)
    }

    /// For an output without a checkpoint: that values which are in no file would be lost.
    pub(super) fn new_values_fault(&self) -> Option<Warning> {
        let checkpoint = self.side_files.checkpoint.as_ref()?;
        (checkpoint.location().is_none() && checkpoint.entries().len() > 0).then(|| {
            Warning::fault(format!(
                "the new values of variables need a checkpoint, which this file has no place for; {WITH_VALUES}"
            ))
        })
    }

    fn save_with_checkpoint(&self, path: &Path, prefix: &str, encoding: Encoding) -> Result<Vec<Warning>> {
        let there = Location::beside(path);
        let own = self.checkpoint()?.filter(|own| own.entries().len() > 0);
        let stays = there.as_ref().map(|there| self.belongs_with(there)).transpose()? == Some(true);
        let has_new_values = own.as_ref().is_some_and(|own| own.location().is_none());
        if !self.is_forced && has_new_values {
            guard::require_kind(path, FileKind::Message(Container::MetaGraphDef))?;
            let lost = [self.lost_of_message(path), guard::lost_values(there.as_ref(), own.as_ref())];
            guard::require_none_lost(path, lost.concat())?;
        } else if !self.is_forced && stays {
            guard::require_kind(path, FileKind::Message(Container::MetaGraphDef))?;
            guard::require_none_lost(path, self.lost_of_message(path))?;
        } else if !self.is_forced {
            // Nothing asked for other values, so those of another step of training are not replaced.
            self.require_place_for_message(path, self.written_container())?;
        }
        let (message, mut warnings) = NewFile::write(path, |out| self.write_message(encoding, out))?;
        let (folder, _) = Folder::around(Arc::new(Disk), path);
        match own.filter(|_| !stays) {
            Some(own) => match own.location().filter(|location| location.is_v1()) {
                Some(location) => location.copy_to(&folder, prefix, message)?,
                None => self.writable(own)?.save(&folder, prefix, message)?,
            },
            None => {
                warnings.extend(variables::left_behind(&self.graph).filter(|_| !stays));
                files::put_in_place(&[message])?;
            }
        }
        Ok(warnings)
    }

    /// `checkpoint`, if the graph's saver can read it once it is written anew.
    pub(super) fn writable(&self, checkpoint: Checkpoint) -> Result<Checkpoint> {
        let restores = self.meta.saver.as_ref().map(|saver| restores::find(&self.graph, Some(saver))).transpose()?;
        if restores.iter().flatten().any(|restore| restore.needs_v1) {
            return Err(Error::new("the graph's saver reads only V1 checkpoints, and only V2 can be written")
                .with_hint("a SavedModel that is made of it gets a new saver".to_owned()));
        }
        Ok(checkpoint)
    }
}

const WITH_VALUES: &str = "write a SavedModel's folder, or a MetaGraphDef under a name that ends in .meta";
