//! Tensors.

use bytes::Bytes;

use super::types;
use crate::base::content::{Content, little_endian, sign_extend};
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::float::FloatFormat;
use crate::graph::{Tensor, Values};
use crate::ir::{Attr, AttrData, Blob, Elements, Module, Type};
use crate::proto::{DataType, Number, TensorProto, TensorShapeProto, schema, text};

const MANGLED: &str = "tftensor$";

pub fn to_mlir(module: &mut Module, tensor: &Tensor) -> Result<Attr> {
    let ty = types::tensor_type(module, tensor.dtype, &Some(tensor.dims.clone()).into())?;
    let is_plain =
        !tensor.dtype.is_quantized() && tensor.proto.tensor_shape.as_ref().is_none_or(TensorShapeProto::is_plain);
    let elements = match if is_plain { tensor.values()? } else { Values::Opaque } {
        Values::Splat(one) if fits(tensor.dtype, &one) => Elements::Splat(one),
        Values::Dense(all)
            if all.try_for_each_chunk(|chunk| fits(tensor.dtype, chunk).then_some(()).ok_or(())).is_ok() =>
        {
            Elements::Dense(Blob(all))
        }
        Values::Strings(strings) => Elements::Strings(strings.into()),
        _ => {
            let text = text::one_line(&schema::TENSOR_PROTO, &tensor.to_proto())?;
            Elements::Proto(Blob(Content::raw([MANGLED, &text].concat())))
        }
    };
    Ok(module.intern_attr(AttrData::Elements(elements, ty)))
}

/// Whether the bytes of elements narrower than a byte hold nothing but the elements' values.
fn fits(dtype: DataType, bytes: &[u8]) -> bool {
    let (bits, is_signed) = match dtype.number() {
        Some(Number::Bool) => (1, false),
        Some(Number::Int { bits, is_signed }) => (bits, is_signed),
        Some(Number::Float(format)) => (format.bits(), false),
        _ => return true,
    };
    bits >= 8
        || bytes.iter().all(|&byte| byte >> bits == 0 || (is_signed && sign_extend(byte.into(), bits) as u8 == byte))
}

/// The TensorProto and, apart from it, its `tensor_content`. A splat is never expanded, apart from
/// a small one of odd NaNs. `spare_bytes` is what sparse tensors may still fill.
pub fn from_mlir(
    module: &Module,
    elements: &Elements,
    ty: Type,
    spare_bytes: &mut u64,
) -> Result<(TensorProto, Content)> {
    if let Elements::Proto(mangled) = elements {
        let mangled = mangled.0.to_bytes();
        let Some(text) = mangled.strip_prefix(MANGLED.as_bytes()) else {
            bail!("tensor_proto must start with '{MANGLED}'")
        };
        let mut proto: TensorProto = text::parse_embedded(&schema::TENSOR_PROTO, text)?;
        let content = Content::raw(std::mem::take(&mut proto.tensor_content));
        return Ok((proto, content));
    }
    let (dtype, count) = (types::dtype(module, ty)?, module.element_count(ty).unwrap_or_default());
    let mut proto = empty_proto(dtype, module.dims(ty).unwrap_or_default());
    let size = module.element_size(module.element_type(ty));
    if size.is_none() && dtype != DataType::DtString {
        bail!("a tensor of {} must be written as #tf_type<tensor_proto : ...>", dtype.name());
    }
    let content = match elements {
        Elements::Splat(one) if has_odd_nan(dtype, one) && count <= 1 << 16 => Content::raw(one.repeat(count as usize)),
        Elements::Splat(one) => {
            list_values(&mut proto, if one.iter().any(|&byte| byte != 0) { one } else { &[] });
            Content::default()
        }
        // Writers disagree on how integers narrower than a byte lie in `tensor_content`; TensorFlow's Python lists them.
        Elements::Dense(all) if matches!(dtype.number(), Some(Number::Int { bits: ..8, .. })) => {
            list_values(&mut proto, &all.0.to_bytes());
            Content::default()
        }
        Elements::Dense(all) => all.0.clone(),
        Elements::Strings(strings) => {
            proto.string_val = strings.to_vec();
            Content::default()
        }
        Elements::Sparse(coordinates, values) => {
            let filled = count.saturating_mul(size.unwrap_or(size_of::<Bytes>()) as u64);
            *spare_bytes = spare_bytes.checked_sub(filled).ok_or_else(|| {
                Error::new(format!(
                    "sparse tensors would fill more than {} bytes",
                    crate::base::limits::TENSOR_EXPANSION
                ))
            })?;
            scatter(module, ty, coordinates, *values, &mut proto)
        }
        &Elements::Resource(key) => match module.resources.get(&key) {
            Some(blob) if size.and_then(|size| count.checked_mul(size as u64)) == Some(blob.len() as u64) => {
                blob.clone()
            }
            Some(blob) => {
                bail!("resource {} has {} bytes, which does not fit its type", quoted(&module[key]), blob.len())
            }
            None => {
                let hint = "elided weights cannot be exported; print the MLIR again without eliding".to_owned();
                return Err(Error::new(format!("the file has no resource {}", quoted(&module[key]))).with_hint(hint));
            }
        },
        Elements::Proto(_) => unreachable!("handled above"),
    };
    Ok((proto, content))
}

pub fn empty_proto(dtype: DataType, dims: &[i64]) -> TensorProto {
    TensorProto {
        dtype: dtype.into(),
        tensor_shape: Some(TensorShapeProto::from_dims(Some(dims))),
        ..TensorProto::default()
    }
}

/// Fills in a sparse tensor: numbers in the result, strings in `proto`.
fn scatter(module: &Module, ty: Type, coordinates: &[i64], values: Attr, proto: &mut TensorProto) -> Content {
    let AttrData::Elements(values, values_type) = &module[values] else { unreachable!("the parser makes it so") };
    let (dims, count) = (module.dims(ty).unwrap_or_default(), module.element_count(ty).unwrap_or_default() as usize);
    let places = (0..module.element_count(*values_type).unwrap_or_default() as usize).map(|index| {
        coordinates[index * dims.len()..].iter().zip(dims).fold(0, |place, (coordinate, dim)| place * dim + coordinate)
            as usize
    });
    let numbers = match values {
        Elements::Splat(one) => one.clone(),
        Elements::Dense(all) => all.0.to_bytes(),
        Elements::Strings(strings) => {
            proto.string_val = vec![Bytes::new(); count];
            places.zip(strings.iter().cycle()).for_each(|(place, string)| proto.string_val[place] = string.clone());
            return Content::default();
        }
        _ => unreachable!("the parser makes it so"),
    };
    let size = module.element_size(module.element_type(ty)).unwrap_or(1);
    let mut bytes = vec![0; count * size];
    places
        .zip(numbers.chunks(size).cycle())
        .for_each(|(place, number)| bytes[place * size..][..size].copy_from_slice(number));
    Content::raw(bytes)
}

/// Whether a float field would hold a NaN that protobuf text, with its one `nan`, cannot spell.
fn has_odd_nan(dtype: DataType, element: &[u8]) -> bool {
    let Some(Number::Float(format) | Number::Complex(format)) = dtype.number() else { return false };
    let is_odd = |bits| format.decode(bits).is_nan() && bits != format.encode(f64::NAN);
    format.bits() >= 32 && element.chunks(format.bits() as usize / 8).map(little_endian).any(is_odd)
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
