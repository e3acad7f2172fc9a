//! Reading the input.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use graphdef::Bytes;
use graphdef::files::{Disk, Files};

use super::report::{At, Failure};
use super::{is_dash, progress};

/// The file at `path`, or standard input for `-`.
pub fn read(path: &Path) -> Result<Bytes, Failure> {
    if is_dash(path) { read_stdin() } else { Disk.read(path) }.at(path)
}

fn read_stdin() -> io::Result<Bytes> {
    if io::stdin().is_terminal() {
        progress::stop();
    }
    let mut bytes = Vec::new();
    io::stdin().lock().read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
