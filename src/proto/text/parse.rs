//! Protobuf text to the wire format.

use super::lexer::Lexer;
use super::number;
use crate::base::error::{Error, Result, nearest, quoted};
use crate::base::limits;
use crate::proto::schema::{self, Field, Kind, MessageType, Presence};
use crate::proto::wire;

/// Turns text into the wire format. Errors carry a byte offset.
pub fn parse(message: &'static MessageType, text: &[u8]) -> Result<Vec<u8>> {
    // The room is reserved at once, since growing would copy the weights.
    let mut parser = Parser { lexer: Lexer::new(text, 0), out: Vec::with_capacity(text.len() / 2) };
    parser.fields(message, None, 0)?;
    Ok(parser.out)
}

/// The name of the field that `text` starts with, if it starts like a message.
pub fn first_field(text: &[u8]) -> Option<&[u8]> {
    let mut lexer = Lexer::new(text, 0);
    let name = lexer.identifier();
    matches!(lexer.peek(), Some(b':' | b'{' | b'<' | b'[')).then_some(name)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    out: Vec<u8>,
}

/// What has been read of one message.
#[derive(Default)]
struct Progress {
    /// A bit for each singular field, by its place in the schema; from the top, one for each oneof.
    seen: u128,
    /// The number of the packed field that is being written, and where its values start.
    packed: Option<(u32, usize)>,
}

