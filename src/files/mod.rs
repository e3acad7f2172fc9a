//! The only place where the library meets a file system.
//!
//! A model is often several files: a folder, the shards of a checkpoint, an archive. All of them
//! are read through [`Files`], which [`Disk`] and [`Memory`] implement. [`write_file`] makes a file
//! appear whole or not at all.

pub(crate) mod archive;
mod disk;
mod folder;
mod memory;
mod output;

use std::fmt::Debug;
use std::io;
use std::path::Path;

use bytes::Bytes;

pub use disk::Disk;
pub(crate) use folder::Folder;
pub use memory::Memory;
pub(crate) use output::{NewFolder, write_folder};
pub use output::{remove_unfinished, write_file};

/// A tree of files to read from.
pub trait Files: Debug + Send + Sync {
    /// What is at `path`, if anything.
    fn kind(&self, path: &Path) -> Option<EntryKind>;

    /// The content of a file. Tensors stay slices of it, so a large file is best mapped.
    fn read(&self, path: &Path) -> io::Result<Bytes>;

    /// The names in a folder, in any order. The empty path is the folder that relative paths start from.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// Something that can be read.
    File,
    /// Something that can be listed.
    Folder,
}
