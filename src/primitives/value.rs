//! A tensor as an op's meaning sees it, and the choice between computing and recording.

use std::rc::Rc;

use bytes::Bytes;

use super::array::{Array, count};
use super::open_batch::{self, is_open};
use super::{Binary, Outcome, Primitive, Recorder, Type, compute};
use crate::base::limits;
use crate::proto::{DataType, Number};
use crate::tensor::Tensor;

/// A failure is a value too, and so is all that is made of it. An op's meaning then reads as a formula, and is
/// checked once at its end.
#[derive(Clone)]
pub enum Value {
    Known(Array),
    Traced(Rc<Traced>),
    /// The real and the imaginary part. No back end needs to know complex numbers.
    Complex(Rc<[Value; 2]>),
    Failed(Rc<str>),
}

/// A result that a recorder has written down.
pub struct Traced {
    recorder: Rc<dyn Recorder>,
    pub id: usize,
    ty: Type,
    /// Its elements, if they are sizes and some are those of an open batch.
    sizes: Option<Array>,
}

/// Returns early with a failed value, unless a condition holds.
macro_rules! require {
    ($holds:expr, $($cause:tt)*) => {
        if !$holds {
            return Value::failed(format!($($cause)*));
        }
    };
}

pub(super) use require;

impl From<Outcome<Array>> for Value {
    fn from(outcome: Outcome<Array>) -> Self {
        outcome.map_or_else(Self::failed, Self::Known)
    }
}

impl Value {
    pub fn failed(cause: impl Into<Rc<str>>) -> Self {
        Self::Failed(cause.into())
    }

    pub fn traced(recorder: &Rc<dyn Recorder>, id: usize, ty: Type) -> Self {
        Self::Traced(Rc::new(Traced { recorder: recorder.clone(), id, ty, sizes: None }))
    }

    pub fn complex(real: Self, imaginary: Self) -> Self {
        match Self::aligned([real, imaginary]) {
            [failed @ Self::Failed(_), _] | [_, failed @ Self::Failed(_)] => failed,
            parts
                if parts[0].dtype() == parts[1].dtype()
                    && matches!(parts[0].dtype(), DataType::DtFloat | DataType::DtDouble) =>
            {
                Self::Complex(Rc::new(parts))
            }
            _ => Self::failed("the parts of a complex number must be of float32 or of float64"),
        }
    }

    pub fn of_tensor(tensor: &Tensor) -> Self {
        let part = match tensor.dtype() {
            DataType::DtComplex64 => DataType::DtFloat,
            DataType::DtComplex128 => DataType::DtDouble,
            _ => return Array::of_tensor(tensor).into(),
        };
        let pairs =
            tensor.to_bytes().and_then(|bytes| Tensor::from_bytes(part, [tensor.shape(), &[2]].concat(), bytes));
        let pairs = pairs.map_or_else(|error| Self::failed(error.message()), |pairs| Self::of_tensor(&pairs));
        Self::complex(pairs.at(tensor.shape().len(), 0), pairs.at(tensor.shape().len(), 1))
    }

    pub fn to_tensor(&self) -> Outcome<Tensor> {
        let Self::Complex(parts) = self else { return self.array()?.to_tensor() };
        let pairs = Self::stack(&**parts, self.rank()).to_tensor()?;
        pairs
            .to_bytes()
            .and_then(|bytes| Tensor::from_bytes(self.dtype(), self.dims(), bytes))
            .map_err(|error| error.message().to_owned())
    }

    pub fn ints(dtype: DataType, dims: &[i64], elements: Vec<i64>) -> Self {
        require!(count(dims) == elements.len() as i64, "{} elements do not fill the shape {dims:?}", elements.len());
        Self::Known(Array::new(DataType::DtInt64, dims, elements)).cast(dtype)
    }

