//! Shapes that may be partly unknown.

use crate::proto::{DataType, Dims};

/// What is known of a tensor besides its dtype.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ValueShape {
    pub dims: Dims,
    /// The tensors that a resource or variant holds.
    pub subtypes: Vec<(DataType, Dims)>,
}

impl From<Dims> for ValueShape {
    fn from(dims: Dims) -> Self {
        Self { dims, subtypes: Vec::new() }
    }
}
