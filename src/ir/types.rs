//! Types. Equal types have equal ids.

use std::ops::Index;

use super::{Attribute, Ir, Type};
use crate::base::float::FloatFormat;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeData {
    Control,
    Token,
    Float(FloatFormat),
    Int {
        bits: u32,
        sign: Sign,
    },
    Complex(Type),
    /// `dims` has -1 for `?`, and is `None` for `*`.
    Tensor {
        dims: Option<Box<[i64]>>,
        element: Type,
        /// What follows a comma. TensorFlow has no use for it.
        encoding: Option<Attribute>,
    },
    Function {
        inputs: Box<[Type]>,
        results: Box<[Type]>,
    },
    /// `!tf_type.NAME<SUBTYPES>`, with a name from [`TF_TYPES`].
    Tf {
        name: &'static str,
        subtypes: Box<[Type]>,
    },
    /// Any other type, as it is spelled.
    Opaque(Box<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signless,
    Signed,
    Unsigned,
}

pub const FLOAT_TYPES: [(&str, FloatFormat); 10] = [
    ("f32", FloatFormat::F32),
    ("f64", FloatFormat::F64),
    ("f16", FloatFormat::F16),
    ("bf16", FloatFormat::BF16),
    ("f8E5M2", FloatFormat::F8_E5M2),
    ("f8E4M3FN", FloatFormat::F8_E4M3FN),
    ("f8E4M3FNUZ", FloatFormat::F8_E4M3FNUZ),
    ("f8E4M3B11FNUZ", FloatFormat::F8_E4M3B11FNUZ),
    ("f8E5M2FNUZ", FloatFormat::F8_E5M2FNUZ),
    ("f4E2M1FN", FloatFormat::F4_E2M1FN),
];

/// The types of the `tf_type` dialect, each with the number of its TensorFlow dtype.
#[rustfmt::skip]
pub const TF_TYPES: [(&str, i32); 41] = [
    ("string", 7), ("qint8", 11), ("quint8", 12), ("qint32", 13), ("qint16", 15), ("quint16", 16),
    ("resource", 20), ("variant", 21),
    ("f32ref", 101), ("f64ref", 102), ("int32ref", 103), ("uint8ref", 104), ("int16ref", 105), ("int8ref", 106),
    ("stringref", 107), ("complex64ref", 108), ("int64ref", 109), ("boolref", 110), ("qint8ref", 111),
    ("quint8ref", 112), ("qint32ref", 113), ("bfloat16ref", 114), ("qint16ref", 115), ("quint16ref", 116),
    ("uint16ref", 117), ("complex128ref", 118), ("halfref", 119), ("resourceref", 120), ("variantref", 121),
    ("uint32ref", 122), ("uint64ref", 123), ("float8e5m2ref", 124), ("float8e4m3fnref", 125),
    ("float8e4m3fnuzref", 126), ("float8e4m3b11fnuzref", 127), ("float8e5m2fnuzref", 128), ("int4ref", 129),
    ("uint4ref", 130), ("int2ref", 131), ("uint2ref", 132), ("float4e2m1fnref", 133),
];

impl Type {
    pub const CONTROL: Self = Self(0);
    pub const TOKEN: Self = Self(1);
}

impl Ir {
    pub fn intern_type(&mut self, data: TypeData) -> Type {
        Type(super::narrow(self.types.insert_full(data).0))
    }

    pub fn type_count(&self) -> usize {
        self.types.len()
    }

    pub fn int_type(&mut self, bits: u32) -> Type {
        self.intern_type(TypeData::Int { bits, sign: Sign::Signless })
    }

    pub fn tensor_type(&mut self, dims: Option<&[i64]>, element: Type) -> Type {
        self.intern_type(TypeData::Tensor { dims: dims.map(Box::from), element, encoding: None })
    }

    pub fn function_type(&mut self, inputs: &[Type], results: &[Type]) -> Type {
        self.intern_type(TypeData::Function { inputs: inputs.into(), results: results.into() })
    }

    /// The element type of a tensor type; any other type is its own.
    pub fn element_type(&self, ty: Type) -> Type {
        if let TypeData::Tensor { element, .. } = self[ty] { element } else { ty }
    }

    /// `None` for anything but a ranked tensor.
    pub fn dims(&self, ty: Type) -> Option<&[i64]> {
        if let TypeData::Tensor { dims, .. } = &self[ty] { dims.as_deref() } else { None }
    }

    pub fn is_tensor(&self, ty: Type) -> bool {
        matches!(self[ty], TypeData::Tensor { .. })
    }

    /// Whether this is `tensor<iN>` for the given N.
    pub fn is_scalar_int(&self, ty: Type, bits: u32) -> bool {
        self.dims(ty) == Some(&[]) && self[self.element_type(ty)] == TypeData::Int { bits, sign: Sign::Signless }
    }

    /// Whether this is the `tf_type` dialect's `resource`, or a tensor of those.
    pub fn is_resource(&self, ty: Type) -> bool {
        matches!(self[self.element_type(ty)], TypeData::Tf { name: "resource", .. })
    }

    /// Whether this is a reference to a TF1 variable, such as `f32ref`, or a tensor of those.
    pub fn is_reference(&self, ty: Type) -> bool {
        matches!(self[self.element_type(ty)], TypeData::Tf { name, .. } if name.ends_with("ref"))
    }

    /// The tensor types inside a resource or variant, or a tensor of those.
    pub fn subtypes(&self, ty: Type) -> &[Type] {
        if let TypeData::Tf { subtypes, .. } = &self[self.element_type(ty)] { subtypes } else { &[] }
    }

    /// `None` unless the shape is known and the count fits.
    pub fn element_count(&self, ty: Type) -> Option<u64> {
        self.dims(ty)?
            .iter()
            .try_fold(1i64, |count, &dim| count.checked_mul(dim).filter(|_| dim >= 0))
            .map(|count| count as u64)
    }

    /// The bytes that a number of this type takes in a `dense` attribute.
    pub fn element_size(&self, element: Type) -> Option<usize> {
        match self[element] {
            TypeData::Float(format) => Some(format.bits().div_ceil(8) as usize),
            TypeData::Int { bits: bits @ 1..=64, .. } => Some(bits.div_ceil(8) as usize),
            TypeData::Complex(part) if matches!(self[part], TypeData::Float(_)) => Some(2 * self.element_size(part)?),
            _ => None,
        }
    }
}

impl Index<Type> for Ir {
    type Output = TypeData;

    fn index(&self, ty: Type) -> &TypeData {
        &self.types[ty.index()]
    }
}
