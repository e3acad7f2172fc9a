//! The values of a TensorProto, whichever of its fields holds them.

use bytes::Bytes;

use super::{Stored, Tensor, element_count};
use crate::base::content::Content;
use crate::base::error::{Error, Result, bail};
use crate::base::float::FloatFormat;
use crate::base::limits;
use crate::proto::wire::Reader;
use crate::proto::{DataType, Number, TensorProto};

/// A TensorProto whose dtype, shape and content agree. Making one reads no values.
#[derive(Clone, Debug)]
pub struct EncodedTensor<'a> {
    pub dtype: DataType,
    pub dims: Vec<i64>,
    /// The number of elements.
    pub count: u64,
    pub proto: &'a TensorProto,
    content: Content,
}

/// Numbers are little-endian, and those narrower than a byte take one each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Values {
    /// The one element that fills the tensor, which is not empty.
    Splat(Bytes),
    /// Every element. Not all are equal, or there are none.
    Dense(Content),
    /// Every string, or the one that fills the tensor.
    Strings(Vec<Bytes>),
    /// Resources and variants.
    Opaque,
}

impl<'a> EncodedTensor<'a> {
    pub fn new(proto: &'a TensorProto) -> Result<Self> {
        Self::with_content(proto, Content::raw(proto.tensor_content.clone()))
    }

    /// `content` stands in for the `tensor_content`.
    pub fn with_content(proto: &'a TensorProto, content: Content) -> Result<Self> {
        let dtype = DataType::from_number(proto.dtype);
        if dtype == DataType::DtInvalid || dtype.is_ref() {
            bail!("the tensor has no valid dtype (it is number {})", proto.dtype);
        }
        let dims = proto.tensor_shape.as_ref().map_or(Some(Vec::new()), |shape| shape.dims());
        let Some(dims) = dims else { bail!("the tensor's shape is not fully known") };
        let tensor = Self { dtype, count: element_count(&dims)?, dims, proto, content };
        if let Some(size) = dtype.size().map(|size| u128::from(tensor.count) * size as u128)
            && !tensor.content.is_empty()
            && size != tensor.content.len() as u128
        {
            bail!(
                "tensor_content has {} bytes, but {} {:?} needs {size}",
                tensor.content.len(),
                dtype.name(),
                tensor.dims
            );
        }
        Ok(tensor)
    }

    /// The whole message, with its `tensor_content`.
    pub fn to_proto(&self) -> TensorProto {
        TensorProto { tensor_content: self.content.to_bytes(), ..self.proto.clone() }
    }

    /// The size in memory, without the overhead of strings.
    pub fn byte_size(&self) -> u64 {
        let stored = || self.proto.string_val.iter().map(Bytes::len).sum::<usize>() + self.content.len();
        self.dtype.size().map_or_else(|| stored() as u64, |size| self.count.saturating_mul(size as u64))
    }

