//! NumPy's `.npz` format: a zip archive with a `.npy` file for each key.

use std::io::{self, BufWriter, Write};

use zip::write::{SimpleFileOptions, ZipWriter};

use super::npy::Array;
use crate::base::error::{Result, bail};
use crate::tensor::Tensor;

/// Fails if the file cannot hold this tensor under this key.
pub fn check(key: &str, tensor: &Tensor) -> Result<()> {
    // A key is a path to any tool that unpacks the file, and Python ends a name at a zero byte.
    let is_outside = key.starts_with(['/', '\\']) || key.split(['/', '\\']).any(|part| part == "..");
    if is_outside || key.contains('\0') || key.len() > 60_000 {
        bail!("its key cannot be the name of a file in an archive");
    }
    Array::new(tensor).map(drop)
}

/// Writes tensors that pass [`check`], without compression.
pub fn write(tensors: &[(&str, Tensor)], out: &mut dyn Write) -> Result<()> {
    let mut archive = ZipWriter::new_stream(BufWriter::new(out));
    for (key, tensor) in tensors {
        let array = Array::new(tensor)?;
        let options = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
        archive
            .start_file(format!("{key}.npy"), options.large_file(array.size() >= 1 << 31))
            .map_err(io::Error::from)?;
        array.write(&mut archive)?;
    }
    Ok(archive.finish().map_err(io::Error::from)?.flush()?)
}
