//! The elements of a tensor, one by one, whichever way the file stores them.

use bytes::Bytes;
use serde_json::{Value as Json, json};

use crate::base::content::{little_endian, sign_extend};
use crate::base::error::{Result, bail};
use crate::base::float::FloatFormat;
use crate::graph::{Tensor, Values};
use crate::proto::Number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element<'a> {
    Bool(bool),
    Int(i128),
    Float(f64, FloatFormat),
    Complex(f64, f64, FloatFormat),
    String(&'a [u8]),
}

/// Either every element of a tensor is stored, or one that stands for all.
#[derive(Clone, Debug)]
pub struct Elements {
    pub count: u64,
    stored: Stored,
}

#[derive(Clone, Debug)]
enum Stored {
    Numbers { bytes: Bytes, size: usize, number: Number },
    Strings(Vec<Bytes>),
}

impl Elements {
    pub fn read(tensor: &Tensor) -> Result<Self> {
        let stored = match (tensor.values()?, tensor.dtype.size().zip(tensor.dtype.number())) {
            (Values::Splat(bytes), Some((size, number))) => Stored::Numbers { bytes, size, number },
            (Values::Dense(content), Some((size, number))) => {
                Stored::Numbers { bytes: content.to_bytes(), size, number }
            }
            (Values::Strings(strings), _) => Stored::Strings(strings),
            _ => bail!("a {} tensor holds no numbers or strings", tensor.dtype.name()),
        };
        Ok(Self { count: tensor.count, stored })
    }

    pub fn stored_count(&self) -> u64 {
        match &self.stored {
            Stored::Numbers { bytes, size, .. } => (bytes.len() / size) as u64,
            Stored::Strings(strings) => strings.len() as u64,
        }
    }

    /// The stored numbers in a row.
    pub fn number_bytes(&self) -> Option<&[u8]> {
        if let Stored::Numbers { bytes, .. } = &self.stored { Some(bytes) } else { None }
    }

    /// The bytes of the element at `index`, which is below `count`.
    pub fn bytes(&self, index: u64) -> &[u8] {
        match &self.stored {
            Stored::Numbers { bytes, size, .. } if bytes.len() == *size => bytes,
            Stored::Numbers { bytes, size, .. } => &bytes[index as usize * size..][..*size],
            Stored::Strings(strings) => &strings[index.min(strings.len() as u64 - 1) as usize],
        }
    }

    pub fn get(&self, index: u64) -> Element<'_> {
        let bytes = self.bytes(index);
        let Stored::Numbers { number, .. } = self.stored else { return Element::String(bytes) };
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

    pub fn iter(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.count).map(|index| self.get(index))
    }

    pub fn stored(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.stored_count()).map(|index| self.get(index))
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