    /// The bits of the numbers in the dtype's own field: two for each complex element.
    fn listed(&self) -> Box<dyn ExactSizeIterator<Item = u64> + 'a> {
        fn bits<T: Copy>(values: &[T], convert: fn(T) -> u64) -> Box<dyn ExactSizeIterator<Item = u64> + '_> {
            Box::new(values.iter().copied().map(convert))
        }
        let (proto, single) = (self.proto, |value: f32| u64::from(value.to_bits()));
        match self.dtype.number() {
            Some(Number::Bool) => bits(&proto.bool_val, u64::from),
            Some(Number::Int { bits: 64, is_signed: true }) => bits(&proto.int64_val, |value| value as u64),
            Some(Number::Int { bits: 64, .. }) => bits(&proto.uint64_val, |value| value),
            Some(Number::Int { bits: 32, is_signed: false }) => bits(&proto.uint32_val, u64::from),
            Some(Number::Int { .. }) => bits(&proto.int_val, |value| value as u64),
            Some(Number::Float(FloatFormat::F32)) => bits(&proto.float_val, single),
            Some(Number::Float(FloatFormat::F64)) => bits(&proto.double_val, f64::to_bits),
            Some(Number::Float(FloatFormat::F16 | FloatFormat::BF16)) => bits(&proto.half_val, |value| value as u64),
            Some(Number::Float(_)) => bits(&proto.float8_val, u64::from),
            Some(Number::Complex(FloatFormat::F32)) => bits(&proto.scomplex_val, single),
            Some(Number::Complex(_)) => bits(&proto.dcomplex_val, f64::to_bits),
            None => Box::new(std::iter::empty()),
        }
    }

    fn parts(&self) -> usize {
        if matches!(self.dtype.number(), Some(Number::Complex(_))) { 2 } else { 1 }
    }

    /// How many elements the dtype's own field lists.
    pub fn listed_count(&self) -> u64 {
        (if self.dtype == DataType::DtString {
            self.proto.string_val.len()
        } else {
            self.listed().len() / self.parts()
        }) as u64
    }

    /// The bytes that [`Self::values`] fills by repeating the last of several listed values.
    pub fn expansion(&self) -> u64 {
        let listed = self.listed_count();
        let repeats = if listed > 1 && self.content.is_empty() { self.count.saturating_sub(listed) } else { 0 };
        repeats.saturating_mul(self.dtype.size().unwrap_or(size_of::<Bytes>()) as u64)
    }

    /// What the proto holds that TensorFlow silently ignores or wraps.
    pub fn oddity(&self) -> Option<String> {
        let TensorProto {
            half_val, float_val, double_val, int_val, int64_val, bool_val, uint32_val, uint64_val, ..
        } = self.proto;
        let numbers =
            [half_val.len(), float_val.len(), double_val.len(), int_val.len(), int64_val.len(), bool_val.len()];
        let all: usize = numbers.into_iter().chain([uint32_val.len(), uint64_val.len()]).sum();
        if !self.content.is_empty() {
            return None;
        } else if self.listed_count() > self.count {
            return Some(format!(
                "it lists {} values for {} elements; the rest are dropped",
                self.listed_count(),
                self.count
            ));
        } else if all > self.listed().len() {
            return Some(format!("it has values in a field that {} does not use; they are dropped", self.dtype.name()));
        }
        let Some(Number::Int { bits: bits @ ..32, is_signed }) = self.dtype.number() else { return None };
        let range = if is_signed { -1 << (bits - 1)..1 << (bits - 1) } else { 0..1 << bits };
        let outside = int_val.iter().find(|value| !range.contains(*value))?;
        Some(format!("{outside} does not fit {} and wraps around", self.dtype.name()))
    }

    /// Reads the values as TensorFlow does: too few repeat the last, none are zeros, extras are ignored.
    pub fn values(&self) -> Result<Values> {
        if self.expansion() > limits::TENSOR_EXPANSION {
            bail!(
                "repeating the last value would fill {} bytes, and the limit is {}",
                self.expansion(),
                limits::TENSOR_EXPANSION
            );
        }
        let Some(size) = self.dtype.size() else {
            return if self.dtype == DataType::DtString { self.strings() } else { Ok(Values::Opaque) };
        };
        let mut content = self.content.clone();
        if content.is_empty() && self.count > 0 {
            let listed = self.listed_count().min(self.count) as usize;
            let mask = match self.dtype.number() {
                Some(Number::Int { bits: bits @ ..8, .. }) => (1 << bits) - 1,
                _ => u64::MAX,
            };
            let mut bytes = Vec::with_capacity(listed * size);
            for bits in self.listed().take(listed * self.parts()) {
                bytes.extend_from_slice(&(bits & mask).to_le_bytes()[..size / self.parts()]);
            }
            bytes.resize(bytes.len().max(size), 0);
            if bytes[size..] == bytes[..bytes.len() - size] {
                return Ok(Values::Splat(Bytes::copy_from_slice(&bytes[..size])));
            }
            let last = bytes.len() - size;
            bytes.reserve_exact(self.expansion() as usize);
            while bytes.len() < self.count as usize * size {
                bytes.extend_from_within(last..bytes.len().min(last + self.count as usize * size - bytes.len()));
            }
            content = Content::raw(bytes);
        }
        Ok(content.splat(size).map_or(Values::Dense(content), Values::Splat))
    }

    /// The tensor that it holds. The `tensor_content` of numbers is shared, and not read.
    pub fn decode(&self) -> Result<Tensor> {
        let stored = if self.dtype.size().is_some() && !self.content.is_empty() {
            Stored::Numbers(self.content.to_bytes())
        } else {
            match self.values()? {
                Values::Splat(one) => Stored::Numbers(one),
                Values::Dense(all) => Stored::Numbers(all.to_bytes()),
                Values::Strings(strings) => Stored::Strings(strings.into()),
                Values::Opaque => bail!("a {} tensor holds no numbers or strings", self.dtype.name()),
            }
        };
        Ok(Tensor { dtype: self.dtype, shape: self.dims.clone(), count: self.count, stored })
    }

    fn strings(&self) -> Result<Values> {
        let mut strings: Vec<Bytes> = self.proto.string_val.iter().take(self.count as usize).cloned().collect();
        if !self.content.is_empty() {
            // All the lengths come first, then all the bytes.
            let content = self.content.to_bytes();
            let mut reader = Reader::new(&content);
            let lengths: Result<Vec<u64>> = (0..self.count).map(|_| reader.varint()).collect();
            let read: Result<_> =
                lengths.and_then(|all| all.into_iter().map(|len| Ok(content.slice_ref(reader.take(len)?))).collect());
            strings = read.map_err(|error: Error| error.context("the strings in tensor_content"))?;
        }
        let last = strings.last().cloned().unwrap_or_default();
        let len = if strings.iter().all(|string| *string == last) { self.count.min(1) } else { self.count };
        strings.resize(len as usize, last);
        Ok(Values::Strings(strings))
    }
}

impl Tensor {
    pub(crate) fn from_proto(proto: &TensorProto) -> Result<Self> {
        EncodedTensor::new(proto)?.decode()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{schema, text};

    fn values(text: &str) -> Result<Values> {
        EncodedTensor::new(&text::parse_embedded(&schema::TENSOR_PROTO, text.as_bytes())?)?.values()
    }

    #[test]
    fn short_lists_repeat_their_last_value() {
        let dense = values("dtype: DT_INT16 tensor_shape { dim { size: 5 } } int_val: [1, -2]").unwrap();
        assert_eq!(dense, Values::Dense(Content::raw(vec![1, 0, 254, 255, 254, 255, 254, 255, 254, 255])));
        let zeros = values("dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } }").unwrap();
        assert_eq!(zeros, Values::Splat(vec![0; 4].into()));
    }

    #[test]
    fn strings_may_be_packed_into_the_content() {
        let strings = values(r#"dtype: DT_STRING tensor_shape { dim { size: 2 } } tensor_content: "\1\2abc""#).unwrap();
        assert_eq!(strings, Values::Strings(vec!["a".into(), "bc".into()]));
    }

    #[test]
    fn sizes_are_checked_before_anything_is_allocated() {
        let huge = values("dtype: DT_INT8 tensor_shape { dim { size: 1000000000000 } } int_val: [1, 2]");
        assert!(huge.unwrap_err().message().starts_with("repeating the last value"));
        let short = values(r#"dtype: DT_FLOAT tensor_shape { dim { size: 2 } } tensor_content: "abc""#);
        assert_eq!(short.unwrap_err().message(), "tensor_content has 3 bytes, but float32 [2] needs 8");
    }
}
