//! Lists nodes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::attrs;
use super::view::{TensorType, View, name_pattern, outputs_of};
use crate::Model;
use crate::base::error::Result;
use crate::graph::NodeId;
use crate::graph::order::Adjacency;
use crate::shapes::{self, Shapes};

/// Which nodes [`nodes`] lists. The default is all of the main graph.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NodeFilter {
    /// Only nodes with one of these ops, unless it is empty.
    pub ops: Vec<String>,
    /// Only nodes in whose name this regular expression finds a match.
    pub name: Option<String>,
    /// Looks in this function in place of the main graph.
    pub function: Option<String>,
    /// Looks in the main graph and in every function, whatever `function` is.
    pub everywhere: bool,
}

/// One node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeInfo {
    /// Its name.
    pub name: String,
    /// Its op, or the function that it calls by name.
    pub op: String,
    /// The function that it is in.
    pub function: Option<String>,
    /// The device that the file gives it.
    pub device: Option<String>,
    /// The tensors that it reads, as `node` or `node:port`.
    pub inputs: Vec<String>,
    /// The nodes that must run before it.
    pub control_inputs: Vec<String>,
    /// The type of each output.
    pub outputs: Vec<TensorType>,
    /// The nodes that have it as a data or control input.
    pub consumers: Vec<String>,
    /// The attributes that the file gives it. A large tensor has its type and no values.
    pub attrs: BTreeMap<String, serde_json::Value>,
}

/// The nodes that pass the filter, in the order of the file.
///
/// Fails if the regular expression is not valid or the function does not exist.
pub fn nodes<'a>(model: &'a Model, filter: &NodeFilter) -> Result<impl Iterator<Item = NodeInfo> + use<'a>> {
    let pattern = filter.name.as_deref().map(name_pattern).transpose()?;
    let views = match filter.everywhere {
        true => View::all(&model.graph).collect(),
        false => vec![View::find(&model.graph, filter.function.as_deref())?],
    };
    let mut chosen = Vec::new();
    for (place, view) in views.iter().enumerate() {
        let with_op = view.nodes().filter(|(_, node)| filter.ops.is_empty() || filter.ops.contains(&node.op.name));
        let named = with_op.filter(|(_, node)| pattern.as_ref().is_none_or(|pattern| pattern.is_match(&node.name)));
        chosen.extend(named.map(|(id, _)| (place, id)));
    }
    let consumers: Vec<_> = views.iter().map(|view| Adjacency::consumers(view.body)).collect();
    let shapes = shapes::infer(&model.graph);
    Ok(chosen.into_iter().map(move |(place, id)| describe(views[place], id, &consumers[place], &shapes)))
}

fn describe(view: View, id: NodeId, consumers: &Adjacency, shapes: &Shapes) -> NodeInfo {
    let (body, node) = (view.body, &view.body[id]);
    NodeInfo {
        name: node.name.clone(),
        op: node.op.name.clone(),
        function: view.function_name(),
        device: node.device.as_deref().filter(|device| !device.is_empty()).map(str::to_owned),
        inputs: node.inputs.iter().map(|&input| body.tensor_name(input)).collect(),
        control_inputs: node.controls.iter().map(|&control| body[control].name.clone()).collect(),
        outputs: outputs_of(id, node).map(|output| view.tensor_type(shapes, output)).collect(),
        consumers: consumers.of(id).chunk_by(NodeId::eq).map(|edges| body[edges[0]].name.clone()).collect(),
        attrs: node.attrs.iter().map(|attr| (attr.key().to_owned(), attrs::of_node(node, attr))).collect(),
    }
}
