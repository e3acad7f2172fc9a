//! Writing a model to disk with its side files, whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::locate::{HUB_MARKER, SAVED_MODEL_FILES, is_saved_model_file};
use super::side_files::{ASSETS_FOLDER, EXTRA_ASSETS_FOLDER};
use super::{Model, restores, variables};
use crate::base::error::{Error, Result, Warning, bail};
use crate::checkpoint::{Checkpoint, Location, SAVED_MODEL_PREFIX};
use crate::files::{self, Disk, Folder, NewFolder};
use crate::proto::container::{Container, Encoding};

/// Hashes of a SavedModel's message and checkpoint. TensorFlow loads a model without it, so it is
/// left out of what has been written anew.
const FINGERPRINT: &str = "fingerprint.pb";

const VARIABLES_FOLDER: &str = "variables";

/// What a SavedModel's folder has beside its message and fingerprint.
const SIDE_ENTRIES: [&str; 6] =
    [VARIABLES_FOLDER, ASSETS_FOLDER, EXTRA_ASSETS_FOLDER, "debug", "keras_metadata.pb", HUB_MARKER];

/// How to save a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SaveOptions {
    /// The default is what the path's extension says, or else binary. A folder keeps a text message so.
    pub encoding: Option<Encoding>,
}

/// Writes a file that holds this container's message, as [`files::write_file`] does.
///
/// Only a SavedModel may get the name `saved_model.pb`, and the fingerprint beside that is removed.
pub fn write_model_file<T>(
    path: &Path,
    container: Container,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let is_saved_model_file = is_saved_model_file(path);
    if is_saved_model_file && container != Container::SavedModel {
        let message = format!("this name is for a SavedModel, and the output is a bare {}", container.name());
        return Err(Error::new(message).with_option("format").in_file(path));
    }
    files::write_file(path, |out| {
        let value = write(out)?;
        match is_saved_model_file.then(|| fs::remove_file(path.with_file_name(FINGERPRINT))) {
            Some(Err(cause)) if cause.kind() != io::ErrorKind::NotFound => Err(cause.into()),
            _ => Ok(value),
        }
    })
}

