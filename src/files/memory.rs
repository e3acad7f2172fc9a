//! Files that are held in memory.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::{EntryKind, Files};

/// Files that are held in memory, by path. A folder is there as soon as a file is in it.
#[derive(Clone, Debug, Default)]
pub struct Memory(BTreeMap<PathBuf, Bytes>);

impl Memory {
    /// Adds a file, or replaces it.
    pub fn insert(&mut self, path: impl Into<PathBuf>, content: impl Into<Bytes>) {
        self.0.insert(path.into(), content.into());
    }

    /// The paths below `folder`, relative to it. Paths sort by their parts, so these are in a row.
    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let after = self.0.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        after.map_while(move |(path, _)| path.strip_prefix(folder).ok())
    }
}

impl Files for Memory {
    fn kind(&self, path: &Path) -> Option<EntryKind> {
        if self.0.contains_key(path) {
            Some(EntryKind::File)
        } else {
            self.below(path).next().map(|_| EntryKind::Folder)
        }
    }

    fn read(&self, path: &Path) -> io::Result<Bytes> {
        self.0.get(path).cloned().ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "there is no such file"))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let first_parts = self.below(folder).filter_map(|path| path.iter().next());
        let mut names: Vec<String> = first_parts.map(|name| name.to_string_lossy().into_owned()).collect();
        names.dedup();
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_follow_from_the_paths_of_files() {
        let mut files = Memory::default();
        ["m/a", "m/v/1", "m/v/2", "m.txt", "m-2/b"].into_iter().for_each(|path| files.insert(path, path));
        assert_eq!(files.list("m".as_ref()).unwrap(), ["a", "v"]);
        assert_eq!(files.list("".as_ref()).unwrap(), ["m", "m-2", "m.txt"]);
        let kinds = ["m/v", "m/a", "m/b"].map(|path| files.kind(path.as_ref()));
        assert_eq!(kinds, [Some(EntryKind::Folder), Some(EntryKind::File), None]);
    }
}
