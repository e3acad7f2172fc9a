//! The elements of a tensor, one by one, whatever their dtype.

use serde_json::{Value as Json, json};

use super::Tensor;
use crate::base::content::{little_endian, sign_extend};
use crate::base::float::FloatFormat;
use crate::proto::Number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element<'a> {
    Bool(bool),
    Int(i128),
    Float(f64, FloatFormat),
    Complex(f64, f64, FloatFormat),
    String(&'a [u8]),
}

impl Tensor {
    /// The element at `index`, which is below the count.
    pub(crate) fn element(&self, index: u64) -> Element<'_> {
        let bytes = self.element_bytes(index);
        let Some(number) = self.dtype.number() else { return Element::String(bytes) };
        match number {
            Number::Bool => Element::Bool(bytes != [0]),
            Number::Int { bits, is_signed: true } => Element::Int(sign_extend(little_endian(bytes), bits).into()),
            Number::Int { bits, .. } => Element::Int((little_endian(bytes) & u64::MAX >> (64 - bits)).into()),
            Number::Float(format) => Element::Float(format.decode(little_endian(bytes)), format),
            Number::Complex(format) => {
                let (real, imaginary) = bytes.split_at(bytes.len() / 2);
                Element::Complex(format.decode(little_endian(real)), format.decode(little_endian(imaginary)), format)
            }
        }
    }

    pub(crate) fn elements(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.count).map(|index| self.element(index))
    }

    /// Of a splat, only the one.
    pub(crate) fn stored_elements(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.stored_count()).map(|index| self.element(index))
    }
}

impl Element<'_> {
    /// The value as a real number: the modulus of a complex one.
    pub fn real(self) -> Option<f64> {
        match self {
            Self::Bool(value) => Some(u8::from(value).into()),
            Self::Int(value) => Some(value as f64),
            Self::Float(value, _) => Some(value),
            Self::Complex(real, imaginary, _) => Some(real.hypot(imaginary)),
            Self::String(_) => None,
        }
    }

    /// How far apart two numbers of one dtype are.
    pub fn distance(self, other: Self) -> Option<f64> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.abs_diff(b) as f64),
            (Self::Complex(a, b, _), Self::Complex(c, d, _)) => Some((a - c).hypot(b - d)),
            _ => Some((self.real()? - other.real()?).abs()),
        }
    }

    pub fn to_json(self) -> Json {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => i64::try_from(value).map_or(Json::from(value as u64), Json::from),
            Self::Float(value, format) => float_json(value, format),
            Self::Complex(real, imaginary, format) => json!([float_json(real, format), float_json(imaginary, format)]),
            Self::String(bytes) => {
                str::from_utf8(bytes).map_or_else(|_| json!({"hex": const_hex::encode(bytes)}), Json::from)
            }
        }
    }
}

/// JSON has no NaN or infinity, so those are strings, as in protobuf's JSON.
fn float_json(value: f64, format: FloatFormat) -> Json {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ if format == FloatFormat::F64 => value.into(),
        // The digits that tell an f32 apart: 0.1, not 0.10000000149011612.
        _ => (value as f32).to_string().parse().unwrap_or(value).into(),
    }
}
