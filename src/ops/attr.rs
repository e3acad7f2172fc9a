//! Attributes, shared. A graph has few distinct attributes and few distinct sets of them, so each
//! is decoded once, and later stages do their work once for each [`Attrs::id`].

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::Id;
use crate::base::content::Content;
use crate::proto::{AttrValue, DataType, ListValue, NameAttrList, TensorProto, TensorShapeProto, Value};

/// A key and its value.
#[derive(Clone, Debug)]
pub struct Attr(Arc<Entry>);

#[derive(Debug)]
struct Entry {
    id: Id,
    key: Box<str>,
    value: AttrValue,
    /// Stands in for the `tensor_content` of a tensor, which can then stay in hex.
    content: Option<Box<Content>>,
}

impl Attr {
    pub fn new(key: &str, value: AttrValue) -> Self {
        Self(Arc::new(Entry { id: Id::new(), key: key.into(), value, content: None }))
    }

    pub fn of(key: &str, value: Value) -> Self {
        Self::new(key, AttrValue { value: Some(value) })
    }

    pub fn of_int(key: &str, value: i64) -> Self {
        Self::of(key, Value::I(value))
    }

    pub fn of_bool(key: &str, value: bool) -> Self {
        Self::of(key, Value::B(value))
    }

    pub fn of_text(key: &str, value: &str) -> Self {
        Self::of(key, Value::S(Bytes::copy_from_slice(value.as_bytes())))
    }

    pub fn of_dtype(key: &str, dtype: DataType) -> Self {
        Self::of(key, Value::Type(dtype.into()))
    }

    pub fn of_shape(key: &str, dims: Option<&[i64]>) -> Self {
        Self::of(key, Value::Shape(TensorShapeProto::from_dims(dims)))
    }

    pub fn of_list(key: &str, list: ListValue) -> Self {
        Self::of(key, Value::List(Box::new(list)))
    }

    pub fn of_function(key: &str, name: &str) -> Self {
        Self::of(key, Value::Func(NameAttrList { name: name.to_owned(), ..NameAttrList::default() }.into()))
    }

    pub fn of_ints(key: &str, values: impl Into<Vec<i64>>) -> Self {
        Self::of_list(key, ListValue { i: values.into(), ..ListValue::default() })
    }