impl Model {
    /// Writes the model as the kind that it is, and returns warnings.
    ///
    /// A SavedModel is written as a folder, with its variables and assets, unless `path` is a file or has
    /// the extension of one. The folder appears whole or not at all, and may be the model's own. A variable
    /// that was set gives a new V2 checkpoint, in that folder or beside a `.meta` file.
    pub fn save(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<Vec<Warning>> {
        let path = path.as_ref();
        let (container, by_extension) = (self.written_container(), Encoding::of_path(path));
        let encoding = options.encoding.or(by_extension);
        if container == Container::SavedModel {
            let is_file = if path.exists() { !path.is_dir() } else { by_extension.is_some() };
            let new_parent = path.parent().filter(|parent| is_saved_model_file(path) && !parent.join(".").exists());
            if let Some(folder) = new_parent.or((!is_file).then_some(path)) {
                return self.save_folder(folder, encoding);
            }
        }
        let checkpoint = self.checkpoint_to_write()?.filter(|checkpoint| checkpoint.prefix().is_none());
        let prefix = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".meta"));
        let mut warnings = Vec::new();
        match (&checkpoint, prefix.filter(|_| container == Container::MetaGraphDef)) {
            (Some(checkpoint), Some(prefix)) => write_checkpoint_beside(path, prefix, checkpoint)?,
            (Some(_), None) => {
                return Err(Error::new(
                    "the new values of variables need a checkpoint, which this file has no place for",
                )
                .with_hint(
                    "write a SavedModel's folder, or a MetaGraphDef under a name that ends in .meta".to_owned(),
                ));
            }
            (None, _) if container == Container::GraphDef || has_checkpoint_beside(path, container) => {}
            (None, _) => warnings.extend(variables::left_behind(&self.graph)),
        }
        let encoding = encoding.unwrap_or(Encoding::Binary);
        warnings.extend(write_model_file(path, container, |out| self.write_container(encoding, out))?);
        Ok(warnings)
    }

    /// The checkpoint that has taken the place of the one at home, unless it is empty.
    fn checkpoint_to_write(&self) -> Result<Option<&Checkpoint>> {
        let Some(checkpoint) = self.side_files.checkpoint.as_ref().filter(|checkpoint| checkpoint.entries().len() > 0)
        else {
            return Ok(None);
        };
        let is_v1_saver =
            |saver| Ok::<_, Error>(restores::find(&self.graph, Some(saver))?.iter().any(|restore| restore.needs_v1));
        if self.meta.saver.as_ref().map(is_v1_saver).transpose()? == Some(true) {
            return Err(Error::new("the graph's saver reads only V1 checkpoints, and only V2 can be written")
                .with_hint("a SavedModel that is made of it gets a new saver".to_owned()));
        }
        Ok(Some(checkpoint))
    }

    fn save_folder(&self, path: &Path, encoding: Option<Encoding>) -> Result<Vec<Warning>> {
        let was_text = matches!(self.stored_as, Some((_, Encoding::Text))).then_some(Encoding::Text);
        let (encoding, message_file) = match encoding.or(was_text) {
            Some(Encoding::Text) => (Encoding::Text, SAVED_MODEL_FILES[1]),
            Some(Encoding::Json) => bail!("TensorFlow reads no SavedModel whose message is JSON"),
            Some(Encoding::Binary) | None => (Encoding::Binary, SAVED_MODEL_FILES[0]),
        };
        let is_replaced =
            |name: &str| SAVED_MODEL_FILES.iter().chain(&SIDE_ENTRIES).chain(&[FINGERPRINT]).any(|own| *own == name);
        let target = Folder::new(Arc::new(Disk), path);
        let is_saved_model = SAVED_MODEL_FILES.iter().any(|name| target.has_file(name));
        if path.exists() && !is_saved_model && !target.names()?.is_empty() {
            return Err(Error::new("the folder is neither empty nor a SavedModel, so it is not replaced").in_file(path));
        }
        let checkpoint = self.checkpoint_to_write()?;
        files::write_folder(path, is_replaced, |folder| {
            let mut warnings = self.write_container(encoding, &mut folder.create(message_file)?)?;
            if let Some(checkpoint) = checkpoint {
                let (index, data) = Checkpoint::file_names(SAVED_MODEL_PREFIX);
                checkpoint.write(&mut folder.create(&index)?, &mut folder.create(&data)?)?;
            } else if self.meta.saver.is_some() && self.checkpoint_at_home().is_none() {
                warnings.extend(variables::left_behind(&self.graph));
            }
            self.copy_side_files(folder)?;
            Ok(warnings)
        })
    }

    fn copy_side_files(&self, target: &NewFolder) -> Result<()> {
        for (name, content) in &self.side_files.assets {
            target.create(&format!("{ASSETS_FOLDER}/{name}"))?.write_all(content)?;
        }
        let Some(home) = self.saved_model_folder() else { return Ok(()) };
        let is_kept = |entry: &&str| *entry != VARIABLES_FOLDER || self.side_files.checkpoint.is_none();
        for entry in SIDE_ENTRIES.into_iter().filter(is_kept) {
            for name in home.files_below(entry)? {
                target.create(&name)?.write_all(&home.read(&name)?)?;
            }
        }
        Ok(())
    }
}

fn write_checkpoint_beside(meta_file: &Path, prefix: &str, checkpoint: &Checkpoint) -> Result<()> {
    let (index, data) = Checkpoint::file_names(prefix);
    // Both are complete before either is renamed into place.
    files::write_file(&meta_file.with_file_name(index), |index| {
        files::write_file(&meta_file.with_file_name(data), |data| checkpoint.write(index, data))
    })
}

fn has_checkpoint_beside(path: &Path, container: Container) -> bool {
    let (folder, name) = Folder::around(Arc::new(Disk), path);
    match container {
        Container::SavedModel => Location::of_saved_model(&folder).is_some(),
        _ => name.strip_suffix(".meta").is_some_and(|prefix| Location::with_prefix(&folder, prefix).is_some()),
    }
}
