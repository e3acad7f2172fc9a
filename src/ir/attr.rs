//! Attributes. Equal attributes have equal ids, apart from large tensors.

use std::hash::{Hash, Hasher};
use std::ops::Index;

use bytes::Bytes;

use super::{Attr, Module, Symbol, Type};
use crate::base::content::Content;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrData {
    Unit,
    Bool(bool),
    /// The value is extended to 64 bits as its type's sign says.
    Int(i64, Type),
    Float(u64, Type),
    String(Bytes),
    Type(Type),
    Array(Box<[Attr]>),
    /// Sorted by name.
    Dict(Box<[(Symbol, Attr)]>),
    /// `@outer::@inner`; nearly always of one part.
    SymbolRef(Box<[Symbol]>),
    /// `array<TYPE: ...>`, whose items are scalar attributes of that type.
    DenseArray(Type, Box<[Attr]>),
    /// Has a tensor type of known shape.
    Elements(Elements, Type),
    /// `#tf_type.shape`
    Shape(Option<Box<[i64]>>),
    /// `#tf_type.func`: a function, and a dictionary of its attributes.
    Func(Symbol, Attr),
    /// `#tf_type.placeholder`
    Placeholder(Bytes),
    /// Any other attribute, as it is spelled.
    Opaque(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Elements {
    /// The one number that fills the tensor.
    Splat(Bytes),
    /// Every number. Not all are equal, or there are none.
    Dense(Blob),
    /// Every string, or the one that fills the tensor.
    Strings(Box<[Bytes]>),
    /// The coordinates of each value in a row, and an `Elements` attribute of the values.
    Sparse(Box<[i64]>, Attr),
    /// A key of [`Module::resources`].
    Resource(Symbol),
    /// `#tf_type<tensor_proto : "0x...">`: `tftensor$` and a TensorProto as text.
    Proto(Blob),
}

/// Content that interning does not read if it is large: weights do not repeat, and hashing them
/// would cost more than the rest of a translation.
#[derive(Clone, Debug)]
pub struct Blob(pub Content);

impl Blob {
    fn key(&self) -> Result<&Content, (usize, usize)> {
        if self.0.len() <= 1024 { Ok(&self.0) } else { Err((self.0.address(), self.0.len())) }
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Blob {}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Elements {
    /// `content` holds every element, each of `size` bytes.
    pub fn of_numbers(content: Content, size: usize) -> Self {
        content.splat(size).map_or(Self::Dense(Blob(content)), Self::Splat)
    }
}

impl Module {
    pub fn intern_attr(&mut self, data: AttrData) -> Attr {
        Attr(super::narrow(self.attrs.insert_full(data).0))
    }

    pub fn string_attr(&mut self, text: impl AsRef<[u8]>) -> Attr {
        self.intern_attr(AttrData::String(Bytes::copy_from_slice(text.as_ref())))
    }

    pub fn int_attr(&mut self, value: i64, bits: u32) -> Attr {
        let ty = self.int_type(bits);
        self.intern_attr(AttrData::Int(value, ty))
    }

    pub fn symbol_attr(&mut self, name: &str) -> Attr {
        let symbol = self.symbol(name);
        self.intern_attr(AttrData::SymbolRef([symbol].into()))
    }

    /// An array of one attribute for each item.
    pub fn array_attr<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut make: impl FnMut(&mut Self, T) -> Attr,
    ) -> Attr {
        let items = items.into_iter().map(|item| make(self, item)).collect();
        self.intern_attr(AttrData::Array(items))
    }

    /// Of two entries with one name the earlier stays.
    pub fn dict_attr(&mut self, mut entries: Vec<(Symbol, Attr)>) -> Attr {
        if entries.is_empty() {
            return Attr::default();
        }
        entries.sort_by(|a, b| self[a.0].cmp(&self[b.0]));
        entries.dedup_by_key(|entry| entry.0);
        self.intern_attr(AttrData::Dict(entries.into()))
    }

    pub fn named_dict<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, Attr)>) -> Attr {
        let entries = entries.into_iter().map(|(name, value)| (self.symbol(name), value)).collect();
        self.dict_attr(entries)
    }

    /// Empty for anything but a dictionary.
    pub fn entries(&self, dict: Attr) -> &[(Symbol, Attr)] {
        if let AttrData::Dict(entries) = &self[dict] { entries } else { &[] }
    }

    pub fn lookup(&self, dict: Attr, name: &str) -> Option<Attr> {
        let entries = self.entries(dict);
        entries.binary_search_by(|&(key, _)| self[key].cmp(name)).ok().map(|index| entries[index].1)
    }

    pub fn items(&self, array: Attr) -> Option<&[Attr]> {
        if let AttrData::Array(items) | AttrData::DenseArray(_, items) = &self[array] { Some(items) } else { None }
    }

    pub fn text(&self, attr: Attr) -> Option<&str> {
        if let AttrData::String(bytes) = &self[attr] { str::from_utf8(bytes).ok() } else { None }
    }

    pub fn int(&self, attr: Attr) -> Option<i64> {
        if let AttrData::Int(value, _) = self[attr] { Some(value) } else { None }
    }

    pub fn bool(&self, attr: Attr) -> Option<bool> {
        if let AttrData::Bool(value) = self[attr] { Some(value) } else { None }
    }

    /// The name in `@name`.
    pub fn referenced(&self, attr: Attr) -> Option<&str> {
        match &self[attr] {
            AttrData::SymbolRef(parts) if parts.len() == 1 => Some(&self[parts[0]]),
            _ => None,
        }
    }
}

impl Index<Attr> for Module {
    type Output = AttrData;

    fn index(&self, attr: Attr) -> &AttrData {
        &self.attrs[attr.index()]
    }
}