    pub fn floats(dtype: DataType, dims: &[i64], elements: Vec<f64>) -> Self {
        require!(count(dims) == elements.len() as i64, "{} elements do not fill the shape {dims:?}", elements.len());
        Self::Known(Array::new(DataType::DtDouble, dims, elements)).cast(dtype)
    }

    pub fn strings(dims: &[i64], elements: Vec<Bytes>) -> Self {
        require!(count(dims) == elements.len() as i64, "{} elements do not fill the shape {dims:?}", elements.len());
        Self::Known(Array::new(DataType::DtString, dims, elements))
    }

    pub fn vector(dtype: DataType, elements: impl IntoIterator<Item = i64>) -> Self {
        let elements = Vec::from_iter(elements);
        Self::ints(dtype, &[elements.len() as i64], elements)
    }

    pub fn int(dtype: DataType, number: i64) -> Self {
        Self::ints(dtype, &[], vec![number])
    }

    pub fn number(dtype: DataType, number: f64) -> Self {
        Self::floats(dtype, &[], vec![number])
    }

    /// Zeros, or empty strings.
    pub fn zeros(dtype: DataType, dims: &[i64]) -> Self {
        let zero =
            if dtype == DataType::DtString { Self::strings(&[], vec![Bytes::new()]) } else { Self::int(dtype, 0) };
        zero.broadcast_to(dims)
    }

    /// A scalar of this value's dtype.
    pub fn like(&self, number: f64) -> Self {
        Self::number(self.dtype(), number)
    }

    /// The numbers from 0 up to `length`. An open length is recorded where this value is.
    pub fn iota(&self, dtype: DataType, length: i64) -> Self {
        let ty = Type { dtype, dims: vec![length] };
        match self.recorder().filter(|_| is_open(length)) {
            Some(recorder) => Self::record(recorder, &Primitive::Iota, &[], ty),
            None => Self::apply(&Primitive::Iota, Vec::new(), ty),
        }
    }

    /// Each element's index along `axis`, in a shape that broadcasts to this value's.
    pub fn positions(&self, dtype: DataType, axis: usize) -> Self {
        self.iota(dtype, self.size(axis)).along(axis, self.rank())
    }

    /// The size of a dimension as a scalar, which is right for an open batch too.
    pub fn size_as(&self, dtype: DataType, axis: usize) -> Self {
        match self {
            Self::Complex(parts) => parts[0].size_as(dtype, axis),
            Self::Traced(traced) if is_open(self.size(axis)) => {
                let ty = Type { dtype: DataType::DtInt32, dims: Vec::new() };
                let size = Self::record(&traced.recorder, &Primitive::Size(axis), std::slice::from_ref(self), ty);
                size.with_sizes(Array::new(DataType::DtInt64, [], vec![self.size(axis)])).cast(dtype)
            }
            _ if is_open(self.size(axis)) => Self::failed(open_batch::NEEDS_FIXED),
            _ => Self::int(dtype, self.size(axis)),
        }
    }

    /// The number of elements along these axes, as a scalar.
    pub fn count_as(&self, dtype: DataType, axes: impl IntoIterator<Item = usize>) -> Self {
        axes.into_iter()
            .fold(Self::int(DataType::DtInt64, 1), |count, axis| count * self.size_as(DataType::DtInt64, axis))
            .cast(dtype)
    }

    pub fn dtype(&self) -> DataType {
        match self {
            Self::Known(array) => array.dtype,
            Self::Traced(traced) => traced.ty.dtype,
            Self::Complex(parts) if parts[0].dtype() == DataType::DtDouble => DataType::DtComplex128,
            Self::Complex(_) => DataType::DtComplex64,
            Self::Failed(_) => DataType::DtFloat,
        }
    }

    pub fn dims(&self) -> &[i64] {
        match self {
            Self::Known(array) => &array.dims,
            Self::Traced(traced) => &traced.ty.dims,
            Self::Complex(parts) => parts[0].dims(),
            Self::Failed(_) => &[],
        }
    }

