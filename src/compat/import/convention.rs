//! What TensorFlow's operations and locations show of a node.

use crate::base::error::Result;
use crate::graph::Node;
use crate::ir::Ir;
use crate::ops::Attr;
use crate::shapes;
use crate::tensor::ValueShape;
use crate::translate::import::{Convention, Sketch};
use crate::translate::notes::NoteWriter;

pub struct TensorFlow;

impl Convention for TensorFlow {
    fn baseline(&self, node: &Node, producer: i32) -> Result<Vec<ValueShape>> {
        shapes::declared(node, producer)
    }

    /// Whatever the dialect could derive goes, whether or not the types agree with it.
    fn underived_attrs(&self, _: &mut Ir, &Sketch { node, .. }: &Sketch, _: &mut NoteWriter) -> Result<Vec<Attr>> {
        let is_derived = |attr: &Attr| match attr.key() {
            "_output_shapes" => attr.list().is_some(),
            key => node.op.dialect.as_ref().is_some_and(|dialect| dialect.source(key).is_some()),
        };
        Ok(node.attrs.iter().filter(|attr| !is_derived(attr)).cloned().collect())
    }

    fn earlier_names<'a>(&self, node: &'a Node) -> Vec<(&'a str, &'a str)> {
        let Some(extras) = node.extras.as_ref().filter(|_| node.op.name != "NextIteration") else { return Vec::new() };
        let functions = extras.debug_info.original_func_names.iter().map(String::as_str).chain(std::iter::repeat(""));
        extras.debug_info.original_node_names.iter().map(String::as_str).zip(functions).collect()
    }
}
