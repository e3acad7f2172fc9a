//! A GraphDef with its names resolved to edges. Broken graphs have this form too; [`validate`]
//! says what is wrong with them.

mod body_id;
mod calls;
mod constant;
mod decode;
mod editor;
mod encode;
mod forward;
mod meaning;
mod names;
mod node;
pub mod order;
mod rearrange;
mod resolve;
#[cfg(test)]
pub mod testing;
pub mod traces;
mod unknown;
mod validate;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

pub use body_id::BodyId;
pub use calls::CallGraph;
pub use decode::decode;
pub use editor::{Editor, Use};
pub use encode::encode;
pub use encode::encoded_size;
pub use names::{UniqueNames, valid_name};
pub use node::{
    ByOp, IN_NAME, Memo, Node, NodeExtras, NodeId, Output, is_valid_name, outputs_of, split_port, stray_angle,
};
pub use validate::{Problem, ProblemKind, require_valid, validate};

use crate::ops::{Attr, Attrs};
use crate::proto::unknown::Original;
use crate::proto::{ArgDef, DataType, GradientDef, OpDef, RegisteredGradient, VersionDef};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub main: Body,
    pub functions: Vec<Function>,
    pub gradients: Vec<GradientDef>,
    pub registered_gradients: Vec<RegisteredGradient>,
    /// Whether `library` is written even if it is empty.
    pub has_library: bool,
    pub versions: Option<VersionDef>,
    /// GraphDef's deprecated `version` field.
    pub old_version: i32,
    /// An encoded GraphDebugInfo.
    pub debug_info: Bytes,
    /// `None` unless it was read with unknown protobuf fields.
    pub originals: Option<Arc<unknown::Originals>>,
}

/// The nodes of the main graph or of one function.
///
/// Every [`NodeId`] and [`Output`] in it is valid: an input that names nothing leads to a stand-in
/// node (see [`Node::is_missing`]).
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub nodes: Vec<Node>,
    /// Nodes with one output and no input. In a function each is an `_Arg` that has the
    /// argument's name and its `arg_attr`. The main graph has some once it is cut.
    pub arguments: Vec<NodeId>,
    pub results: Vec<Output>,
    /// Nodes that must run, each with the name that the signature has for it.
    pub control_results: Vec<(String, NodeId)>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Has an `input_arg` for each of the body's arguments and an `output_arg` for each result.
    pub signature: OpDef,
    pub attrs: Attrs,
    /// `resource_arg_unique_id`, sorted by argument.
    pub resource_ids: Vec<(u32, u32)>,
    /// Results that are written `node:output`, without an index.
    pub unindexed_results: Vec<u32>,
    /// Arguments that have an entry in `arg_attr` with nothing in it.
    pub empty_arg_attrs: Vec<u32>,
    /// The keys of the entries in `arg_attr` that belong to no argument. TensorFlow ignores them.
    pub stray_arg_attrs: Vec<u32>,
    /// The FunctionDef without its nodes, if that has unknown fields.
    pub original: Option<Arc<Original>>,
    pub body: Body,
}

impl Graph {
    /// Whether its GraphDef has nothing that a graph has.
    pub fn is_empty(&self) -> bool {
        self.main.nodes.is_empty() && self.functions.is_empty() && self.versions.is_none() && !self.has_library
    }

    pub fn producer(&self) -> i32 {
        self.versions.as_ref().map_or(0, |versions| versions.producer)
    }

    /// The main graph, then each function's body.
    pub fn bodies(&self) -> impl Iterator<Item = (Option<&Function>, &Body)> {
        std::iter::once((None, &self.main))
            .chain(self.functions.iter().map(|function| (Some(function), &function.body)))
    }

    pub fn body(&self, id: BodyId) -> &Body {
        self.function_of(id).map_or(&self.main, |function| &function.body)
    }

    pub fn body_mut(&mut self, id: BodyId) -> &mut Body {
        id.function().map_or(&mut self.main, |place| &mut self.functions[place].body)
    }

