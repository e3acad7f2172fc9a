//! Tensors on their way to and from NumPy.

use graphdef::{Bytes, DataType, NewValue};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::boundary::{run, written};

/// A tensor with all its elements spelled out. An array that views them holds on to this object.
#[pyclass(frozen, module = "graphdef._native")]
pub struct Tensor {
    tensor: graphdef::Tensor,
    /// Empty for strings.
    numbers: Bytes,
}

impl Tensor {
    pub fn new(tensor: graphdef::Tensor) -> graphdef::Result<Self> {
        let numbers = if tensor.dtype() == DataType::DtString { Bytes::new() } else { tensor.to_bytes()? };
        Ok(Self { tensor, numbers })
    }
}

#[pymethods]
impl Tensor {
    fn dtype(&self) -> String {
        self.tensor.dtype().name()
    }

    fn shape(&self) -> &[i64] {
        self.tensor.shape()
    }

    /// Where the numbers are, little-endian and in row-major order, for as long as this object lives.
    fn address(&self) -> usize {
        self.numbers.as_ptr().expose_provenance()
    }

    fn strings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let strings = run(py, None, |_| self.tensor.to_strings())?;
        Ok(strings.iter().map(|string| PyBytes::new(py, string)).collect())
    }

    fn to_npy(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        run(py, None, |_| written(|out| self.tensor.write_npy(out)))
    }
}

/// What a constant, placeholder or variable is set to.
#[derive(FromPyObject)]
pub enum Value {
    Json(String),
    Npy(PyBackedBytes),
    Strings(Vec<i64>, Vec<PyBackedBytes>),
}

impl Value {
    pub fn into_new_value(self) -> graphdef::Result<NewValue> {
        match self {
            Self::Json(text) => Ok(NewValue::Text(text)),
            Self::Npy(file) => graphdef::Tensor::from_npy(Bytes::from_owner(file)).map(NewValue::Tensor),
            Self::Strings(shape, strings) => {
                graphdef::Tensor::from_strings(shape, strings.into_iter().map(Bytes::from_owner)).map(NewValue::Tensor)
            }
        }
    }
}
