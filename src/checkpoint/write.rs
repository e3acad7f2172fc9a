//! Writes a V2 checkpoint of one shard.

use std::io::{BufWriter, Write};

use bytes::Bytes;
use prost::Message;

use super::{Checkpoint, CheckpointEntry, table, v2};
use crate::base::checksum::masked_crc;
use crate::base::error::{Result, bail, quoted};
use crate::proto::wire::put_varint;
use crate::proto::{BundleEntryProto, BundleHeaderProto, DataType, TensorShapeProto, VersionDef};
use crate::tensor::Tensor;

impl Checkpoint {
    /// The names of the two files that [`Self::write`] fills: the index and the data.
    pub fn file_names(prefix: &str) -> (String, String) {
        (v2::index_name(prefix), v2::shard_name(prefix, 0, 1))
    }

    /// Writes a V2 checkpoint. A partitioned variable is written whole, from which TensorFlow restores
    /// its parts just as well.
    pub fn write(&self, index: &mut dyn Write, data: &mut dyn Write) -> Result<()> {
        let version = Some(VersionDef { producer: v2::VERSION, ..VersionDef::default() });
        let header = BundleHeaderProto { num_shards: 1, version, ..BundleHeaderProto::default() };
        let mut rows = vec![(&b""[..], header.encode_to_vec())];
        let (mut data, mut offset) = (BufWriter::new(data), 0);
        for (key, entry) in self.entries() {
            if key.bytes().next().is_none_or(|first| first == 0) {
                bail!("a checkpoint cannot have the key {}", quoted(key));
            }
            let (bytes, crc32c) = self.stored_form(key, entry)?;
            data.write_all(&bytes)?;
            let (dtype, shape) = (entry.dtype.into(), Some(TensorShapeProto::from_dims(Some(&entry.shape))));
            let size = bytes.len() as i64;
            let proto = BundleEntryProto { dtype, shape, offset, size, crc32c, ..BundleEntryProto::default() };
            rows.push((key.as_bytes(), proto.encode_to_vec()));
            offset += size;
        }
        data.flush()?;
        Ok(table::write(&rows, index)?)
    }

    /// The bytes of a tensor in the shard, and their checksum.
    fn stored_form(&self, key: &str, entry: &CheckpointEntry) -> Result<(Bytes, u32)> {
        if let Some(piece) = entry.opaque_piece().filter(|piece| !piece.is_big_endian()) {
            return Ok((self.read_opaque(key)?, piece.checksum));
        }
        let tensor = self.read(key)?;
        if tensor.dtype() == DataType::DtString {
            return stored_strings(&tensor);
        }
        let bytes = tensor.to_bytes()?;
        let checksum = masked_crc([&bytes[..]]);
        Ok((bytes, checksum))
    }
}

fn stored_strings(tensor: &Tensor) -> Result<(Bytes, u32)> {
    let strings = tensor.to_strings()?;
    let lengths: Vec<u64> = strings.iter().map(|string| string.len() as u64).collect();
    let checksummed = v2::checksummed_lengths(&lengths, false);
    let mut bytes = Vec::new();
    lengths.iter().for_each(|&len| put_varint(&mut bytes, len));
    let after_lengths = bytes.len();
    bytes.extend(masked_crc([&checksummed[..]]).to_le_bytes());
    strings.iter().for_each(|string| bytes.extend_from_slice(string));
    let checksum = masked_crc([&checksummed, &bytes[after_lengths..]]);
    Ok((bytes.into(), checksum))
}