    pub fn of_dtypes(key: &str, dtypes: impl IntoIterator<Item = DataType>) -> Self {
        Self::of_list(key, ListValue { r#type: dtypes.into_iter().map(i32::from).collect(), ..ListValue::default() })
    }

    pub fn of_shapes<'a>(key: &str, shapes: impl IntoIterator<Item = Option<&'a [i64]>>) -> Self {
        let shape = shapes.into_iter().map(TensorShapeProto::from_dims).collect();
        Self::of_list(key, ListValue { shape, ..ListValue::default() })
    }

    /// A tensor whose `tensor_content` is `content`.
    pub fn of_tensor(key: &str, tensor: TensorProto, content: Content) -> Self {
        let value = AttrValue { value: Some(Value::Tensor(Box::new(tensor))) };
        Self(Arc::new(Entry {
            id: Id::new(),
            key: key.into(),
            value,
            content: (!content.is_empty()).then(|| Box::new(content)),
        }))
    }

    pub fn key(&self) -> &str {
        &self.0.key
    }

    pub fn id(&self) -> Id {
        self.0.id
    }

    /// A tensor here may lack its `tensor_content`: read it with [`Self::tensor`].
    pub fn value(&self) -> Option<&Value> {
        self.0.value.value.as_ref()
    }

    /// The whole value as a message.
    pub fn to_proto(&self) -> AttrValue {
        let mut proto = self.0.value.clone();
        if let (Some(Value::Tensor(tensor)), Some(content)) = (&mut proto.value, &self.0.content) {
            tensor.tensor_content = content.to_bytes();
        }
        proto
    }

    /// Appends the encoded value, which must not be a tensor.
    pub fn encode_value(&self, out: &mut Vec<u8>) {
        debug_assert!(self.0.content.is_none());
        self.0.value.encode_raw(out);
    }

    /// Whether the values are equal bit for bit.
    pub fn has_value_of(&self, other: &Self) -> bool {
        match (self.value(), other.value()) {
            (ours @ Some(Value::Type(_) | Value::I(_)), theirs) => ours == theirs,
            _ => self.id() == other.id() || self.to_proto().encode_to_vec() == other.to_proto().encode_to_vec(),
        }
    }

    pub fn int(&self) -> Option<i64> {
        if let Some(&Value::I(value)) = self.value() { Some(value) } else { None }
    }

    pub fn bool(&self) -> Option<bool> {
        if let Some(&Value::B(value)) = self.value() { Some(value) } else { None }
    }

    pub fn bytes(&self) -> Option<&Bytes> {
        if let Some(Value::S(value)) = self.value() { Some(value) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn dtype(&self) -> Option<DataType> {
        if let Some(&Value::Type(number)) = self.value() { Some(DataType::from_number(number)) } else { None }
    }

    pub fn shape(&self) -> Option<&TensorShapeProto> {
        if let Some(Value::Shape(shape)) = self.value() { Some(shape) } else { None }
    }

    pub fn list(&self) -> Option<&ListValue> {
        if let Some(Value::List(list)) = self.value() { Some(list) } else { None }
    }

    pub fn func(&self) -> Option<&NameAttrList> {
        if let Some(Value::Func(func)) = self.value() { Some(func) } else { None }
    }

    /// The function of a `func` attribute, or those of a `list(func)`.
    pub fn funcs(&self) -> &[NameAttrList] {
        self.func().map(std::slice::from_ref).or_else(|| Some(&self.list()?.func)).unwrap_or_default()
    }

    /// Whether this is a `_class` of nothing but `loc:@` entries, which no other attribute bears on.
    pub fn is_colocation(&self) -> bool {
        let is_plain = |list: &ListValue| {
            let ListValue { s, i, f, b, r#type, shape, tensor, func } = list;
            let others = i.len() + f.len() + b.len() + r#type.len() + shape.len() + tensor.len() + func.len();
            others == 0 && s.iter().all(|entry| entry.starts_with(b"loc:@"))
        };
        self.key() == "_class" && self.list().is_some_and(is_plain)
    }

    /// Whether the value is left to an attribute of the function around the node.
    pub fn is_placeholder(&self) -> bool {
        matches!(self.value(), Some(Value::Placeholder(_)))
    }

    /// A tensor, and its `tensor_content`.
    pub fn tensor(&self) -> Option<(&TensorProto, Content)> {
        let Some(Value::Tensor(tensor)) = self.value() else { return None };
        Some((
            tensor,
            self.0.content.as_deref().cloned().unwrap_or_else(|| Content::raw(tensor.tensor_content.clone())),
        ))
    }
}

/// A set of attributes, sorted by key. Cloning shares it.
#[derive(Clone, Debug, Default)]
pub struct Attrs {
    general: Arc<[Attr]>,
    general_id: Id,
    /// A `_class` is kept apart, or half the nodes of a training graph would share their set with no other.
    colocation: Option<Attr>,
}

impl Attrs {
    pub fn get(&self, key: &str) -> Option<&Attr> {
        match &self.colocation {
            Some(class) if key == "_class" => Some(class),
            _ if self.general.len() <= 8 => self.general.iter().find(|attr| attr.key() == key),
            _ => self.general.binary_search_by(|attr| attr.key().cmp(key)).ok().map(|index| &self.general[index]),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Attr> + Clone {
        let (before, after) = match &self.colocation {
            None => (&self.general[..], &[][..]),
            Some(class) => {
                let (before, rest) =
                    self.general.split_at(self.general.partition_point(|attr| attr.key() < class.key()));
                (before, &rest[usize::from(rest.first().is_some_and(|attr| attr.key() == class.key()))..])
            }
        };
        before.iter().chain(&self.colocation).chain(after)
    }

    pub fn is_empty(&self) -> bool {
        self.general.is_empty() && self.colocation.is_none()
    }

    /// The same for all sets that share one [`Self::general`], and for all empty ones.
    pub fn id(&self) -> Id {
        self.general_id
    }

    /// This set with `colocation` in place of its own. [`Attr::is_colocation`] must hold for it.
    pub fn colocated(&self, colocation: Option<Attr>) -> Self {
        Self { general: self.general.clone(), general_id: self.general_id, colocation }
    }

    /// The `_class` that [`Self::colocated`] added.
    pub fn colocation(&self) -> Option<&Attr> {
        self.colocation.as_ref()
    }

    /// The set before [`Self::colocated`] added to it.
    pub fn general(&self) -> Self {
        self.colocated(None)
    }

    /// Replaces all but the colocation.
    pub fn set_general(&mut self, other: &Self) {
        self.general.clone_from(&other.general);
        self.general_id = other.general_id;
    }

    /// A set in which `changes` are added, or replace the attributes with their keys.
    pub fn with(&self, changes: impl IntoIterator<Item = Attr>) -> Self {
        self.iter().cloned().chain(changes).collect()
    }

    pub fn without(&self, key: &str) -> Self {
        self.filtered(|attr| attr.key() != key)
    }

    pub fn filtered(&self, keep: impl Fn(&Attr) -> bool) -> Self {
        if self.iter().all(&keep) { self.clone() } else { self.iter().filter(|attr| keep(attr)).cloned().collect() }
    }
}

/// Of two attributes with one key the later stays, as in a protobuf map.
impl FromIterator<Attr> for Attrs {
    fn from_iter<I: IntoIterator<Item = Attr>>(attrs: I) -> Self {
        Self::of_vec(Vec::from_iter(attrs))
    }
}

impl Attrs {
    /// Separate from `from_iter`, so that the sort is not compiled anew for each kind of iterator.
    fn of_vec(mut attrs: Vec<Attr>) -> Self {
        if !attrs.is_sorted_by(|a, b| a.key() < b.key()) {
            attrs.reverse();
            attrs.sort_by(|a, b| a.key().cmp(b.key()));
            attrs.dedup_by(|a, b| a.key() == b.key());
        }
        let general_id = if attrs.is_empty() { Id::default() } else { Id::new() };
        Self { general: attrs.into(), general_id, colocation: None }
    }
}

impl ListValue {
    /// Adds an item to those of its kind. Gives back a value that no list holds.
    pub(crate) fn push(&mut self, item: Value) -> Result<(), Value> {
        match item {
            Value::S(string) => self.s.push(string),
            Value::I(number) => self.i.push(number),
            Value::F(number) => self.f.push(number),
            Value::B(flag) => self.b.push(flag),
            Value::Type(number) => self.r#type.push(number),
            Value::Shape(shape) => self.shape.push(shape),
            Value::Tensor(tensor) => self.tensor.push(*tensor),
            Value::Func(func) => self.func.push(*func),
            Value::List(_) | Value::Placeholder(_) => return Err(item),
        }
        Ok(())
    }
}
