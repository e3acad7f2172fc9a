//! TensorFlow's protobuf messages and their three encodings. Knows nothing of graphs or MLIR.
//!
//! Wire bytes are the hub: text and JSON are turned into them on the way in, and printed from
//! them on the way out.

pub mod container;
mod dtype;
pub mod json;
pub mod schema;
pub mod sink;
pub mod text;
pub mod unknown;
pub mod wire;

// prost writes every message of the schemas, used or not, in its own style.
#[allow(dead_code, clippy::all)]
mod messages {
    include!(concat!(env!("OUT_DIR"), "/messages.rs"));
}

pub use dtype::Number;
pub use messages::tensorflow::attr_value::{ListValue, Value};
pub use messages::tensorflow::op_def::{ArgDef, AttrDef};
pub use messages::tensorflow::*;
pub use messages::xla;

use crate::base::limits;

/// The sizes of a shape's dimensions, -1 where one is unknown. `None` is an unknown rank.
pub type Dims = Option<Vec<i64>>;

impl TensorShapeProto {
    pub fn from_dims(dims: Option<&[i64]>) -> Self {
        let dim = dims.into_iter().flatten().map(|&size| tensor_shape_proto::Dim { size, name: String::new() });
        Self { dim: dim.collect(), unknown_rank: dims.is_none() }
    }

    pub fn dims(&self) -> Dims {
        (!self.unknown_rank).then(|| self.dim.iter().map(|dim| dim.size.max(-1)).collect())
    }

    /// What it has for which TensorFlow refuses it.
    pub fn flaw(&self) -> Option<String> {
        let sizes = || self.dim.iter().map(|dim| dim.size);
        if self.unknown_rank && !self.dim.is_empty() {
            Some("an unknown rank and dimensions".to_owned())
        } else if let Some(size) = sizes().find(|&size| size < -1) {
            Some(format!("a dimension of {size}"))
        } else if self.dim.len() > limits::RANK {
            Some(format!("more than {} dimensions", limits::RANK))
        } else {
            let count = sizes().take_while(|&size| size >= 0).try_fold(1, i64::checked_mul);
            count.is_none().then(|| "too many elements to count".to_owned())
        }
    }

    /// Whether [`Self::dims`] says all that this shape does.
    pub fn is_plain(&self) -> bool {
        let has_plain_dims = self.dim.iter().all(|dim| dim.size >= -1 && dim.name.is_empty());
        has_plain_dims && (!self.unknown_rank || self.dim.is_empty())
    }
}

impl TensorInfo {
    /// The dense tensors that make up an input or output of a signature.
    pub fn tensor_names(&self) -> Vec<&str> {
        match &self.encoding {
            Some(tensor_info::Encoding::Name(name)) => vec![name],
            Some(tensor_info::Encoding::CooSparse(sparse)) => {
                vec![&sparse.indices_tensor_name, &sparse.values_tensor_name, &sparse.dense_shape_tensor_name]
            }
            Some(tensor_info::Encoding::CompositeTensor(composite)) => {
                composite.components.iter().flat_map(Self::tensor_names).collect()
            }
            None => Vec::new(),
        }
    }
}
