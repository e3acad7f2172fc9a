//! The editor that rewrites share.
//!
//! Opening and finishing one take a pass over the body. In between, a change costs what it touches.

mod edges;
mod finish;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell};
use std::ops::Deref;

use foldhash::{HashMap, HashSet};

use self::edges::Edges;
use crate::graph::BodyId;

pub use self::edges::Use;
use super::traces::{self, TraceChange};
use super::{Body, Graph, Node, NodeId, Output, order};
use crate::base::error::{Result, bail, quoted};
use crate::ops::{Attr, Attrs, OpKind};

/// Changes one body, and keeps its edges, results and names consistent. It reads as that body.
///
/// Ids stay as they are until [`Self::finish`], so a removed node keeps its place. Until then the
/// names in `_class` are those that the nodes had when they were added, or the editor was opened.
pub struct Editor<'a> {
    body: &'a mut Body,
    /// The body's index in its graph.
    index: BodyId,
    edges: Edges,
    /// The nodes that have not been removed. Many edits look up few names, and do without this.
    by_name: OnceCell<HashMap<String, NodeId>>,
    /// How many names have been looked up without it.
    searches: Cell<usize>,
    /// The last suffix that was tried after a name.
    suffixes: HashMap<String, usize>,
    is_removed: Vec<bool>,
    /// How many nodes there were at first.
    old_count: usize,
    /// The first name of each node that has been renamed.
    first_names: HashMap<NodeId, String>,
    /// The nodes that are copies, each with the key of its original's trace.
    copies: Vec<(NodeId, String)>,
}

impl Graph {
    /// Edits the main graph.
    pub fn edit_main<T>(&mut self, edit: impl FnOnce(&mut Editor, &Graph) -> Result<T>) -> Result<T> {
        self.edit_one(BodyId::MAIN, edit)
    }

    /// Like [`Self::edit`], for one body.
    pub fn edit_one<T>(&mut self, body: BodyId, edit: impl FnOnce(&mut Editor, &Graph) -> Result<T>) -> Result<T> {
        let (outcome, changes) = self.edit_body(body, edit);
        traces::apply(&mut self.debug_info, &changes);
        outcome
    }

    /// Edits these bodies in turn, and keeps their functions' signatures and the debug info
    /// consistent. In the graph that `edit` is given, the body that it edits is empty.
    pub fn edit(
        &mut self,
        bodies: impl IntoIterator<Item = BodyId>,
        mut edit: impl FnMut(&mut Editor, &Graph) -> Result<()>,
    ) -> Result<()> {
        let mut all_changes = Vec::new();
        let outcome = bodies.into_iter().try_for_each(|index| {
            let (outcome, changes) = self.edit_body(index, &mut edit);
            all_changes.extend(changes);
            outcome
        });
        traces::apply(&mut self.debug_info, &all_changes);
        outcome
    }

    fn edit_body<T>(&mut self, index: BodyId, edit: impl FnOnce(&mut Editor, &Graph) -> T) -> (T, Vec<TraceChange>) {
        let mut body = std::mem::take(self.body_mut(index));
        let old_keys: HashSet<String> = body.control_results.iter().map(|(key, _)| key.clone()).collect();
        let mut editor = Editor { index, ..Editor::new(&mut body) };
        let outcome = edit(&mut editor, self);
        let function = self.function_of(index).map(|function| function.name());
        let changes = if self.debug_info.is_empty() { Vec::new() } else { editor.trace_changes(function) };
        editor.finish();
        if let Some(function) = self.function_of_mut(index) {
            let signature = &mut function.signature;
            for (arg, &id) in signature.input_arg.iter_mut().zip(&body.arguments) {
                arg.name.clone_from(&body[id].name);
            }
            let keys: HashSet<&String> = body.control_results.iter().map(|(key, _)| key).collect();
            signature.control_output.retain(|key| keys.contains(key) || !old_keys.contains(key));
        }
        *self.body_mut(index) = body;
        (outcome, changes)
    }
}

impl Deref for Editor<'_> {
    type Target = Body;

    fn deref(&self) -> &Body {
        self.body
    }
}

/// Questions.
impl<'a> Editor<'a> {
    /// For a body that is in no graph. [`Graph::edit`] is for the others.
    pub fn new(body: &'a mut Body) -> Self {
        let edges = Edges::of(body);
        Self {
            index: BodyId::MAIN,
            edges,
            by_name: OnceCell::new(),
            searches: Cell::new(0),
            suffixes: HashMap::default(),
            is_removed: vec![false; body.nodes.len()],
            old_count: body.nodes.len(),
            first_names: HashMap::default(),
            copies: Vec::new(),
            body,
        }
    }

