//! Reads files of named tensors: `.npz` and `.safetensors`.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use bytes::Bytes;
use serde::Deserialize;

use super::safetensors;
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::limits;
use crate::proto::DataType;
use crate::tensor::Tensor;

impl Tensor {
    /// Reads what `numpy.savez`, `numpy.savez_compressed` or safetensors wrote. It tells which by the content.
    pub fn from_named(file: impl Into<Bytes>) -> Result<Vec<(String, Self)>> {
        let file = file.into();
        match file.get(..9) {
            Some([b'P', b'K', ..]) => read_npz(&file),
            Some([.., b'{']) => read_safetensors(&file),
            Some([0x93, b'N', ..]) => {
                Err(Error::new("this is one array, which has no name").with_hint("give it as NAME=@FILE".to_owned()))
            }
            _ => bail!("this is no .npz or .safetensors file"),
        }
    }
}

fn read_npz(file: &Bytes) -> Result<Vec<(String, Tensor)>> {
    let damaged = |cause: io::Error| Error::new(format!("the archive is damaged: {cause}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).map_err(|cause| damaged(cause.into()))?;
    let (mut tensors, mut allowance) =
        (Vec::new(), limits::UNPACKED_ALLOWANCE.max(file.len() as u64 * limits::UNPACKED_RATIO));
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|cause| damaged(cause.into()))?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let name = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        let content = match entry.data_start().filter(|_| entry.compression() == zip::CompressionMethod::Stored) {
            // It stays in the mapped file. Reading it through checks its sum.
            Some(start) => {
                let len = io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
                let Some(content) = file.get(start as usize..(start + len) as usize) else {
                    bail!("the archive is damaged: {} is outside the file", quoted(&name))
                };
                file.slice_ref(content)
            }
            None => {
                let mut content = Vec::new();
                let size = entry.take(allowance + 1).read_to_end(&mut content).map_err(damaged)?;
                allowance = allowance
                    .checked_sub(size as u64)
                    .ok_or_else(|| Error::new("the archive unpacks to more than the limit"))?;
                content.into()
            }
        };
        let tensor = Tensor::from_npy(content).map_err(|error| error.context(quoted(&name)))?;
        tensors.push((name, tensor));
    }
    Ok(tensors)
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<i64>,
    data_offsets: [usize; 2],
}

fn read_safetensors(file: &Bytes) -> Result<Vec<(String, Tensor)>> {
    let (length, rest) = file.split_at(8);
    let length = usize::try_from(crate::base::content::little_endian(length)).unwrap_or(usize::MAX);
    let Some((header, data)) = rest.split_at_checked(length) else { bail!("the file ends inside its header") };
    let damaged = |cause: serde_json::Error| Error::new(format!("the header is damaged: {cause}"));
    let mut entries: BTreeMap<String, serde_json::Value> = serde_json::from_slice(header).map_err(damaged)?;
    entries.remove("__metadata__");
    let read = |entry: serde_json::Value| {
        let Entry { dtype, shape, data_offsets: [start, end] } = serde_json::from_value(entry).map_err(damaged)?;
        let Some(dtype) = DataType::all().find(|&own| safetensors::is_name_of(&dtype, own)) else {
            bail!("TensorFlow has no dtype {}", quoted(&dtype))
        };
        let Some(bytes) = data.get(start..end) else { bail!("its bytes are outside the file") };
        Tensor::from_bytes(dtype, shape, file.slice_ref(bytes))
    };
    entries
        .into_iter()
        .map(|(name, entry)| Ok((name.clone(), read(entry).map_err(|error| error.context(quoted(&name)))?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_starts_past_the_end_is_an_error() {
        const EXTRA_FIELD_LEN: std::ops::Range<usize> = 28..30;
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file("x.npy", stored).unwrap();
        let mut file = archive.finish().unwrap().into_inner();
        file[EXTRA_FIELD_LEN].fill(0xFF);
        assert_eq!(Tensor::from_named(file).unwrap_err().message(), "the archive is damaged: 'x' is outside the file");
    }
}
