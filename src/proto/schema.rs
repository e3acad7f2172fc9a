//! Static descriptions of the messages, which `build.rs` writes from `proto/`.

pub struct MessageType {
    pub name: &'static str,
    pub is_map_entry: bool,
    /// In order of their numbers.
    pub fields: &'static [Field],
}

pub struct EnumType {
    pub name: &'static str,
    pub values: &'static [(&'static str, i32)],
}

pub struct Field {
    pub name: &'static str,
    pub number: u32,
    pub kind: Kind,
    pub presence: Presence,
    pub oneof: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// The default value means that the field is not there.
    Implicit,
    Explicit,
    Repeated,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Bool,
    Int32,
    Int64,
    Sint64,
    Uint32,
    Uint64,
    Fixed32,
    Fixed64,
    Float,
    Double,
    String,
    Bytes,
    Enum(&'static EnumType),
    Message(&'static MessageType),
}

impl Kind {
    /// The wire type of one value.
    pub fn wire_type(self) -> u8 {
        use super::wire::{DELIMITED, FIXED32, FIXED64, VARINT};
        match self {
            Self::Bool | Self::Int32 | Self::Int64 | Self::Sint64 | Self::Uint32 | Self::Uint64 | Self::Enum(_) => {
                VARINT
            }
            Self::Fixed64 | Self::Double => FIXED64,
            Self::Fixed32 | Self::Float => FIXED32,
            Self::String | Self::Bytes | Self::Message(_) => DELIMITED,
        }
    }
}

impl MessageType {
    pub fn by_name(full_name: &[u8]) -> Option<&'static Self> {
        MESSAGES.iter().copied().find(|message| message.name.as_bytes() == full_name)
    }

    pub fn short_name(&self) -> &'static str {
        self.name.trim_start_matches("tensorflow.")
    }

    pub fn field(&self, number: u32) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.number == number)
    }

    /// The field that a wire tag stands for. With the wrong wire type it is an unknown one.
    pub fn field_on_wire(&self, number: u32, wire_type: u8) -> Option<&'static Field> {
        self.field(number).filter(|field| {
            wire_type == field.kind.wire_type()
                || (field.presence == Presence::Repeated && wire_type == super::wire::DELIMITED)
        })
    }
}

include!(concat!(env!("OUT_DIR"), "/schema.rs"));
