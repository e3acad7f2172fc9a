//! The protobuf text format, to and from the wire format, driven by the schema tables.

mod escape;
mod lexer;
mod number;
mod parse;
mod print;

use prost::Message;

pub use parse::{first_field, parse};
pub use print::TextSink;

use super::schema::MessageType;
use super::sink::Sink;
use crate::base::error::Result;

/// Reads text that is embedded in something else, where a line and column would mislead.
pub fn parse_embedded<M: Message + Default>(message: &'static MessageType, text: &[u8]) -> Result<M> {
    let wire = parse(message, text).map_err(|error| error.unplaced().context(message.short_name()))?;
    Ok(M::decode(bytes::Bytes::from(wire))?)
}

/// Prints a message on one line, as C++'s `ShortDebugString` does.
pub fn one_line(message: &'static MessageType, value: &impl Message) -> Result<String> {
    let mut text = Vec::new();
    let mut sink = TextSink::new(message, &mut text);
    sink.encoded(&value.encode_to_vec())?;
    sink.finish()?;
    // Strings are escaped, so every line break is the printer's own.
    let lines = text.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    Ok(String::from_utf8(lines.collect::<Vec<_>>().join(&b' ')).expect("escaped text is ASCII"))
}

#[cfg(test)]
mod tests;