    /// The body's index in its graph, as [`Graph::bodies`] counts.
    pub fn body_id(&self) -> BodyId {
        self.index
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        /// Indexing the names costs about as much as searching them this often.
        const MOST_SEARCHES: usize = 16;
        let mut named = self.iter().filter(|&(id, node)| !node.is_missing() && !self.is_removed(id));
        if self.by_name.get().is_none() && self.searches.replace(self.searches.get() + 1) < MOST_SEARCHES {
            return named.find(|(_, node)| node.name == name).map(|(id, _)| id);
        }
        let index = || {
            let mut by_name = HashMap::with_capacity_and_hasher(self.nodes.len(), Default::default());
            by_name.extend(named.rev().map(|(id, node)| (node.name.clone(), id)));
            by_name
        };
        self.by_name.get_or_init(index).get(name).copied()
    }

    pub fn is_removed(&self, id: NodeId) -> bool {
        self.is_removed[id.index()]
    }

    /// Whether the node was added since the editor was opened.
    pub fn is_new(&self, id: NodeId) -> bool {
        id.index() >= self.old_count
    }

    /// The nodes that have not been removed, in [`order::topological`] order.
    pub fn order(&self) -> Vec<NodeId> {
        order::topological(self).into_iter().filter(|&id| !self.is_removed(id)).collect()
    }

    /// All that refers to a node, in no particular order.
    pub fn uses(&self, id: NodeId) -> &[Use] {
        self.edges.uses(id)
    }

    /// The tensor that a use reads. `None` if it only waits.
    pub fn read_by(&self, used: Use) -> Option<Output> {
        match used {
            Use::Input(user, position) => Some(self[user].inputs[position as usize]),
            Use::Result(position) => Some(self.results[position as usize]),
            Use::Control(_) | Use::ControlResult(_) | Use::Argument => None,
        }
    }
}

/// Nodes.
impl Editor<'_> {
    /// Adds a node, whose inputs must exist. A name that is taken gets a suffix such as `_1`.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        node.name = self.free_name(&node.name);
        let (inputs, controls) = (std::mem::take(&mut node.inputs), std::mem::take(&mut node.controls));
        let id = self.body.push(node);
        self.is_removed.push(false);
        self.register_name(id);
        self.edges.add_node();
        self.set_inputs(id, inputs);
        self.add_controls(id, controls);
        id
    }

    /// Gives a node the stack trace of node `original` of `function`.
    pub fn copy_trace(&mut self, id: NodeId, original: &str, function: &str) {
        self.copies.push((id, traces::key(original, Some(function))));
    }

    /// Changes what a node is, as [`Node::change_op`] does. It keeps its name, device, control
    /// inputs, colocation, recorded shapes and users, which must read only outputs that `new` has.
    pub fn replace(&mut self, id: NodeId, mut new: Node) {
        let (inputs, controls) = (std::mem::take(&mut new.inputs), std::mem::take(&mut new.controls));
        self.set_inputs(id, Vec::new());
        self.body[id].change_op(new, |key| matches!(key, "_class" | "_output_shapes"));
        self.set_inputs(id, inputs);
        self.add_controls(id, controls);
    }

    /// Replaces attributes, of which none may change the number or the types of the outputs.
    pub fn set_attrs(&mut self, id: NodeId, attrs: Attrs) {
        self.body[id].attrs = attrs;
    }

    /// Like [`Self::set_attrs`], for one.
    pub fn set_attr(&mut self, id: NodeId, attr: Attr) {
        self.set_attrs(id, self[id].attrs.with([attr]));
    }

    /// Changes parts of a node other than its name and its edges.
    pub fn annotate(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        change(&mut self.body[id]);
    }

    /// Renames the nodes all at once, so that two can swap their names. Fails, and changes nothing, if a name is taken.
    pub fn rename(&mut self, new_names: &[(NodeId, &str)]) -> Result<()> {
        let (moving, mut given) = (HashSet::from_iter(new_names.iter().map(|&(id, _)| id)), HashSet::default());
        for &(_, name) in new_names {
            if !given.insert(name) || self.find(name).is_some_and(|holder| !moving.contains(&holder)) {
                bail!("another node has the name {}", quoted(name));
            }
        }
        for &(id, _) in new_names {
            self.release_name(id);
        }
        for &(id, name) in new_names {
            self.release_name(id);
            let old = std::mem::replace(&mut self.body[id].name, name.to_owned());
            self.first_names.entry(id).or_insert(old);
            self.register_name(id);
        }
        Ok(())
    }

    /// Gives a node a name. One that has it already gets a suffix.
    pub fn take_name(&mut self, id: NodeId, name: &str) {
        let aside = self.find(name).filter(|&holder| holder != id).map(|holder| (holder, self.free_name(name)));
        let new_names = Vec::from_iter(aside.iter().map(|(holder, name)| (*holder, &**name)).chain([(id, name)]));
        self.rename(&new_names).expect("both names are free");
    }

    /// Removes nodes that nothing uses but each other.
    pub fn remove(&mut self, ids: &[NodeId]) {
        for &id in ids {
            self.set_inputs(id, Vec::new());
            self.clear_controls(id);
            self.release_name(id);
            self.is_removed[id.index()] = true;
        }
        assert!(ids.iter().all(|&id| self.uses(id).is_empty()), "a node that is in use cannot be removed");
    }

    /// Removes all that neither `roots` nor the body's arguments and results need. Returns how many nodes went.
    pub fn prune(&mut self, roots: impl IntoIterator<Item = NodeId>) -> usize {
        let is_boundary = |&id: &NodeId| self.uses(id).iter().any(|used| used.user().is_none());
        let is_needed = order::needed_by(self, roots.into_iter().chain(self.ids().filter(is_boundary)));
        let unneeded = Vec::from_iter(self.ids().filter(|&id| !is_needed[id.index()] && !self.is_removed(id)));
        self.remove(&unneeded);
        unneeded.len()
    }

    /// Removes a node if nothing uses it and `may_go` takes it, and then in the same way what only it used.
    pub fn remove_if_unused(&mut self, id: NodeId, may_go: impl Fn(NodeId, &Node) -> bool) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if !self.is_removed(id) && self.uses(id).is_empty() && may_go(id, &self[id]) {
                pending.extend(self[id].predecessors());
                self.remove(&[id]);
            }
        }
    }

    /// `wanted` if no node has that name, and else with a suffix such as `_1`.
    pub fn free_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.find(&name).is_some() {
            let suffix = self.suffixes.entry(wanted.to_owned()).or_default();
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        name
    }

    fn register_name(&mut self, id: NodeId) {
        if let Some(by_name) = self.by_name.get_mut() {
            by_name.insert(self.body[id].name.clone(), id);
        }
    }

    fn release_name(&mut self, id: NodeId) {
        let name = &self.body[id].name;
        if let Some(by_name) = self.by_name.get_mut().filter(|by_name| by_name.get(name) == Some(&id)) {
            by_name.remove(name);
        }
    }
}

