//! gzip, tar and zip, unpacked into memory.

use std::fmt::{self, Display};
use std::io::{self, Cursor, Read};
use std::path::Path;

use bytes::Bytes;

use super::Memory;
use super::folder::inside;
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::limits;

/// What a packed file may still unpack to.
struct Allowance {
    most: u64,
    left: u64,
}

impl Allowance {
    fn for_size(packed: usize) -> Self {
        let most = limits::UNPACKED_ALLOWANCE.max(packed as u64 * limits::UNPACKED_RATIO);
        Self { most, left: most }
    }

    /// `what` starts the message of an error.
    fn read(&mut self, what: &str, source: impl Read) -> Result<Bytes> {
        let mut unpacked = Vec::new();
        if let Err(cause) = source.take(self.left + 1).read_to_end(&mut unpacked) {
            bail!("{what} breaks off after {} bytes: {cause}", unpacked.len());
        }
        self.left = self.left.checked_sub(unpacked.len() as u64).ok_or_else(|| {
            Error::new(format!("{what} unpacks to more than {} bytes", self.most))
                .with_hint("if you trust it, unpack it yourself first".to_owned())
        })?;
        Ok(unpacked.into())
    }
}

/// The bytes without their gzip, if they have it.
pub fn gunzip(bytes: Bytes) -> Result<Bytes> {
    if !bytes.starts_with(&[0x1F, 0x8B]) {
        return Ok(bytes);
    }
    Allowance::for_size(bytes.len()).read("the gzip stream", flate2::bufread::MultiGzDecoder::new(&bytes[..]))
}

#[derive(Clone, Copy)]
pub enum Kind {
    Tar,
    Zip,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tar => "tar",
            Self::Zip => "zip",
        })
    }
}

/// The kind of archive that `bytes` are, if any.
pub fn kind(bytes: &[u8]) -> Option<Kind> {
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06") {
        Some(Kind::Zip)
    } else {
        is_tar(bytes).then_some(Kind::Tar)
    }
}

/// The files of a tar or zip archive, each below `root`. `None` if `bytes` are no archive. Links are left out.
pub fn unpack(bytes: &Bytes, root: &Path) -> Result<Option<Memory>> {
    let entries = match kind(bytes) {
        Some(Kind::Zip) => zip_entries(bytes)?,
        Some(Kind::Tar) => tar_entries(bytes)?,
        None => return Ok(None),
    };
    let mut files = Memory::default();
    for (name, content) in entries {
        let Some(relative) = inside(name.as_ref()) else {
            bail!("the entry {} leads outside the archive", quoted(&name));
        };
        files.insert(root.join(relative), content);
    }
    Ok(Some(files))
}

fn damaged(kind: Kind, cause: impl Display) -> Error {
    Error::new(format!("this is a {kind} archive that cannot be read: {cause}"))
        .with_hint("if it is whole, unpack it yourself and give the model inside".to_owned())
}

/// A graph can have `ustar` in the right place, but hardly the header's checksum too.
fn is_tar(bytes: &[u8]) -> bool {
    bytes.get(257..262) == Some(b"ustar")
        && tar::Archive::new(bytes)
            .entries()
            .is_ok_and(|entries| entries.raw(true).next().is_some_and(|first| first.is_ok()))
}

/// The contents are slices of `archive`.
fn tar_entries(archive: &Bytes) -> Result<Vec<(String, Bytes)>> {
    let unreadable = |cause: io::Error| damaged(Kind::Tar, cause);
    let mut entries = Vec::new();
    for entry in tar::Archive::new(Cursor::new(archive)).entries_with_seek().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if entry.header().entry_type().is_file() && !name.ends_with('/') {
            let content = stored(archive, entry.raw_file_position(), entry.size(), &name)?;
            entries.push((name, content));
        }
    }
    Ok(entries)
}

fn stored(archive: &Bytes, start: u64, len: u64, name: &str) -> Result<Bytes> {
    match start.checked_add(len).filter(|&end| end <= archive.len() as u64) {
        Some(end) => Ok(archive.slice(start as usize..end as usize)),
        None => bail!("the archive is cut short inside the entry {}", quoted(name)),
    }
}

fn zip_entries(archive: &Bytes) -> Result<Vec<(String, Bytes)>> {
    let unreadable = |cause: zip::result::ZipError| damaged(Kind::Zip, cause);
    let mut zip = zip::ZipArchive::new(Cursor::new(archive)).map_err(unreadable)?;
    let (mut entries, mut allowance) = (Vec::new(), Allowance::for_size(archive.len()));
    for index in 0..zip.len() {
        let entry = zip.by_index(index).map_err(unreadable)?;
        if entry.is_file() {
            // Some tools on Windows write backslashes.
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let content = allowance.read(&format!("the entry {}", quoted(&name)), entry)?;
            entries.push((name, content));
        }
    }
    Ok(entries)
}
