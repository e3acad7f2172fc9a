//! Protobuf's JSON mapping, by way of prost-reflect.

use std::io::Write;
use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};

use super::schema::MessageType;
use crate::base::error::{Error, Result};

fn descriptor(message: &MessageType) -> MessageDescriptor {
    static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
        let descriptors: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
        DescriptorPool::decode(descriptors).expect("build.rs wrote valid descriptors")
    });
    POOL.get_message_by_name(message.name).expect("the tables and the descriptors have one source")
}

/// Turns JSON into the wire format.
pub fn parse(message: &MessageType, text: &[u8]) -> Result<Bytes> {
    parse_part(message, text, text)
}

/// Like [`parse`], for a slice of `text`. An error has its place in the whole.
pub fn parse_part(message: &MessageType, text: &[u8], part: &[u8]) -> Result<Bytes> {
    let mut reader = serde_json::Deserializer::from_slice(part);
    let parsed = DynamicMessage::deserialize(descriptor(message), &mut reader).and_then(|parsed| {
        reader.end()?;
        Ok(parsed)
    });
    parsed.map(|parsed| parsed.encode_to_vec().into()).map_err(|cause| error_in(text, part, &cause))
}

/// The error for what serde found in `part`, which is a slice of `text`.
pub fn error_in(text: &[u8], part: &[u8], cause: &serde_json::Error) -> Error {
    let part_start = part.as_ptr().addr() - text.as_ptr().addr();
    let line_start: usize = part.split_inclusive(|&b| b == b'\n').take(cause.line().max(1) - 1).map(<[u8]>::len).sum();
    let message = cause.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    Error::new(message).at(part_start + line_start + cause.column().max(1) - 1).locate(text)
}

/// Prints the wire format as JSON.
pub fn print(message: &MessageType, wire: Bytes, out: &mut dyn Write) -> Result<()> {
    // A `Value` sorts its keys, which keeps the hash order of protobuf maps out of the output.
    let value = serde_json::to_value(DynamicMessage::decode(descriptor(message), wire)?)
        .map_err(|error| Error::new(format!("JSON cannot hold this model: {error}")))?;
    let mut out = std::io::BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, &value).map_err(std::io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}
