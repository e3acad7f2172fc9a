//! What TensorFlow lets pass in a function, and refuses to load in the main graph.

use crate::base::error::quoted;
use crate::graph::{Function, Node};
use crate::ops::device::Device;
use crate::ops::{Attr, Attrs};
use crate::proto::ListValue;

/// Fails, with the reason, if a node could not stand in the main graph of this version.
pub fn check(function: &Function, producer: i32) -> Result<(), String> {
    for node in &function.body.nodes {
        let removal = node.op.def.as_ref().and_then(|def| def.deprecation.as_ref());
        if removal.is_some_and(|removal| producer >= removal.version) {
            return Err(format!("op {} was removed, and runs only in a function", quoted(&node.op.name)));
        } else if !Device::is_valid(node.device()) {
            return Err(format!("node {} has no valid device name", quoted(&node.name)));
        }
    }
    Ok(())
}

/// The node's attributes without a malformed `_output_shapes` or `_class`, which a function runs without.
pub fn without_bad_hints(node: &Node) -> Attrs {
    let has_shapes = |list: &ListValue| {
        list.shape.len() >= node.outputs.len() && list.shape.iter().all(|shape| shape.flaw().is_none())
    };
    let has_only_strings = |list: &ListValue| *list == ListValue { s: list.s.clone(), ..ListValue::default() };
    node.attrs.filtered(|attr: &Attr| match attr.key() {
        "_output_shapes" => attr.list().is_none_or(has_shapes),
        "_class" => attr.list().is_some_and(has_only_strings),
        _ => true,
    })
}
