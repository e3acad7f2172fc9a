//! Tensors in attributes, and the nodes that hold them.

use super::Node;
use crate::base::error::Result;
use crate::ops::Attr;
use crate::proto::Value;
use crate::tensor::{EncodedTensor, Tensor};

impl<'a> EncodedTensor<'a> {
    /// `None` if the attribute is no tensor.
    pub fn of_attr(attr: &'a Attr) -> Option<Result<Self>> {
        attr.tensor().map(|(proto, content)| Self::with_content(proto, content))
    }
}

impl Node {
    /// A `Const` that shares the tensor's bytes.
    pub fn constant(name: impl Into<String>, value: &Tensor) -> Self {
        let attrs = [Attr::of_dtype("dtype", value.dtype()), Attr::of("value", Value::Tensor(value.to_proto().into()))];
        Self::builtin(name, "Const", attrs, Vec::new())
    }

    /// The value of a `Const`. `None` for another op, and for a value that is damaged or of another dtype.
    pub fn constant_value(&self) -> Option<Tensor> {
        let value = self.attrs.get("value").filter(|_| self.op.name == "Const")?;
        EncodedTensor::of_attr(value)?.ok()?.decode().ok().filter(|tensor| *self.outputs == [tensor.dtype()])
    }
}