    pub fn ty(&self) -> Type {
        Type { dtype: self.dtype(), dims: self.dims().to_vec() }
    }

    pub fn rank(&self) -> usize {
        self.dims().len()
    }

    /// The last axis, or 0 for a scalar.
    pub fn last(&self) -> usize {
        self.rank().saturating_sub(1)
    }

    /// 1 for a dimension that it lacks.
    pub fn size(&self, axis: usize) -> i64 {
        self.dims().get(axis).copied().unwrap_or(1)
    }

    pub fn count(&self) -> i64 {
        count(self.dims())
    }

    pub fn is_float(&self) -> bool {
        matches!(self.dtype().number(), Some(Number::Float(_)))
    }

    pub fn is_int(&self) -> bool {
        matches!(self.dtype().number(), Some(Number::Int { .. }))
    }

    pub fn is_traced(&self) -> bool {
        self.recorder().is_some()
    }

    fn recorder(&self) -> Option<&Rc<dyn Recorder>> {
        match self {
            Self::Traced(traced) => Some(&traced.recorder),
            Self::Complex(parts) => parts.iter().find_map(Self::recorder),
            _ => None,
        }
    }

    /// Whether the two are one tensor, and not just equal.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => a.identity() == b.identity(),
            (Self::Traced(a), Self::Traced(b)) => a.id == b.id,
            (Self::Complex(a), Self::Complex(b)) => a[0].is_same_as(&b[0]) && a[1].is_same_as(&b[1]),
            _ => false,
        }
    }

    pub fn checked(self) -> Outcome<Self> {
        if let Self::Failed(cause) = self { Err(cause.to_string()) } else { Ok(self) }
    }

    /// The elements, for a kernel that is not written in primitives.
    pub fn array(&self) -> Outcome<&Array> {
        match self {
            Self::Known(array) => Ok(array),
            Self::Traced(_) => Err("it needs values that are known only when the model runs".to_owned()),
            Self::Complex(_) => Err("it cannot take complex numbers".to_owned()),
            Self::Failed(cause) => Err(cause.to_string()),
        }
    }

    /// The elements, where those of an open batch count as its size.
    pub fn as_sizes(&self) -> Outcome<&Array> {
        if let Self::Traced(traced) = self
            && let Some(sizes) = &traced.sizes
        {
            Ok(sizes)
        } else {
            self.array()
        }
    }

    /// Fails unless all of `holds` is true. A recorded program has no way to fail, so there nothing is checked.
    pub fn provided(self, holds: impl FnOnce() -> Self, cause: &str) -> Self {
        match holds() {
            Self::Known(verdicts) if verdicts.without_repeats().elements::<i64>().is_ok_and(|all| all.contains(&0)) => {
                Self::failed(cause)
            }
            _ => self,
        }
    }

    /// The first of `values` that has failed.
    pub(super) fn failure_among<'a>(values: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        values.into_iter().find(|value| matches!(value, Self::Failed(_))).cloned()
    }

    /// The operands fit the primitive, and none is complex.
    pub(super) fn apply(primitive: &Primitive, operands: Vec<Self>, ty: Type) -> Self {
        if let Some(failed) = Self::failure_among(&operands) {
            return failed;
        }
        require!(
            ty.dims.len() <= limits::RANK && ty.dims.iter().all(|&size| size >= 0),
            "no tensor has the shape {:?}",
            ty.dims
        );
        require!(!operands.iter().any(|operand| matches!(operand, Self::Complex(_))), "it cannot take complex numbers");
        let Some(recorder) = operands.iter().find_map(Self::recorder) else {
            require!(ignores_batch(primitive, &operands, &ty), "{}", open_batch::NEEDS_FIXED);
            let arrays = operands
                .into_iter()
                .filter_map(|operand| if let Self::Known(array) = operand { Some(array) } else { None });
            return compute::apply(primitive, arrays.collect(), &ty).into();
        };
        if count(&ty.dims) == 0 && !ty.dims.iter().any(|&size| is_open(size)) {
            return Self::zeros(ty.dtype, &ty.dims);
        }
        match sizes_after(primitive, &operands, &ty) {
            Some(sizes) if sizes.elements::<i64>().is_ok_and(|all| !all.iter().any(|&size| is_open(size))) => {
                Self::Known(sizes).cast(ty.dtype)
            }
            Some(sizes) => Self::record(recorder, primitive, &operands, ty).with_sizes(sizes),
            None => Self::record(recorder, primitive, &operands, ty),
        }
    }

    pub fn record(recorder: &Rc<dyn Recorder>, primitive: &Primitive, operands: &[Self], ty: Type) -> Self {
        recorder.record(primitive, operands, &ty).map_or_else(Self::failed, |id| Self::traced(recorder, id, ty))
    }

    fn with_sizes(self, sizes: Array) -> Self {
        let Self::Traced(traced) = &self else { return self };
        Self::Traced(Rc::new(Traced {
            recorder: traced.recorder.clone(),
            id: traced.id,
            ty: traced.ty.clone(),
            sizes: Some(sizes),
        }))
    }

    /// Applies `change` to a real value, or to each part of a complex one.
    pub fn by_parts(self, change: impl Fn(Self) -> Self) -> Self {
        match self {
            Self::Complex(parts) => Self::complex(change(parts[0].clone()), change(parts[1].clone())),
            real => change(real),
        }
    }

    /// The real and the imaginary part, which is zero for a real value.
    pub fn parts(&self) -> [Self; 2] {
        if let Self::Complex(parts) = self {
            (**parts).clone()
        } else {
            [self.clone(), Self::zeros(self.dtype(), self.dims())]
        }
    }
}

