//! Protobuf's JSON mapping, by way of prost-reflect.

use std::io::Write;

use bytes::Bytes;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};

use super::schema::MessageType;
use crate::base::error::{Error, Result};

fn descriptor(message: &MessageType) -> MessageDescriptor {
    let descriptors: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    let pool = DescriptorPool::decode(descriptors).expect("build.rs wrote valid descriptors");
    pool.get_message_by_name(message.name).expect("the tables and the descriptors have one source")
}

/// Turns JSON into the wire format.
pub fn parse(message: &MessageType, text: &[u8]) -> Result<Bytes> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    let parsed = DynamicMessage::deserialize(descriptor(message), &mut reader).and_then(|parsed| {
        reader.end()?;
        Ok(parsed)
    });
    parsed.map(|parsed| parsed.encode_to_vec().into()).map_err(|error| {
        let line_start: usize =
            text.split_inclusive(|&b| b == b'\n').take(error.line().max(1) - 1).map(<[u8]>::len).sum();
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Error::new(cause).at(line_start + error.column().max(1) - 1).locate(text)
    })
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
