//! Writing a file or a folder, whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::disk::or_current;
use super::folder::inside;
use crate::base::error::{Error, Result, bail, quoted};

/// The temporary files and folders that are being written.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the temporary files of all output that is being written, and keeps more from starting or
/// finishing. It is for a program that is about to exit on a signal.
pub fn remove_unfinished() {
    let paths = unfinished();
    paths.iter().for_each(|path| remove(path));
    std::mem::forget(paths);
}

fn remove(path: &Path) {
    // What cannot be removed has to stay; the error that led here matters more.
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// A temporary file or folder beside its target. It goes away when dropped, unless it has been renamed.
struct Temporary(PathBuf);

impl Temporary {
    fn beside<T>(target: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut paths = unfinished();
        let folder = or_current(target.parent().unwrap_or(target));
        let made = tempfile::Builder::new().prefix(".graphdef").disable_cleanup(true).make_in(folder, create)?;
        let (value, path) = made.into_parts();
        paths.push(path.to_path_buf());
        Ok((Self(path.to_path_buf()), value))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.0);
        unfinished().retain(|path| *path != self.0);
    }
}

/// Runs `write` on a new file beside `path`, and renames that into place if all went well. A file
/// that was there keeps its permissions and the links to it. A device or a pipe is written directly.
pub fn write_file<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    replace_file(path, write).map_err(|error| laid_to(path, error))
}

/// An error that is not about writing is about the input, whose name the caller knows.
fn laid_to(path: &Path, error: Error) -> Error {
    if error.io_error().is_some() { error.in_file(path) } else { error }
}

fn replace_file<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let existing = fs::metadata(path).ok();
    let target = follow_links(path)?;
    if let Some(metadata) = &existing {
        // Opening also proves that a file may be written, which renaming over it would not.
        let mut file = File::options().append(true).open(path)?;
        if !metadata.is_file() || target.is_none() {
            return write(&mut file);
        }
    }
    let target = target.as_deref().unwrap_or(path);
    let (temporary, mut file) = Temporary::beside(target, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        file.set_permissions(metadata.permissions())?;
    }
    let value = write(&mut file)?;
    drop(file);
    fs::rename(&temporary.0, target)?;
    Ok(value)
}

/// Where a chain of symbolic links ends, whether or not a file is there yet. `None` if it leads
/// through an open file's descriptor, as `/dev/stdout` does.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return Ok(None);
        }
        let Ok(target) = fs::read_link(&path) else { return Ok(Some(path)) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// A folder that [`write_folder`] has not put in its place yet.
pub struct NewFolder<'a>(&'a Path);

impl NewFolder<'_> {
    /// Makes the file `name`, and the folders on the way to it.
    pub fn create(&self, name: &str) -> Result<File> {
        let Some(relative) = inside(name.as_ref()) else {
            bail!("the path {} leads outside the model's folder", quoted(name))
        };
        let path = self.0.join(relative);
        // After a signal's cleanup this waits, and makes nothing anew.
        let _paths = unfinished();
        fs::create_dir_all(path.parent().unwrap_or(self.0))?;
        Ok(File::create_new(path)?)
    }
}

/// Runs `fill` on a new folder beside `path`, and renames that into place if all went well. Of a
/// folder that was there, the entries that `is_replaced` picks go, and the others move into the new one.
pub fn write_folder<T>(
    path: &Path,
    is_replaced: impl Fn(&str) -> bool,
    fill: impl FnOnce(&NewFolder) -> Result<T>,
) -> Result<T> {
    let write = || {
        let target = fs::canonicalize(or_current(path)).or_else(|_| std::path::absolute(path))?;
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        let (temporary, ()) = Temporary::beside(&target, |path| fs::create_dir(path))?;
        let new = temporary.0.join("new");
        fs::create_dir(&new)?;
        let value = fill(&NewFolder(&new))?;
        put_in_place(&new, &target, &temporary.0.join("old"), is_replaced)?;
        Ok(value)
    };
    write().map_err(|error| laid_to(path, error))
}

/// Every step is a rename, and if one fails those before it are undone.
fn put_in_place(new: &Path, target: &Path, old: &Path, is_replaced: impl Fn(&str) -> bool) -> io::Result<()> {
    let mut renames = Vec::new();
    if target.exists() {
        for entry in fs::read_dir(target)? {
            let name = entry?.file_name();
            if !is_replaced(&name.to_string_lossy()) {
                renames.push((target.join(&name), new.join(&name)));
            }
        }
        fs::set_permissions(new, fs::metadata(target)?.permissions())?;
        renames.push((target.to_owned(), old.to_owned()));
    }
    renames.push((new.to_owned(), target.to_owned()));
    // A signal's cleanup waits for this lock, and so cannot come between two renames.
    let _paths = unfinished();
    for (done, (from, to)) in renames.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            renames[..done].iter().rev().for_each(|(from, to)| _ = fs::rename(to, from));
            return Err(error);
        }
    }
    Ok(())
}
