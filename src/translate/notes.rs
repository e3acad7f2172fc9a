//! Notes: what a graph holds that MLIR's ops have no place for. They are the metadata of a fused
//! location, `loc(fused<{...}>[...])`. `docs/format.md` describes each; files that people keep
//! depend on these keys.

use prost::Message;

use super::attr;
use crate::base::error::{Error, Result, bail, quoted};
use crate::ir::{self, AttrData, Loc, Module};
use crate::ops::{Attr, Attrs};
use crate::proto::schema::{self, MessageType};
use crate::proto::text;

/// The version of the notes that this release writes. It reads this one and all before.
pub const CURRENT_FORMAT: i64 = 1;

// On the module.
pub const FORMAT: &str = "format";
pub const VERSION: &str = "version";
pub const LIBRARY: &str = "library";
// On the module and on nodes.
pub const DEBUG_INFO: &str = "debug_info";
// On functions.
pub const NAME: &str = "name";
pub const RESULTS: &str = "results";
pub const CONTROL_RESULTS: &str = "control_results";
pub const CONTROL_OUTPUT: &str = "control_output";
pub const EMPTY_ARG_ATTRS: &str = "empty_arg_attrs";
pub const STRAY_IDS: &str = "stray_ids";
pub const SIGNATURE: &str = "signature";
// On functions, arguments and nodes.
pub const OUTPUT_SHAPES: &str = "output_shapes";
pub const EXACT: &str = "exact";
pub const HIDDEN: &str = "hidden";
pub const UNINDEXED: &str = "unindexed";
// On nodes.
pub const ABSENT: &str = "absent";
pub const UNTYPED: &str = "untyped";
pub const OP: &str = "op";
pub const FULL_TYPE: &str = "full_type";
pub const PORTS: &str = "ports";
pub const AFTER: &str = "after";

/// The notes of one op, while import gathers them.
#[derive(Clone, Default)]
pub struct NoteWriter(Vec<(&'static str, ir::Attr)>);

impl NoteWriter {
    pub fn set(&mut self, key: &'static str, value: ir::Attr) {
        self.0.push((key, value));
    }

    pub fn flag(&mut self, module: &mut Module, key: &'static str, value: bool) {
        self.set(key, module.intern_attr(AttrData::Bool(value)));
    }

    /// Nothing is written for an empty list.
    pub fn strings(&mut self, module: &mut Module, key: &'static str, strings: &[impl AsRef<str>]) {
        if !strings.is_empty() {
            self.set(key, module.array_attr(strings, |module, string| module.string_attr(string.as_ref())));
        }
    }

    pub fn numbers(&mut self, module: &mut Module, key: &'static str, numbers: &[u32]) {
        if !numbers.is_empty() {
            self.set(key, module.array_attr(numbers, |module, &number| module.int_attr(number.into(), 64)));
        }
    }

    /// A message as protobuf text.
    pub fn message(
        &mut self,
        module: &mut Module,
        key: &'static str,
        schema: &'static MessageType,
        message: &impl Message,
    ) -> Result<()> {
        // Protobuf text takes either quote, and MLIR would escape the double one.
        let mut is_escaped = false;
        let requote = |letter| {
            let is_quote = letter == '"' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
            if is_quote { '\'' } else { letter }
        };
        let text: String = text::one_line(schema, message)?.chars().map(requote).collect();
        self.set(key, module.string_attr(text));
        Ok(())
    }

    /// Attributes as the protobuf text of a map, which can hold any key and value.
    pub fn attrs(&mut self, module: &mut Module, key: &'static str, attrs: &[Attr]) -> Result<()> {
        let named = crate::proto::NameAttrList {
            name: String::new(),
            attr: attrs.iter().map(|attr| (attr.key().to_owned(), attr.to_proto())).collect(),
        };
        if attrs.is_empty() { Ok(()) } else { self.message(module, key, &schema::NAME_ATTR_LIST, &named) }
    }

    /// `None` if there are no notes.
    pub fn finish(&self, module: &mut Module) -> Option<ir::Attr> {
        (!self.0.is_empty()).then(|| module.named_dict(self.0.iter().copied()))
    }
}

/// The notes of one op, as export finds them.
#[derive(Clone, Copy)]
pub struct Notes<'a> {
    module: &'a Module,
    pub dict: ir::Attr,
}

impl<'a> Notes<'a> {
    pub fn at(module: &'a Module, loc: Loc) -> Self {
        Self { module, dict: module.location_metadata(loc) }
    }

    pub fn get(self, key: &str) -> Option<ir::Attr> {
        self.module.lookup(self.dict, key)
    }

    fn read<T>(self, key: &str, what: &str, read: impl FnOnce(ir::Attr) -> Option<T>) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        read(value).map(Some).ok_or_else(|| Error::new(format!("the location's note '{key}' must be {what}")))
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", |value| self.module.bool(value))
    }

    pub fn number(self, key: &str) -> Result<Option<i64>> {
        self.read(key, "an integer", |value| self.module.int(value))
    }

    pub fn text(self, key: &str) -> Result<Option<&'a str>> {
        self.read(key, "a string", |value| self.module.text(value))
    }

    pub fn strings(self, key: &str) -> Result<Vec<&'a str>> {
        let read = |value| self.module.items(value)?.iter().map(|&item| self.module.text(item)).collect();
        Ok(self.read(key, "an array of strings", read)?.unwrap_or_default())
    }

    /// Sorted.
    pub fn numbers(self, key: &str) -> Result<Vec<u32>> {
        let read =
            |value| self.module.items(value)?.iter().map(|&item| self.module.int(item)?.try_into().ok()).collect();
        let mut numbers: Vec<u32> = self.read(key, "an array of indexes", read)?.unwrap_or_default();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn message<M: Message + Default>(self, key: &str, schema: &'static MessageType) -> Result<Option<M>> {
        let parse = |text: &str| {
            text::parse_embedded(schema, text.as_bytes())
                .map_err(|error| error.context(format!("the location's note {}", quoted(key))))
        };
        self.text(key)?.map(parse).transpose()
    }

    fn attrs(self, key: &str) -> Result<impl Iterator<Item = Attr>> {
        let named: crate::proto::NameAttrList = self.message(key, &schema::NAME_ATTR_LIST)?.unwrap_or_default();
        Ok(named.attr.into_iter().map(|(key, value)| Attr::new(&key, value)))
    }

    /// Adds the hidden attributes, and puts back the exact value of each that nobody has edited.
    pub fn restore(self, written: Vec<Attr>) -> Result<Attrs> {
        let written: Attrs = written.into_iter().collect();
        if self.dict == ir::Attr::default() {
            return Ok(written);
        }
        let is_unedited = |exact: &Attr| {
            written.get(exact.key()).zip(attr::read_back(exact)).is_some_and(|(now, then)| now.has_value_of(&then))
        };
        Ok(self.attrs(HIDDEN)?.chain(written.iter().cloned()).chain(self.attrs(EXACT)?.filter(is_unedited)).collect())
    }

    pub fn check_format(self) -> Result<()> {
        match self.number(FORMAT)? {
            Some(format) if format > CURRENT_FORMAT => {
                bail!("a newer graphdef wrote this (format {format}); this one reads up to {CURRENT_FORMAT}")
            }
            _ => Ok(()),
        }
    }
}
