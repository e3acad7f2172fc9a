//! Compares attribute values, with tensors by their elements.

use prost::Message;

use super::abridged;
use crate::ops::Attr;
use crate::proto::{ListValue, NameAttrList, TensorProto, Value};
use crate::tensor::{Element, EncodedTensor, Tensor};

/// How two tensors of one dtype and shape differ.
#[derive(Default)]
pub struct TensorChange {
    pub count: u64,
    pub largest: Option<f64>,
    /// The elements that are furthest apart, with their index.
    pub a: String,
    pub b: String,
}

impl TensorChange {
    /// `None` unless both hold elements of one dtype and shape.
    pub fn between(a: &Attr, b: &Attr) -> Option<Self> {
        Self::of(&EncodedTensor::of_attr(a)?.ok()?, &EncodedTensor::of_attr(b)?.ok()?)
    }

    fn of(a: &EncodedTensor, b: &EncodedTensor) -> Option<Self> {
        if (a.dtype, &a.dims) != (b.dtype, &b.dims) {
            return None;
        }
        // A short list need not be filled to see that it is the same list.
        if a.expansion() > 0 && b.expansion() > 0 && a.proto.encode_to_vec() == b.proto.encode_to_vec() {
            return Some(Self::default());
        }
        Some(Self::of_values(&a.decode().ok()?, &b.decode().ok()?))
    }

    /// The two have one dtype and shape.
    pub fn of_values(first: &Tensor, second: &Tensor) -> Self {
        if first.stored_bytes().is_some_and(|bytes| Some(bytes) == second.stored_bytes()) {
            return Self::default();
        }
        let stored = first.stored_count().max(second.stored_count());
        let (mut count, mut furthest) = (0, None);
        for index in (0..stored).filter(|&index| first.element_bytes(index) != second.element_bytes(index)) {
            let (x, y) = (first.element(index), second.element(index));
            // The spare bits of a narrow integer's byte mean nothing.
            if matches!(x, Element::Int(_)) && x == y {
                continue;
            }
            count += first.count() / stored;
            let distance = x.distance(y).filter(|distance| !distance.is_nan()).unwrap_or(f64::INFINITY);
            if furthest.is_none_or(|(_, largest)| distance > largest) {
                furthest = Some((index, distance));
            }
        }
        let Some((index, distance)) = furthest else { return Self::default() };
        let [a, b] = [first, second].map(|side| {
            format!(
                "{} at {:?}",
                abridged(&side.element(index).to_json().to_string(), 100),
                position(index, side.shape())
            )
        });
        Self { count, largest: distance.is_finite().then_some(distance), a, b }
    }
}

/// The index along each dimension of an element that exists, so that none of them is 0.
fn position(mut index: u64, dims: &[i64]) -> Vec<u64> {
    let mut position = vec![0; dims.len()];
    for (place, &dim) in position.iter_mut().zip(dims).rev() {
        (*place, index) = (index % dim as u64, index / dim as u64);
    }
    position
}

pub fn same_value(a: &Attr, b: &Attr) -> bool {
    match a.tensor().and(b.tensor()) {
        Some(_) => same(a.to_proto().value.as_ref(), b.to_proto().value.as_ref()),
        None => same(a.value(), b.value()),
    }
}

fn same(a: Option<&Value>, b: Option<&Value>) -> bool {
    match (a, b) {
        (Some(Value::F(a)), Some(Value::F(b))) => same_float(a, b),
        (Some(Value::Tensor(a)), Some(Value::Tensor(b))) => same_tensor(a, b),
        (Some(Value::Func(a)), Some(Value::Func(b))) => same_func(a, b),
        (Some(Value::List(a)), Some(Value::List(b))) => {
            let ListValue { s, i, f, b: bools, r#type, shape, tensor, func } = &**a;
            (s, i, bools, r#type, shape) == (&b.s, &b.i, &b.b, &b.r#type, &b.shape)
                && same_items(f, &b.f, same_float)
                && same_items(tensor, &b.tensor, same_tensor)
                && same_items(func, &b.func, same_func)
        }
        _ => a == b,
    }
}

fn same_items<T>(a: &[T], b: &[T], same: fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

/// Protobuf text has one NaN.
fn same_float(a: &f32, b: &f32) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

fn same_tensor(a: &TensorProto, b: &TensorProto) -> bool {
    let change = EncodedTensor::new(a).ok().zip(EncodedTensor::new(b).ok()).and_then(|(a, b)| TensorChange::of(&a, &b));
    // Resources, variants and malformed tensors have no elements to compare. No shape is a scalar's.
    let encoded = |proto: &TensorProto| {
        TensorProto { tensor_shape: Some(proto.tensor_shape.clone().unwrap_or_default()), ..proto.clone() }
            .encode_to_vec()
    };
    change.map_or_else(|| encoded(a) == encoded(b), |change| change.count == 0)
}

fn same_func(a: &NameAttrList, b: &NameAttrList) -> bool {
    a.name == b.name
        && a.attr.keys().eq(b.attr.keys())
        && a.attr.values().zip(b.attr.values()).all(|(a, b)| same(a.value.as_ref(), b.value.as_ref()))
}
