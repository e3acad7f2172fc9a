//! Reading the input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use graphdef::Bytes;
use memmap2::Mmap;

use super::report::{At, Failure};

/// The name of standard input and output on the command line.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

/// Maps a file, so that only the pages that are used get read. Pipes and devices are read whole.
pub fn read(path: &Path) -> Result<Bytes, Failure> {
    read_advised(path, |_| {})
}

/// Like [`read`], for the file whose size tells how much memory the work will take. `advise` may
/// advise the kernel on the mapping, if there is one.
pub fn read_model(path: &Path, advise: fn(&Mmap)) -> Result<Bytes, Failure> {
    read_advised(path, advise).inspect(|bytes| super::memory::prepare_for(bytes.len()))
}

fn read_advised(path: &Path, advise: fn(&Mmap)) -> Result<Bytes, Failure> {
    if is_dash(path) && io::stdin().is_terminal() {
        super::progress::stop();
    }
    if is_dash(path) { read_all(io::stdin().lock()) } else { File::open(path).and_then(|file| map(file, advise)) }
        .at(path)
}

fn map(file: File, advise: fn(&Mmap)) -> io::Result<Bytes> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() == 0 {
        return read_all(file);
    }
    // SAFETY: the mapping is only read. It would change if another process wrote to the file
    // meanwhile; our own output never does, because it replaces a file by renaming another.
    let map = unsafe { Mmap::map(&file) }?;
    advise(&map);
    Ok(Bytes::from_owner(map))
}

fn read_all(mut source: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