    /// The function that a body belongs to.
    pub fn function_of(&self, id: BodyId) -> Option<&Function> {
        id.function().map(|place| &self.functions[place])
    }

    pub fn function_of_mut(&mut self, id: BodyId) -> Option<&mut Function> {
        id.function().map(|place| &mut self.functions[place])
    }

    /// In the order of [`Self::bodies`].
    pub fn body_ids(&self) -> impl DoubleEndedIterator<Item = BodyId> + ExactSizeIterator + use<> {
        (0..self.functions.len() + 1).map(BodyId::from)
    }

    /// The body of each function, by its name. Of functions with one name, the first.
    pub fn function_bodies(&self) -> HashMap<&str, BodyId> {
        self.functions
            .iter()
            .enumerate()
            .rev()
            .map(|(place, function)| (function.name(), BodyId::of_function(place)))
            .collect()
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        std::iter::once(&mut self.main).chain(self.functions.iter_mut().map(|function| &mut function.body))
    }

    /// Where each function is in `functions`.
    pub fn function_indexes(&self) -> HashMap<&str, usize> {
        self.functions.iter().enumerate().rev().map(|(index, function)| (function.name(), index)).collect()
    }
}

impl Function {
    /// A function whose signature follows from `body`, with these names for its results.
    pub fn new(name: String, body: Body, result_names: impl IntoIterator<Item = String>) -> Self {
        let arg = |name, dtype: DataType| ArgDef { name, r#type: dtype.into(), ..ArgDef::default() };
        let signature = OpDef {
            name,
            input_arg: body.arguments.iter().map(|&id| arg(body[id].name.clone(), body[id].outputs[0])).collect(),
            output_arg: body
                .results
                .iter()
                .zip(result_names)
                .map(|(&r, name)| arg(name, body.dtype(r).base()))
                .collect(),
            control_output: body.control_results.iter().map(|(name, _)| name.clone()).collect(),
            ..OpDef::default()
        };
        Self { signature, body, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.signature.name
    }

    /// A node that calls the function.
    pub fn call(&self, name: &str, inputs: Vec<Output>) -> Node {
        let dtypes = |key, args: &[ArgDef]| Attr::of_dtypes(key, args.iter().map(|arg| arg.r#type().base()));
        let (taken, given) = (dtypes("Tin", &self.signature.input_arg), dtypes("Tout", &self.signature.output_arg));
        Node::builtin(name, "StatefulPartitionedCall", [taken, given, Attr::of_function("f", self.name())], inputs)
    }

    pub fn node_count(&self) -> usize {
        self.body.nodes.len()
    }
}

impl Body {
    pub fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId::new(self.nodes.len() - 1)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (0..self.nodes.len()).map(NodeId::new)
    }

    /// Every node with its id, stand-ins and arguments included.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.ids().zip(&self.nodes)
    }

    /// The nodes that the file has, by name.
    pub fn by_name(&self) -> HashMap<&str, NodeId> {
        let mut by_name = HashMap::with_capacity_and_hasher(self.nodes.len(), Default::default());
        by_name.extend(self.iter().rev().filter(|(_, node)| !node.is_missing()).map(|(id, node)| (&*node.name, id)));
        by_name
    }

    pub fn dtype(&self, output: Output) -> DataType {
        self[output.node].outputs[output.port as usize]
    }

    /// `node` for the first output, else `node:port`.
    pub fn tensor_name(&self, output: Output) -> String {
        match output.port {
            0 => self[output.node].name.clone(),
            port => format!("{}:{port}", self[output.node].name),
        }
    }

    /// For each node, whether it is one of the arguments.
    pub fn argument_mask(&self) -> Vec<bool> {
        let mut mask = vec![false; self.nodes.len()];
        for id in &self.arguments {
            mask[id.index()] = true;
        }
        mask
    }
}

impl Index<NodeId> for Body {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Body {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}
