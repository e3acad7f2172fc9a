//! Prints a module as MLIR's own printer does, byte for byte, into a stream.

mod aliases;
mod attr;
mod dense;
mod float;
mod location;
mod names;
mod operation;
mod region;
mod types;

use std::io::{self, Write};
use std::ops::Range;

use foldhash::HashMap;

use self::aliases::Aliases;
use self::names::Names;
use super::Grammar;
use crate::base::error::quoted;
use crate::base::scan::ByteSet;
use crate::ir::{Attribute, Ir, Operation, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locations {
    Hidden,
    /// `loc(#loc1)`, with the aliases defined around the module.
    Aliased,
    Inline,
    /// Inline, without those that are unknown.
    Known,
}

#[derive(Clone, Debug)]
pub struct Style {
    pub locations: Locations,
    /// Locations for people, which no parser reads.
    pub pretty_locations: bool,
    pub generic: bool,
    /// TensorFlow prints some `tf_executor` ops in a short form that reads back with other types.
    /// This takes a longer form for those.
    pub keep_types: bool,
    /// An open size in a `#tf_type.shape` is `-1`, not `?`.
    pub spells_minus_one: bool,
    pub elide_larger_than: Option<u64>,
    pub hex_larger_than: Option<u64>,
    pub final_newline: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            locations: Locations::Known,
            pretty_locations: false,
            generic: false,
            keep_types: true,
            spells_minus_one: false,
            elide_larger_than: None,
            hex_larger_than: Some(100),
            final_newline: true,
        }
    }
}

/// The module must have passed the verifier, or come from the importer.
pub fn print(ir: &Ir, grammar: &Grammar, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    let mut printer = Printer::new(ir, grammar, style, out);
    printer.names = Names::assign(ir, grammar, style);
    if style.locations == Locations::Aliased {
        printer.aliases = Aliases::assign(ir, &|operation| {
            !style.generic && grammar.form(ir[operation].name).hides_argument_locations
        });
    }
    printer.alias_definitions(true)?;
    printer.operation(ir.root)?;
    if style.final_newline {
        printer.put("\n");
    }
    printer.alias_definitions(false)?;
    printer.resources()?;
    printer.out.write_all(&printer.buffer)
}

/// What `print` writes without any operation.
fn text_of(ir: &Ir, print: impl FnOnce(&mut Printer) -> io::Result<()>) -> String {
    let (grammar, style, mut text) = (Grammar::new(Vec::new(), super::Form::GENERIC), Style::default(), Vec::new());
    let mut printer = Printer::new(ir, &grammar, &style, &mut text);
    print(&mut printer).and_then(|()| printer.out.write_all(&printer.buffer)).expect("memory takes all bytes");
    String::from_utf8_lossy(&text).into_owned()
}

/// A type in quotes, for a message.
pub fn type_text(ir: &Ir, ty: Type) -> String {
    quoted(&text_of(ir, |printer| {
        printer.ty(ty);
        Ok(())
    }))
}

/// An attribute as it is spelled, for a message.
pub fn attribute_text(ir: &Ir, attribute: Attribute) -> String {
    text_of(ir, |printer| printer.attribute(attribute))
}

pub struct Printer<'a> {
    pub ir: &'a Ir,
    pub style: &'a Style,
    grammar: &'a Grammar,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    flushes: usize,
    indent: usize,
    names: Names,
    aliases: Aliases,
    /// Text that is printed often, kept from the first time.
    kept: Vec<u8>,
    kept_types: Vec<Range<usize>>,
    kept_dicts: HashMap<Attribute, Range<usize>>,
}

/// The bytes that stand for themselves in a string.
const PLAIN: ByteSet<3> = ByteSet([b' '..=b'!', b'#'..=b'[', b']'..=b'~']);

/// Output is handed on in pieces of about this size.
const BUFFER_SIZE: usize = 1 << 14;

impl<'a> Printer<'a> {
    fn new(ir: &'a Ir, grammar: &'a Grammar, style: &'a Style, out: &'a mut dyn Write) -> Self {
        Self {
            ir,
            style,
            grammar,
            out,
            buffer: Vec::new(),
            flushes: 0,
            indent: 0,
            names: Names::default(),
            aliases: Aliases::default(),
            kept: Vec::new(),
            kept_types: vec![0..0; ir.type_count()],
            kept_dicts: HashMap::default(),
        }
    }

    #[inline]
    pub fn put(&mut self, text: impl AsRef<[u8]>) {
        self.buffer.extend_from_slice(text.as_ref());
    }

    /// What the form's `abbreviated` gives for the operation, which naming has asked already.
    #[inline]
    pub fn shown_inside(&self, operation: Operation) -> Option<Operation> {
        self.names.shown_inside(operation)
    }

    #[inline]
    pub fn number(&mut self, value: impl itoa::Integer) {
        self.put(itoa::Buffer::new().format(value));
    }

    #[inline]
    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_SIZE {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
            self.flushes += 1;
        }
        Ok(())
    }

    pub fn newline(&mut self) {
        self.put("\n");
        self.buffer.resize(self.buffer.len() + self.indent, b' ');
    }

    #[inline]
    pub fn comma_separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(", ");
            }
            print(self, item);
        }
    }

    pub fn try_comma_separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(", ");
            }
            print(self, item)?;
            self.flush_if_full()?;
        }
        Ok(())
    }

    /// Keeps what was printed since `start`.
    fn keep(&mut self, start: usize) -> Range<usize> {
        let kept_start = self.kept.len();
        self.kept.extend_from_slice(&self.buffer[start..]);
        kept_start..self.kept.len()
    }

    #[inline]
    pub fn string(&mut self, bytes: &[u8]) {
        self.put("\"");
        if PLAIN.has_all(bytes) {
            self.put(bytes)
        } else {
            self.escaped(bytes)
        }
        self.put("\"");
    }

    #[inline(never)]
    fn escaped(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
            match byte {
                b'\\' => self.put("\\\\"),
                _ if !PLAIN.has(byte) => self.put([b'\\', digit(byte >> 4), digit(byte & 15)]),
                _ => self.buffer.push(byte),
            }
        }
    }

    /// A key or a symbol's name, quoted only if it must be.
    pub fn identifier(&mut self, name: &str) {
        if super::lexer::is_bare_identifier(name.as_bytes()) { self.put(name) } else { self.string(name.as_bytes()) }
    }
}
