//! The shapes that a node has by itself.

use super::{rules, step};
use crate::base::error::{Error, Result};
use crate::eval::dims::Stop;
use crate::eval::fact::Fact;
use crate::eval::site::Site;
use crate::graph::Node;
use crate::ops::{OpKind, Origin};
use crate::tensor::ValueShape;

/// What a node's op and attributes say of each output, whatever its inputs and `_output_shapes` are.
///
/// These are the types that TensorFlow's importer gives when it infers no shapes.
pub fn declared(node: &Node, producer: i32) -> Result<Vec<ValueShape>> {
    let mut outputs = vec![Fact::default(); node.outputs.len()];
    let site = &mut Site { node: step::instance(node), producer, inputs: &[], outputs: &mut outputs };
    let outcome = match &*node.op.name {
        _ if node.op.origin != Origin::TensorFlow => Ok(()),
        "TensorListReserve" | "EmptyTensorList" => {
            site.attr_dtype("element_dtype").and_then(|dtype| site.set_handle(0, [(dtype, None)]))
        }
        _ if node.kind() == OpKind::While => rules::output_shapes(site),
        "IteratorGetNext" | "IteratorGetNextSync" | "MultiDeviceIteratorGetNextFromShard" => {
            rules::listed(site, "output_shapes")
        }
        _ if node.inputs.is_empty() && !node.outputs.is_empty() => {
            rules::find(&node.op).map_or(Ok(()), |rule| rule.apply(site))
        }
        _ => Ok(()),
    };
    match outcome {
        Err(Stop::Conflict(cause)) => Err(Error::new(cause)),
        _ => Ok(outputs.into_iter().map(|fact| fact.shape).collect()),
    }
}
