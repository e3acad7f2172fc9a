//! One folder of some [`Files`], which the paths in a model cannot leave.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::{EntryKind, Files};
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::limits;

#[derive(Clone, Debug)]
pub struct Folder {
    files: Arc<dyn Files>,
    path: PathBuf,
}

impl Folder {
    pub fn new(files: Arc<dyn Files>, path: impl Into<PathBuf>) -> Self {
        Self { files, path: path.into() }
    }

    /// The folder that holds `path`, and the name that it has there.
    pub fn around(files: Arc<dyn Files>, path: &Path) -> (Self, String) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        (Self::new(files, path.parent().unwrap_or(path)), name)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path of `name`, for messages.
    pub fn path_of(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    pub fn subfolder(&self, name: &str) -> Self {
        Self::new(self.files.clone(), self.path.join(name))
    }

    pub fn parent(&self) -> Option<Self> {
        Some(Self::new(self.files.clone(), self.path.parent()?))
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.kind(name) == Some(EntryKind::File)
    }

    pub fn has_folder(&self, name: &str) -> bool {
        self.kind(name) == Some(EntryKind::Folder)
    }

    fn kind(&self, name: &str) -> Option<EntryKind> {
        self.files.kind(&self.path.join(inside(name.as_ref())?))
    }

    /// Reads the file `name`, which may be in a subfolder. The error names the file.
    pub fn read(&self, name: impl AsRef<Path>) -> Result<Bytes> {
        let name = name.as_ref();
        let Some(relative) = inside(name) else {
            bail!("the path {} leads outside the model's folder", quoted(&name.to_string_lossy()));
        };
        let path = self.path.join(relative);
        self.files.read(&path).map_err(|cause| Error::from(cause).in_file(&path))
    }

    /// Sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = self.files.list(&self.path).map_err(|cause| Error::from(cause).in_file(&self.path))?;
        names.sort_unstable();
        Ok(names)
    }

    /// The file `name`, or every file below the folder of that name: sorted, and relative to this folder.
    pub fn files_below(&self, name: &str) -> Result<Vec<String>> {
        let (mut found, mut pending) = (Vec::new(), vec![(name.to_owned(), 0)]);
        while let Some((name, depth)) = pending.pop() {
            match self.kind(&name) {
                Some(EntryKind::File) => found.push(name),
                Some(EntryKind::Folder) if depth == limits::FOLDER_DEPTH => {
                    return Err(
                        Error::new(format!("folders nest more than {depth} deep")).in_file(&self.path_of(&name))
                    );
                }
                Some(EntryKind::Folder) => {
                    let inner = self.subfolder(&name).names()?;
                    pending.extend(inner.iter().map(|inner| (format!("{name}/{inner}"), depth + 1)));
                }
                None => {}
            }
        }
        found.sort_unstable();
        Ok(found)
    }
}

/// `path` without its `.` parts, if it is relative and never goes up.
pub(super) fn inside(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Memory;

    #[test]
    fn no_path_leads_outside() {
        let mut files = Memory::default();
        ["model/assets/words", "other"].into_iter().for_each(|path| files.insert(path, path));
        let folder = Folder::new(Arc::new(files), "model");
        assert_eq!(folder.read("./assets/words").unwrap(), "model/assets/words");
        assert_eq!(folder.files_below("assets").unwrap(), ["assets/words"]);
        for outside in ["../other", "assets/../../other", "/other"] {
            assert!(folder.read(outside).unwrap_err().message().ends_with("leads outside the model's folder"));
            assert!(!folder.has_file(outside));
        }
    }
}