impl Parser<'_> {
    /// message = { field [ ";" | "," ] }
    fn fields(&mut self, message: &'static MessageType, closer: Option<u8>, depth: usize) -> Result<()> {
        let mut progress = Progress::default();
        while self.lexer.peek() != closer {
            let start = self.lexer.position();
            let name = self.lexer.identifier();
            match message
                .fields
                .iter()
                .position(|field| field.name.len() == name.len() && field.name.bytes().eq(name.iter().copied()))
            {
                Some(index) => self.field(message, index, &mut progress, depth).map_err(|error| error.at(start))?,
                None if !name.is_empty() => return Err(unknown_field(message, name).at(start)),
                None if std::ptr::eq(message, &schema::GOOGLE__PROTOBUF__ANY) && self.lexer.eat(b'[') => {
                    self.any(depth)?
                }
                None => return Err(self.lexer.expected(&format!("a field of {}", message.short_name()))),
            }
            let _ = self.lexer.eat(b';') || self.lexer.eat(b',');
        }
        self.end_packed(&mut progress);
        Ok(())
    }

    /// field = name [ ":" ] ( value | "[" [ value { "," value } ] "]" )
    fn field(&mut self, message: &MessageType, index: usize, progress: &mut Progress, depth: usize) -> Result<()> {
        let field = &message.fields[index];
        if !self.lexer.eat(b':') && !matches!(field.kind, Kind::Message(_)) {
            return Err(self.lexer.expected("':'"));
        }
        if progress.packed.is_some_and(|(number, _)| number != field.number) {
            self.end_packed(progress);
        }
        if field.presence != Presence::Repeated {
            let bit = 1 << field.oneof.map_or(index, |oneof| 127 - usize::from(oneof));
            if progress.seen & bit != 0 {
                let what = if field.oneof.is_some() { "a value" } else { "this field" };
                return Err(Error::new(format!("'{}': {} already has {what}", field.name, message.short_name())));
            }
            let start = self.out.len();
            self.value(field, progress, depth)?;
            progress.seen |= if self.out.len() > start { bit } else { 0 };
            return Ok(());
        }
        if !self.lexer.eat(b'[') {
            return self.value(field, progress, depth);
        }
        if self.lexer.peek() != Some(b']') {
            self.value(field, progress, depth)?;
            while self.lexer.eat(b',') {
                self.value(field, progress, depth)?;
            }
        }
        self.lexer.expect(b']')
    }

    #[inline]
    fn value(&mut self, field: &Field, progress: &mut Progress, depth: usize) -> Result<()> {
        match field.kind {
            Kind::Message(message) => self.message(field.number, message, depth),
            Kind::String | Kind::Bytes => self.string(field),
            _ => self.scalar(field, progress),
        }
    }

    /// "{" message "}" | "<" message ">"
    fn message(&mut self, number: u32, message: &'static MessageType, depth: usize) -> Result<()> {
        if depth == limits::MESSAGE_DEPTH {
            return Err(Error::new(format!("messages nest more than {depth} deep")).at(self.lexer.position()));
        }
        let closer = if self.lexer.eat(b'<') { b'>' } else { self.lexer.expect(b'{').map(|()| b'}')? };
        let start = wire::open(&mut self.out, number);
        self.fields(message, Some(closer), depth + 1)?;
        self.close(start);
        self.lexer.expect(closer)
    }

    /// "[" domain "/" type "]" [ ":" ] message, after the bracket.
    fn any(&mut self, depth: usize) -> Result<()> {
        let position = self.lexer.position();
        let url = self.lexer.take_while(|byte| byte.is_ascii_graphic() && byte != b']');
        let name = url.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let Some(message) = MessageType::by_name(name) else {
            return Err(
                Error::new(format!("unknown message type {}", quoted(&String::from_utf8_lossy(name)))).at(position)
            );
        };
        self.lexer.expect(b']')?;
        self.lexer.eat(b':');
        let start = wire::open(&mut self.out, 1);
        self.out.extend_from_slice(url);
        self.close(start);
        self.message(2, message, depth)
    }

    fn string(&mut self, field: &Field) -> Result<()> {
        let (position, tag) = (self.lexer.position(), self.out.len());
        let start = wire::open(&mut self.out, field.number);
        self.lexer.string(&mut self.out)?;
        let value = &self.out[start..];
        if matches!(field.kind, Kind::String) && !value.is_ascii() && str::from_utf8(value).is_err() {
            return Err(Error::new(format!("'{}' must be UTF-8", field.name)).at(position));
        }
        if value.is_empty() && field.presence == Presence::Implicit {
            self.out.truncate(tag);
        } else {
            self.close(start);
        }
        Ok(())
    }

    fn scalar(&mut self, field: &Field, progress: &mut Progress) -> Result<()> {
        let position = self.lexer.position();
        let is_negative = self.lexer.eat(b'-');
        let token = self.lexer.number_or_word();
        let Some(bits) = number::parse(field.kind, is_negative, token) else {
            self.lexer.move_to(position);
            return Err(self.bad_scalar(field, token));
        };
        match field.presence {
            Presence::Implicit if bits == 0 => return Ok(()),
            Presence::Repeated if progress.packed.is_some() => {}
            Presence::Repeated => progress.packed = Some((field.number, wire::open(&mut self.out, field.number))),
            _ => wire::put_tag(&mut self.out, field.number, field.kind.wire_type()),
        }
        match field.kind.wire_type() {
            wire::FIXED32 => self.out.extend_from_slice(&(bits as u32).to_le_bytes()),
            wire::FIXED64 => self.out.extend_from_slice(&bits.to_le_bytes()),
            _ => wire::put_varint(&mut self.out, bits),
        }
        Ok(())
    }

    #[cold]
    fn bad_scalar(&self, field: &Field, token: &[u8]) -> Error {
        let what = match field.kind {
            Kind::Enum(enumeration) => {
                let hint = nearest(&String::from_utf8_lossy(token), enumeration.values.iter().map(|(name, _)| *name));
                return self.lexer.expected(&format!("a value of {}", enumeration.name)).with_hint(hint);
            }
            Kind::Bool => "true or false",
            Kind::Float | Kind::Double => "a number",
            Kind::Int32 => "a 32-bit integer",
            Kind::Uint32 | Kind::Fixed32 => "an unsigned 32-bit integer",
            Kind::Uint64 | Kind::Fixed64 => "an unsigned 64-bit integer",
            _ => "a 64-bit integer",
        };
        self.lexer.expected(&format!("{what} for '{}'", field.name))
    }

    #[inline]
    fn close(&mut self, start: usize) {
        let len = self.out.len() - start;
        wire::close(&mut self.out, start, len as u64);
    }

    #[inline]
    fn end_packed(&mut self, progress: &mut Progress) {
        if let Some((_, start)) = progress.packed.take() {
            self.close(start);
        }
    }
}

#[cold]
fn unknown_field(message: &MessageType, name: &[u8]) -> Error {
    let name = String::from_utf8_lossy(name);
    Error::new(format!("{} has no field {}", message.short_name(), quoted(&name)))
        .with_hint(nearest(&name, message.fields.iter().map(|field| field.name)))
}
