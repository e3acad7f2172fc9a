//! A whole SavedModel as a module of the `tf_saved_model` dialect, and back.
//!
//! On the way in, each thing that can be called becomes a function of the graph's library. On the way
//! back, each such function is copied into the main graph.

mod export;
mod import;

pub use self::import::{SavedModelMode, SavedModelOptions};
use crate::graph::Node;

/// The method of most signatures. A function has any other in the attribute [`METHOD_ATTR`].
const PREDICT: &str = "tensorflow/serving/predict";
const METHOD_ATTR: &str = "_method_name";

/// The last steps of the index paths of a sparse tensor's parts, in the order of `TensorInfo::tensor_names`.
const SPARSE_PARTS: [&str; 3] = ["indices", "values", "dense_shape"];

/// Whether the node stands for state that lives on between calls, such as a variable, a table or a queue.
fn is_handle(node: &Node) -> bool {
    node.inputs.is_empty() && node.op.attr_defs().iter().any(|def| def.name == "shared_name")
}