/// Edges.
impl Editor<'_> {
    pub fn set_input(&mut self, id: NodeId, position: usize, source: Output) {
        self.redirect(Use::Input(id, position as u32), source);
    }

    pub fn set_inputs(&mut self, id: NodeId, inputs: Vec<Output>) {
        self.edges.set_inputs(self.body, id, inputs);
    }

    /// Makes a use read `source`, or wait for its node.
    pub fn redirect(&mut self, used: Use, source: Output) {
        self.edges.redirect(self.body, used, source);
    }

    /// Makes all that reads `old` read `new`, apart from the node of `new` itself.
    pub fn replace_uses(&mut self, old: Output, new: Output) {
        self.replace_outputs(old.node, |port| (port == old.port).then_some(new));
    }

    /// Like [`Self::replace_uses`], for each output of a node for which `new` gives another.
    pub fn replace_outputs(&mut self, id: NodeId, new: impl Fn(u32) -> Option<Output>) {
        for used in self.uses(id).to_vec() {
            let source = self.read_by(used).and_then(|old| new(old.port));
            if let Some(source) = source.filter(|source| used.user() != Some(source.node)) {
                self.redirect(used, source);
            }
        }
    }

    /// Makes all that waits for `old` wait for `new`, apart from `new` itself.
    pub fn replace_waits(&mut self, old: NodeId, new: NodeId) {
        for used in self.uses(old).to_vec() {
            match used {
                Use::Control(user) if user != new => {
                    self.remove_control(user, old);
                    self.add_controls(user, [new]);
                }
                Use::ControlResult(_) => self.redirect(used, new.output(0)),
                _ => {}
            }
        }
    }

    /// Adds the control inputs that the node does not have yet.
    pub fn add_controls(&mut self, id: NodeId, sources: impl IntoIterator<Item = NodeId>) {
        for source in sources {
            self.edges.add_control(self.body, id, source);
        }
    }

    /// The node's last control input takes the place of the one that goes.
    pub fn remove_control(&mut self, id: NodeId, source: NodeId) {
        self.edges.remove_control(self.body, id, source);
    }

    pub fn clear_controls(&mut self, id: NodeId) {
        while let Some(&last) = self[id].controls.last() {
            self.remove_control(id, last);
        }
    }

    /// Sets the body's arguments, results and nodes that must run. A function keeps its number of the first two.
    pub fn set_boundary(
        &mut self,
        arguments: Vec<NodeId>,
        results: Vec<Output>,
        control_results: Vec<(String, NodeId)>,
    ) {
        self.edges.unlink_boundary(self.body);
        (self.body.arguments, self.body.results, self.body.control_results) = (arguments, results, control_results);
        self.edges.link_boundary(self.body);
    }

    /// A node that has run exactly when `tensor` has a value. That is its own, unless it is a Switch,
    /// which runs for any branch.
    pub fn witness(&mut self, tensor: Output) -> NodeId {
        let node = &self[tensor.node];
        if !matches!(node.kind(), OpKind::Switch | OpKind::SwitchN) {
            return tensor.node;
        }
        let name = format!("{}/branch_{}", node.name, tensor.port);
        let is_witness =
            |&id: &NodeId| self[id].is("Identity") && self[id].inputs == [tensor] && self[id].controls.is_empty();
        let known = self.find(&name).filter(is_witness);
        known.unwrap_or_else(|| self.add(Node::forwarder(name, vec![tensor], &[self.dtype(tensor).base()])))
    }
}
