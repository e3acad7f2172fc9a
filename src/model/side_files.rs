//! What a model keeps outside its message: the checkpoint, assets and debug info.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;

use super::Model;
use crate::base::error::{Error, Result, quoted};
use crate::checkpoint::{Checkpoint, Location};
use crate::files::Folder;
use crate::graph::traces::Traces;
use crate::proto::container::Container;

pub const ASSETS_FOLDER: &str = "assets";
pub const EXTRA_ASSETS_FOLDER: &str = "assets.extra";
const DEBUG_INFO_FILE: &str = "debug/saved_model_debug_info.pb";

/// The file that a graph was read from.
#[derive(Clone, Debug)]
pub struct Home {
    pub folder: Folder,
    pub name: PathBuf,
}

impl Home {
    pub fn path(&self) -> PathBuf {
        self.folder.path_of(&self.name)
    }
}

/// Names the model's file in an error that names none, if that is known.
pub fn laid_to(home: Option<&Home>, error: Error) -> Error {
    match home {
        Some(home) => error.in_file(&home.path()),
        None => error,
    }
}

/// Nothing here is read until it is asked for.
#[derive(Clone, Debug, Default)]
pub struct SideFiles {
    pub home: Option<Home>,
    /// Takes the place of the checkpoint at home.
    pub checkpoint: Option<Checkpoint>,
    /// Assets that are not at home, by name.
    pub assets: BTreeMap<String, Bytes>,
}

impl Model {
    /// The file that the graph was read from, if the library opened it.
    pub fn path(&self) -> Option<PathBuf> {
        self.side_files.home.as_ref().map(Home::path)
    }

    /// The folder of a SavedModel that was opened by its path.
    pub(crate) fn saved_model_folder(&self) -> Option<&Folder> {
        let is_saved_model = matches!(self.stored_as, Some((Container::SavedModel, _)));
        self.side_files.home.as_ref().filter(|_| is_saved_model).map(|home| &home.folder)
    }

    /// The checkpoint of a SavedModel, that beside a `.meta` file, or the one that was set.
    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        match &self.side_files.checkpoint {
            Some(checkpoint) => Ok(Some(checkpoint.clone())),
            None => self.checkpoint_at_home().map(Checkpoint::at).transpose(),
        }
    }

    pub(crate) fn checkpoint_at_home(&self) -> Option<Location> {
        if let Some(folder) = self.saved_model_folder() {
            return Location::of_saved_model(folder);
        }
        let Home { folder, name } = self.side_files.home.as_ref()?;
        Location::with_prefix(folder, name.to_str()?.trim_end_matches(".gz").strip_suffix(".meta")?)
    }

    /// Takes the values of the variables from this checkpoint.
    pub fn set_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.side_files.checkpoint = Some(checkpoint);
    }

    /// The content of the asset with this file name.
    pub fn read_asset(&self, name: &str) -> Result<Bytes> {
        match (self.side_files.assets.get(name), &self.side_files.home) {
            (Some(content), _) => Ok(content.clone()),
            (None, Some(home)) => home.folder.subfolder(ASSETS_FOLDER).read(name),
            (None, None) => {
                Err(Error::new(format!("the asset {} is in the model's folder, which is not known", quoted(name))))
            }
        }
    }

    /// Fails unless the asset is there. It may be a folder.
    pub(crate) fn find_asset(&self, name: &str) -> Result<()> {
        let folder = self.side_files.home.as_ref().map(|home| home.folder.subfolder(ASSETS_FOLDER));
        if folder.is_some_and(|folder| folder.has_folder(name)) { Ok(()) } else { self.read_asset(name).map(drop) }
    }

    /// Every file among a SavedModel's assets, whether or not the graph names it, by its path in the model's folder.
    pub(crate) fn asset_files(&self) -> Result<BTreeMap<String, Bytes>> {
        let mut files = BTreeMap::new();
        if let Some(folder) = self.saved_model_folder() {
            for name in [folder.files_below(ASSETS_FOLDER)?, folder.files_below(EXTRA_ASSETS_FOLDER)?].concat() {
                files.insert(name.clone(), folder.read(name)?);
            }
        }
        files.extend(
            self.side_files.assets.iter().map(|(name, content)| (format!("{ASSETS_FOLDER}/{name}"), content.clone())),
        );
        Ok(files)
    }

    /// The stack traces that a SavedModel keeps in a file of its own.
    pub(crate) fn saved_traces(&self) -> Result<Option<Traces>> {
        let Some(folder) = self.saved_model_folder().filter(|folder| folder.has_file(DEBUG_INFO_FILE)) else {
            return Ok(None);
        };
        Traces::decode(&folder.read(DEBUG_INFO_FILE)?)
            .map(Some)
            .map_err(|error| error.in_file(&folder.path_of(DEBUG_INFO_FILE)))
    }
}