/// A known value with an open size repeats itself along it. Whether the result does too, whatever that size is.
fn ignores_batch(primitive: &Primitive, operands: &[Value], ty: &Type) -> bool {
    use Primitive::*;
    match primitive {
        _ if !operands.iter().flat_map(Value::dims).chain(&ty.dims).any(|&size| is_open(size)) => true,
        Slice { axis, .. } => !is_open(operands[0].size(*axis)),
        _ => matches!(
            primitive,
            Broadcast | Reshape | Transpose(_) | Reverse(_) | Unary(_) | Binary(_) | Compare(_) | Select | Convert
        ),
    }
}

/// The elements of a result that is made of sizes by moving and multiplying them. Those keep a multiple of the batch one.
fn sizes_after(primitive: &Primitive, operands: &[Value], ty: &Type) -> Option<Array> {
    const MOST_SIZES: i64 = 256;
    let keeps_multiples = match primitive {
        Primitive::Broadcast
        | Primitive::Reshape
        | Primitive::Transpose(_)
        | Primitive::Slice { .. }
        | Primitive::Reverse(_)
        | Primitive::Concatenate(_)
        | Primitive::Convert
        | Primitive::Binary(Binary::Multiply)
        | Primitive::Reduce(Binary::Multiply, _) => true,
        Primitive::Gather => !operands[1].is_traced(),
        _ => false,
    };
    if !keeps_multiples || !matches!(ty.dtype, DataType::DtInt32 | DataType::DtInt64) || count(&ty.dims) > MOST_SIZES {
        return None;
    }
    let widened = |operand: &Value| {
        Some(Array { dtype: DataType::DtInt64, ..operand.as_sizes().ok().filter(|_| operand.is_int())?.clone() })
    };
    let arrays = operands.iter().map(widened).collect::<Option<_>>()?;
    let sizes = compute::apply(primitive, arrays, &Type { dtype: DataType::DtInt64, dims: ty.dims.clone() }).ok()?;
    let is_size = |&size: &i64| is_open(size) || size.unsigned_abs() < open_batch::LARGEST_FIXED as u64;
    let are_sizes = sizes.elements::<i64>().ok()?.iter().all(is_size);
    are_sizes.then_some(sizes)
}
