//! The value of an attribute, by its type.

use bytes::Bytes;

use crate::ops::Attr;
use crate::proto::{AttrValue, DataType, ListValue, NameAttrList, TensorShapeProto, Value};
use crate::tensor::{EncodedTensor, Tensor};

/// The value of a node's attribute.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// An `int`.
    Int(i64),
    /// A `float`.
    Float(f32),
    /// A `bool`.
    Bool(bool),
    /// A `string`, which need not be UTF-8.
    String(Bytes),
    /// A `type`.
    DataType(DataType),
    /// A `shape`: `None` for an unknown rank, and -1 for an unknown size.
    Shape(Option<Vec<i64>>),
    /// A `tensor`.
    Tensor(Tensor),
    /// A `func`: the function's name, and the attributes that it is given.
    Function(String, Vec<(String, Attribute)>),
    /// A list of any one of those.
    List(Vec<Attribute>),
    /// In a function: the name of the function's own attribute that gives the value.
    Placeholder(String),
    /// No value at all, or a tensor of resources or variants, or one that is damaged. It cannot be set.
    Opaque,
}

macro_rules! attribute_from {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl From<$source> for Attribute {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

attribute_from!(
    i64 => Attribute::Int,
    f32 => Attribute::Float,
    bool => Attribute::Bool,
    &str => |text: &str| Attribute::String(Bytes::copy_from_slice(text.as_bytes())),
    DataType => Attribute::DataType,
    Tensor => Attribute::Tensor,
);

impl<T: Into<Self>, const N: usize> From<[T; N]> for Attribute {
    fn from(items: [T; N]) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Attribute {
    pub(super) fn of(attr: &Attr) -> Self {
        match EncodedTensor::of_attr(attr) {
            Some(tensor) => tensor.and_then(|tensor| tensor.decode()).map_or(Self::Opaque, Self::Tensor),
            None => Self::of_value(attr.value()),
        }
    }

    fn of_value(value: Option<&Value>) -> Self {
        let dtype = |&number: &i32| Self::DataType(DataType::from_number(number));
        let tensor = |proto| Tensor::from_proto(proto).map_or(Self::Opaque, Self::Tensor);
        let function = |func: &NameAttrList| {
            let attrs = func.attr.iter().map(|(key, attr)| (key.clone(), Self::of_value(attr.value.as_ref())));
            Self::Function(func.name.clone(), attrs.collect())
        };
        match value {
            None => Self::Opaque,
            Some(&Value::I(number)) => Self::Int(number),
            Some(&Value::F(number)) => Self::Float(number),
            Some(&Value::B(truth)) => Self::Bool(truth),
            Some(Value::S(bytes)) => Self::String(bytes.clone()),
            Some(Value::Type(number)) => dtype(number),
            Some(Value::Shape(shape)) => Self::Shape(shape.dims()),
            Some(Value::Tensor(proto)) => tensor(proto),
            Some(Value::Func(func)) => function(func),
            Some(Value::Placeholder(name)) => Self::Placeholder(name.clone()),
            Some(Value::List(list)) => Self::List(
                (list.s.iter().cloned().map(Self::String))
                    .chain(list.i.iter().copied().map(Self::Int))
                    .chain(list.f.iter().copied().map(Self::Float))
                    .chain(list.b.iter().copied().map(Self::Bool))
                    .chain(list.r#type.iter().map(dtype))
                    .chain(list.shape.iter().map(|shape| Self::Shape(shape.dims())))
                    .chain(list.tensor.iter().map(tensor))
                    .chain(list.func.iter().map(function))
                    .collect(),
            ),
        }
    }

    /// `None` if it is opaque, or has a list that protobuf cannot hold: a mixed one, or one of lists.
    pub(super) fn to_value(&self) -> Option<Value> {
        Some(match self {
            &Self::Int(number) => Value::I(number),
            &Self::Float(number) => Value::F(number),
            &Self::Bool(truth) => Value::B(truth),
            Self::String(bytes) => Value::S(bytes.clone()),
            &Self::DataType(dtype) => Value::Type(dtype.into()),
            Self::Shape(dims) => Value::Shape(TensorShapeProto::from_dims(dims.as_deref())),
            Self::Tensor(tensor) => Value::Tensor(tensor.to_proto().into()),
            Self::Function(name, attrs) => {
                let entry =
                    |(key, value): &(String, Self)| Some((key.clone(), AttrValue { value: Some(value.to_value()?) }));
                Value::Func(
                    NameAttrList { name: name.clone(), attr: attrs.iter().map(entry).collect::<Option<_>>()? }.into(),
                )
            }
            Self::List(items) => Value::List(list_of(items)?.into()),
            Self::Placeholder(name) => Value::Placeholder(name.clone()),
            Self::Opaque => return None,
        })
    }

    /// Whether it is of a type that an op's definition names, such as `list(int)`.
    pub(super) fn has_type(&self, name: &str) -> bool {
        let own = match self {
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Bool(_) => "bool",
            Self::String(_) => "string",
            Self::DataType(_) => "type",
            Self::Shape(_) => "shape",
            Self::Tensor(_) => "tensor",
            Self::Function(..) => "func",
            Self::List(items) => {
                let inner = name.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')'));
                return inner.is_some_and(|inner| items.iter().all(|item| item.has_type(inner)));
            }
            Self::Placeholder(_) => return true,
            Self::Opaque => return false,
        };
        own == name
    }
}

fn list_of(items: &[Attribute]) -> Option<ListValue> {
    let mut list = ListValue::default();
    for item in items {
        if std::mem::discriminant(item) != std::mem::discriminant(&items[0]) {
            return None;
        }
        match item.to_value()? {
            Value::I(number) => list.i.push(number),
            Value::F(number) => list.f.push(number),
            Value::B(truth) => list.b.push(truth),
            Value::S(bytes) => list.s.push(bytes),
            Value::Type(number) => list.r#type.push(number),
            Value::Shape(shape) => list.shape.push(shape),
            Value::Tensor(tensor) => list.tensor.push(*tensor),
            Value::Func(func) => list.func.push(*func),
            Value::List(_) | Value::Placeholder(_) => return None,
        }
    }
    Some(list)
}
