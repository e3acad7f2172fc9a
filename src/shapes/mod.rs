//! The shapes of a graph's tensors.
//!
//! `rules` say what one op does to shapes, and `values` what it does to small tensors. `walk` takes
//! them through a body, loops included, and `calls` into functions.

mod calls;
mod dims;
mod engine;
mod fact;
mod report;
mod rules;
mod signature;
mod site;
mod slicing;
#[cfg(test)]
mod tests;
mod values;
mod walk;

use dims::Stop;
use engine::Engine;
use fact::Fact;
use site::Site;
use walk::Ports;

use crate::base::error::{Error, Result};
use crate::graph::{Graph, Node, Output, ValueShape};
use crate::ops::{OpKind, Origin};

/// What a node's op and attributes say of each output, whatever its inputs and `_output_shapes` are.
///
/// These are the types that TensorFlow's importer gives when it infers no shapes.
pub fn declared(node: &Node, producer: i32) -> Result<Vec<ValueShape>> {
    let mut outputs = vec![Fact::default(); node.outputs.len()];
    let site = &mut Site { node, producer, inputs: &[], outputs: &mut outputs };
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

/// The shape of every output in a graph.
#[derive(Debug)]
pub struct Shapes {
    distinct: Vec<ValueShape>,
    bodies: Vec<Ports>,
    pub conflicts: Vec<Conflict>,
}

/// A node whose shapes cannot agree. Its outputs count as unknown.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub function: Option<String>,
    pub node: String,
    /// Does not name the node. Has both shapes and, where the file has debug info, the Python line that made the node.
    pub message: String,
}

impl Shapes {
    /// `body` counts as [`Graph::bodies`] does: 0 is the main graph.
    pub fn of(&self, body: usize, output: Output) -> &ValueShape {
        &self.distinct[self.bodies[body].get(output).index()]
    }
}

/// Infers shapes through the whole graph, which may be broken.
///
/// The shapes inside a function follow from its signature alone, so they hold for every caller.
pub fn infer(graph: &Graph) -> Shapes {
    let mut engine = Engine::new(graph);
    let (mut bodies, mut clashes) = (Vec::new(), Vec::new());
    for body in 0..=graph.functions.len() {
        let walk = engine.walk_declared(body);
        bodies.push(walk.ports);
        clashes.extend(walk.clashes);
    }
    let conflicts = report::conflicts(graph, &engine.facts, clashes);
    Shapes { distinct: engine.facts.into_shapes(), bodies, conflicts }
}
