//! What each `DataType` is: its name, its size and how its bits read.

use super::DataType;
use crate::base::float::FloatFormat;

/// How the bits of an element read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Bool,
    /// Narrower than a byte, an integer still takes a whole one.
    Int {
        bits: u32,
        is_signed: bool,
    },
    Float(FloatFormat),
    /// The format of each of the two parts.
    Complex(FloatFormat),
}

const REF_OFFSET: i32 = 100;

const fn signed(bits: u32) -> Option<Number> {
    Some(Number::Int { bits, is_signed: true })
}

const fn unsigned(bits: u32) -> Option<Number> {
    Some(Number::Int { bits, is_signed: false })
}

const fn float(format: FloatFormat) -> Option<Number> {
    Some(Number::Float(format))
}

/// Python's name for each type and its reading, in order of the enum's numbers.
const FACTS: [(&str, Option<Number>); 34] = [
    ("unknown", None),
    ("float32", float(FloatFormat::F32)),
    ("float64", float(FloatFormat::F64)),
    ("int32", signed(32)),
    ("uint8", unsigned(8)),
    ("int16", signed(16)),
    ("int8", signed(8)),
    ("string", None),
    ("complex64", Some(Number::Complex(FloatFormat::F32))),
    ("int64", signed(64)),
    ("bool", Some(Number::Bool)),
    ("qint8", signed(8)),
    ("quint8", unsigned(8)),
    ("qint32", signed(32)),
    ("bfloat16", float(FloatFormat::BF16)),
    ("qint16", signed(16)),
    ("quint16", unsigned(16)),
    ("uint16", unsigned(16)),
    ("complex128", Some(Number::Complex(FloatFormat::F64))),
    ("float16", float(FloatFormat::F16)),
    ("resource", None),
    ("variant", None),
    ("uint32", unsigned(32)),
    ("uint64", unsigned(64)),
    ("float8_e5m2", float(FloatFormat::F8_E5M2)),
    ("float8_e4m3fn", float(FloatFormat::F8_E4M3FN)),
    ("float8_e4m3fnuz", float(FloatFormat::F8_E4M3FNUZ)),
    ("float8_e4m3b11fnuz", float(FloatFormat::F8_E4M3B11FNUZ)),
    ("float8_e5m2fnuz", float(FloatFormat::F8_E5M2FNUZ)),
    ("int4", signed(4)),
    ("uint4", unsigned(4)),
    ("int2", signed(2)),
    ("uint2", unsigned(2)),
    ("float4_e2m1fn", float(FloatFormat::F4_E2M1FN)),
];

impl DataType {
    /// A number that this version of TensorFlow does not know gives `DtInvalid`.
    pub fn from_number(number: i32) -> Self {
        Self::try_from(number).unwrap_or_default()
    }

    /// Every type that is valid and no reference.
    pub fn all() -> impl Iterator<Item = Self> {
        (1..FACTS.len() as i32).map(Self::from_number)
    }

    /// Whether it is the type of a reference variable, such as `float32_ref`.
    pub fn is_ref(self) -> bool {
        self as i32 > REF_OFFSET
    }

    /// The type without its reference.
    pub fn base(self) -> Self {
        if self.is_ref() { Self::from_number(self as i32 - REF_OFFSET) } else { self }
    }

    /// The type of a reference to this type.
    pub fn to_ref(self) -> Self {
        Self::from_number(self.base() as i32 + REF_OFFSET)
    }

    /// The name that TensorFlow's Python gives it: `float32`, `float32_ref`.
    pub fn name(self) -> String {
        format!("{}{}", FACTS[self.base() as usize].0, if self.is_ref() { "_ref" } else { "" })
    }

    /// `None` for strings, resources and variants.
    pub(crate) fn number(self) -> Option<Number> {
        FACTS[self.base() as usize].1
    }

    /// Whether it is one of `qint8`, `quint8`, `qint16`, `quint16` and `qint32`.
    pub fn is_quantized(self) -> bool {
        FACTS[self.base() as usize].0.starts_with('q')
    }

    /// The bytes of one element, if that is fixed.
    pub fn size(self) -> Option<usize> {
        self.number().map(|number| match number {
            Number::Bool => 1,
            Number::Int { bits, .. } => bits.div_ceil(8) as usize,
            Number::Float(format) => format.bits().div_ceil(8) as usize,
            Number::Complex(format) => format.bits() as usize / 4,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_covers_the_enum() {
        let in_schema = crate::proto::schema::DATA_TYPE.values.iter().filter(|(_, number)| *number < REF_OFFSET);
        assert_eq!(in_schema.count(), FACTS.len());
        assert_eq!(DataType::DtHalf.to_ref().name(), "float16_ref");
        assert_eq!(DataType::DtComplex128Ref.size(), Some(16));
    }
}
