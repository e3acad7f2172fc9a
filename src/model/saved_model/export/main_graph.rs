//! A main graph into which the bodies of functions are copied.

use foldhash::HashMap;

use crate::graph::{Body, Function, Node, NodeId, Output, UniqueNames};
use crate::model::saved_model::is_handle;
use crate::ops::{Attr, OpKind};
use crate::proto::DataType;

pub struct MainGraph {
    pub body: Body,
    names: UniqueNames,
    /// The one node for each piece of shared state, by its op, container and name.
    handles: HashMap<[String; 3], NodeId>,
}

/// The copy of a function's body.
pub struct Spliced {
    pub results: Vec<Output>,
    /// What must run in every call.
    pub effects: Vec<NodeId>,
}

impl MainGraph {
    /// No node gets one of the `reserved` names.
    pub fn new<'a>(reserved: impl Iterator<Item = &'a str>) -> Self {
        Self { body: Body::default(), names: UniqueNames::new(reserved), handles: HashMap::default() }
    }

    /// Adds the node under a valid and free name that is like its own.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "_./-".contains(letter);
        let legal = node.name.replace(|letter| !is_legal(letter), "_");
        // TensorFlow keeps the names that start with an underscore for itself.
        let legal = legal.trim_start_matches(|letter: char| !letter.is_ascii_alphanumeric());
        node.name = self.names.claim(if legal.is_empty() { &node.op.name } else { legal });
        self.body.push(node)
    }

    pub fn add_placeholder(&mut self, name: &str, dtype: DataType, dims: Option<&[i64]>) -> Output {
        let attrs = [Attr::of_dtype("dtype", dtype), Attr::of_shape("shape", dims)];
        self.add(Node::builtin(name, "Placeholder", attrs, Vec::new())).output(0)
    }

    /// A tensor that a loader feeds with the path of a file.
    pub fn add_path(&mut self, name: &str) -> Output {
        self.add_placeholder(name, DataType::DtString, Some(&[]))
    }

    /// It is stored under the name that its node gets.
    pub fn add_variable(&mut self, name: &str, dtype: DataType, dims: Option<&[i64]>) -> Output {
        let attrs = [Attr::of_dtype("dtype", dtype), Attr::of_shape("shape", dims)];
        let id = self.add(Node::builtin(name, "VarHandleOp", attrs, Vec::new()));
        let node = &mut self.body[id];
        node.attrs = node.attrs.with([Attr::of_text("shared_name", &node.name)]);
        id.output(0)
    }

    /// The same tensor, once `controls` have run.
    pub fn add_identity(&mut self, name: &str, tensor: Output, controls: Vec<NodeId>) -> Output {
        let attrs = [Attr::of_dtype("T", self.body.dtype(tensor).base())];
        self.add(Node { controls, ..Node::builtin(name, "Identity", attrs, vec![tensor]) }).output(0)
    }

    pub fn add_no_op(&mut self, name: &str, controls: Vec<NodeId>) -> NodeId {
        self.add(Node { controls, ..Node::builtin(name, "NoOp", [], Vec::new()) })
    }

    /// Copies the function's nodes under `scope`. None starts before `after` has run.
    pub fn splice(&mut self, function: &Function, scope: &str, arguments: &[Output], after: Option<NodeId>) -> Spliced {
        let (source, first_new) = (&function.body, self.body.nodes.len());
        let mut passed = vec![None; source.nodes.len()];
        source.arguments.iter().zip(arguments).for_each(|(id, &tensor)| passed[id.index()] = Some(tensor));
        let copy = |(id, node): (NodeId, &Node)| {
            passed[id.index()].map_or_else(|| self.copy(node, scope), |tensor| tensor.node)
        };
        let copies = Vec::from_iter(source.iter().map(copy));
        let tensor = |old: &Output| passed[old.node.index()].unwrap_or(copies[old.node.index()].output(old.port));
        let is_supplied = |id: NodeId| passed[id.index()].is_some() || is_shared(&source[id]);
        let new_names: HashMap<&str, String> =
            source.iter().map(|(id, node)| (&*node.name, self.body[copies[id.index()]].name.clone())).collect();
        for (id, original) in
            source.iter().filter(|(id, _)| passed[id.index()].is_none() && copies[id.index()].index() >= first_new)
        {
            let node = &mut self.body[copies[id.index()]];
            node.inputs = original.inputs.iter().map(tensor).collect();
            node.controls = original.controls.iter().map(|control| copies[control.index()]).collect();
            node.controls.extend(after.filter(|_| !is_supplied(id) && original.predecessors().all(is_supplied)));
            node.map_colocations(|name| new_names.get(name).cloned());
        }
        let effects = source.control_results.iter().map(|&(_, id)| copies[id.index()]).collect();
        Spliced { results: source.results.iter().map(tensor).collect(), effects }
    }

    /// A copy whose edges are still the original's.
    fn copy(&mut self, original: &Node, scope: &str) -> NodeId {
        let mut node = Node { name: format!("{scope}/{}", original.name), ..original.clone() };
        let text = |key| original.attr(key).and_then(Attr::text).unwrap_or_default();
        if original.kind() == OpKind::Enter {
            node.attrs = node.attrs.with([Attr::of_text("frame_name", &format!("{scope}/{}", text("frame_name")))]);
        }
        if !is_shared(original) {
            return self.add(node);
        }
        let key = [&*original.op.name, text("container"), original.storage_name()].map(str::to_owned);
        match self.handles.get(&key) {
            Some(&known) if self.body[known].outputs == node.outputs => known,
            _ => {
                let id = self.add(node);
                *self.handles.entry(key).insert_entry(id).get()
            }
        }
    }
}

/// Whether other nodes may stand for the same state.
fn is_shared(node: &Node) -> bool {
    is_handle(node)
        && node.controls.is_empty()
        && node.attr("shared_name").and_then(Attr::text) == Some(node.storage_name())
}
