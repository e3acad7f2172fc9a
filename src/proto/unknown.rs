//! Finds the fields that the schemas do not have, such as a newer TensorFlow writes.

use std::collections::BTreeSet;

use super::schema::{Kind, MessageType};
use super::wire::Reader;
use crate::base::error::{Result, Warning, bail, quoted_list};
use crate::base::limits;

/// Unknown fields, as their message's name and their number.
#[derive(Clone, Debug, Default)]
pub struct UnknownFields(BTreeSet<(&'static str, u32)>);

impl UnknownFields {
    pub fn insert(&mut self, message: &MessageType, number: u32) {
        self.0.insert((message.short_name(), number));
    }

    pub fn merge(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// Looks through an encoded message, which fails if that is malformed.
    pub fn scan(&mut self, message: &MessageType, wire: &[u8]) -> Result<()> {
        self.scan_nested(message, wire, 0)
    }

    fn scan_nested(&mut self, message: &MessageType, wire: &[u8], depth: usize) -> Result<()> {
        if depth > limits::MESSAGE_DEPTH {
            bail!("messages nest more than {} deep", limits::MESSAGE_DEPTH);
        }
        let mut reader = Reader::new(wire);
        while let Some(record) = reader.next_record()? {
            match message.field_on_wire(record.number, record.wire_type).map(|field| field.kind) {
                Some(Kind::Message(nested)) => self.scan_nested(nested, record.bytes, depth + 1)?,
                Some(_) => {}
                None => self.insert(message, record.number),
            }
        }
        Ok(())
    }

    pub fn warning(&self) -> Option<Warning> {
        let names = self.0.iter().map(|(message, number)| format!("{message} field {number}"));
        (!self.0.is_empty())
            .then(|| Warning::new(format!("unknown protobuf fields are left out: {}", quoted_list(names))))
    }
}
