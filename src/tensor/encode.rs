//! A tensor as a TensorProto.

use super::{Stored, Tensor};
use crate::base::content::{little_endian, sign_extend};
use crate::base::float::FloatFormat;
use crate::proto::{DataType, Number, TensorProto, TensorShapeProto};

impl Tensor {
    /// As TensorFlow's Python writes it: one element in the dtype's own field, and more in
    /// `tensor_content`, which shares this tensor's bytes.
    pub(crate) fn to_proto(&self) -> TensorProto {
        let mut proto = empty_proto(self.dtype, &self.shape);
        // Writers disagree on how integers narrower than a byte lie in `tensor_content`.
        let is_narrow = matches!(self.dtype.number(), Some(Number::Int { bits: ..8, .. }));
        match &self.stored {
            Stored::Strings(strings) => proto.string_val = strings.to_vec(),
            Stored::Numbers(bytes) if is_narrow || self.stored_count() == 1 => list_values(&mut proto, bytes),
            Stored::Numbers(bytes) => proto.tensor_content = bytes.clone(),
        }
        proto
    }
}

/// A TensorProto that lists no value, which means zeros.
pub fn empty_proto(dtype: DataType, dims: &[i64]) -> TensorProto {
    TensorProto {
        dtype: dtype.into(),
        tensor_shape: Some(TensorShapeProto::from_dims(Some(dims))),
        ..TensorProto::default()
    }
}

/// Appends little-endian elements to the field that the proto's dtype uses.
pub fn list_values(proto: &mut TensorProto, elements: &[u8]) {
    let numbers = |size| elements.chunks(size).map(little_endian);
    let (singles, doubles) = (|| numbers(4).map(|bits| f32::from_bits(bits as u32)), || numbers(8).map(f64::from_bits));
    match DataType::from_number(proto.dtype).number() {
        Some(Number::Bool) => proto.bool_val.extend(numbers(1).map(|bits| bits != 0)),
        Some(Number::Int { bits: 64, is_signed: true }) => proto.int64_val.extend(numbers(8).map(|bits| bits as i64)),
        Some(Number::Int { bits: 64, .. }) => proto.uint64_val.extend(numbers(8)),
        Some(Number::Int { bits: 32, is_signed: false }) => proto.uint32_val.extend(numbers(4).map(|bits| bits as u32)),
        Some(Number::Int { bits: width, is_signed }) => {
            let value = |bits| if is_signed { sign_extend(bits, width) as i32 } else { bits as i32 };
            proto.int_val.extend(numbers(width.div_ceil(8) as usize).map(value));
        }
        Some(Number::Float(FloatFormat::F32)) => proto.float_val.extend(singles()),
        Some(Number::Float(FloatFormat::F64)) => proto.double_val.extend(doubles()),
        Some(Number::Float(FloatFormat::F16 | FloatFormat::BF16)) => {
            proto.half_val.extend(numbers(2).map(|bits| bits as i32))
        }
        Some(Number::Float(_)) => proto.float8_val = [&proto.float8_val, elements].concat().into(),
        Some(Number::Complex(FloatFormat::F32)) => proto.scomplex_val.extend(singles()),
        Some(Number::Complex(_)) => proto.dcomplex_val.extend(doubles()),
        None => {}
    }
}
