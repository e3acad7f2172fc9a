//! Removes the branches that a constant predicate never takes.

use foldhash::HashMap;

use super::effects::{is_pin, runs_functions};
use super::inline::{Inliner, Room};
use crate::base::error::Result;
use crate::eval::Scalar;
use crate::graph::{Body, CallGraph, Editor, Graph, Node, NodeId, Output, order};
use crate::ops::{Attr, OpKind};
use crate::proto::DataType;
use crate::shapes::{self, Shapes};
use crate::tensor::Tensor;

/// The times that choices are looked for anew, since making one can settle another.
const ROUNDS: usize = 32;

/// Makes every choice of a Switch, an If or a Case that is the same in each run. The nodes that can
/// then never run go, unless the results need them. The graph must be valid. Returns whether it changed.
pub fn drop_dead_branches(graph: &mut Graph, room: &mut Room) -> Result<bool> {
    for round in 0..ROUNDS {
        if !make_choices(graph, room)? {
            return Ok(round > 0);
        }
    }
    Ok(true)
}

/// The nodes of the main graph that can never run, by name.
pub fn dead_nodes(graph: &Graph) -> Vec<&str> {
    if !graph.main.nodes.iter().any(is_switch) {
        return Vec::new();
    }
    let liveness = Liveness::of(&graph.main, 0, &shapes::infer_from_rules(graph));
    graph.main.iter().filter(|&(id, _)| liveness.is_dead(id)).map(|(_, node)| &*node.name).collect()
}

fn is_switch(node: &Node) -> bool {
    matches!(node.kind(), OpKind::Switch | OpKind::SwitchN)
}

fn chooses(node: &Node) -> bool {
    is_switch(node) || matches!(node.kind(), OpKind::If | OpKind::Case)
}

fn make_choices(graph: &mut Graph, room: &mut Room) -> Result<bool> {
    let has_choice = |&body: &usize| graph.body(body).nodes.iter().any(chooses);
    if !graph.body_indexes().any(|body| has_choice(&body)) {
        return Ok(false);
    }
    let shapes = shapes::infer_from_rules(graph);
    let is_decided = |&body: &usize| graph.body(body).nodes.iter().any(|node| choice(node, body, &shapes).is_some());
    let (decided, flags) = (Vec::from_iter(graph.body_indexes().filter(is_decided)), constant_flags(graph, &shapes));
    let (mut inliner, mut has_changed) = (Inliner::new(graph, room), false);
    graph.edit(decided, |editor, graph| {
        let liveness = Liveness::of(editor, editor.body_index(), &shapes);
        has_changed |= liveness.apply(editor);
        for (call, branch) in liveness.choices {
            if runs_functions(&editor[call]) && !editor.is_removed(call) {
                let (name, inputs) = (branches(&editor[call])[branch].to_owned(), editor[call].inputs[1..].to_vec());
                has_changed |= inliner.inline(editor, graph, call, &name, &inputs)?.is_some();
            }
        }
        Ok(())
    })?;
    // An inlined branch has a second user of each function that it names, so this waits for a quiet round.
    Ok(has_changed || pass_flags(graph, &flags)?)
}

/// The functions of an If or a Case, by the value that chooses each.
fn branches(node: &Node) -> Vec<&str> {
    let keys: &[&str] = if node.kind() == OpKind::If { &["else_branch", "then_branch"] } else { &["branches"] };
    keys.iter().filter_map(|key| node.attr(key)).flat_map(Attr::funcs).map(|func| &*func.name).collect()
}

fn known_scalar(shapes: &Shapes, body: usize, tensor: Output) -> Option<i64> {
    let fact = shapes.fact(body, tensor);
    if let (Some([]), &[Scalar::Int(value)]) = (fact.dims(), &*fact.elements) { Some(value) } else { None }
}

/// The output of a Switch, or the branch of an If or a Case, that is always taken.
fn choice(node: &Node, body: usize, shapes: &Shapes) -> Option<usize> {
    let (position, count) = match node.kind() {
        OpKind::Switch | OpKind::SwitchN => (1, node.outputs.len()),
        OpKind::If | OpKind::Case => (0, branches(node).len()),
        _ => return None,
    };
    // An index that is out of range takes the last.
    Some((known_scalar(shapes, body, *node.inputs.get(position)?)? as usize).min(count.checked_sub(1)?))
}

/// Which nodes of a body can run.
struct Liveness {
    is_dead: Vec<bool>,
    /// The live nodes that always choose the same, in order.
    choices: Vec<(NodeId, usize)>,
    taken_ports: HashMap<NodeId, u32>,
}

impl Liveness {
    fn of(body: &Body, index: usize, shapes: &Shapes) -> Self {
        let mut found =
            Self { is_dead: vec![false; body.nodes.len()], choices: Vec::new(), taken_ports: HashMap::default() };
        for id in order::topological(body) {
            let node = &body[id];
            let mut inputs = node.inputs.iter().filter(|input| !order::is_back_edge(body, input.node, id));
            found.is_dead[id.index()] = match node.kind() {
                OpKind::Merge => inputs.all(|&input| found.never_arrives(input)),
                OpKind::ControlTrigger => false,
                _ => {
                    inputs.any(|&input| found.never_arrives(input))
                        || node.controls.iter().any(|&from| found.is_dead(from))
                }
            };
            if let Some(choice) = choice(node, index, shapes).filter(|_| !found.is_dead(id)) {
                found.choices.push((id, choice));
                found.taken_ports.extend(is_switch(node).then_some((id, choice as u32)));
            }
        }
        found
    }

    fn is_dead(&self, id: NodeId) -> bool {
        self.is_dead.get(id.index()) == Some(&true)
    }

    fn never_arrives(&self, tensor: Output) -> bool {
        self.is_dead(tensor.node) || self.taken_ports.get(&tensor.node).is_some_and(|&port| port != tensor.port)
    }

    /// Returns whether anything changed.
    fn apply(&self, editor: &mut Editor) -> bool {
        let mut has_changed = false;
        for id in editor.ids().filter(|&id| !self.is_dead(id)) {
            has_changed |= editor[id].kind() == OpKind::Merge && self.narrow_merge(editor, id);
        }
        has_changed |= editor.prune(Vec::from_iter(editor.ids().filter(|&id| !self.is_dead(id)))) > 0;
        for &(id, port) in &self.choices {
            has_changed |= is_switch(&editor[id]) && open_switch(editor, id, port as u32);
        }
        has_changed
    }

    /// Takes the inputs that never arrive from a Merge. Returns whether it did.
    fn narrow_merge(&self, editor: &mut Editor, id: NodeId) -> bool {
        let node = &editor[id];
        let live =
            Vec::from_iter(node.inputs.iter().copied().enumerate().filter(|&(_, input)| !self.never_arrives(input)));
        let is_loop = node.inputs.iter().any(|input| order::is_back_edge(editor, input.node, id));
        let index_uses =
            Vec::from_iter(editor.uses(id).iter().copied().filter(|&used| editor.read_by(used) == Some(id.output(1))));
        // A Merge runs although a control input is dead, and an Identity does not.
        let becomes_identity = live.len() == 1 && node.controls.is_empty();
        let keeps_index =
            index_uses.is_empty() || becomes_identity && !index_uses.iter().any(|&used| is_pin(editor, used));
        if live.len() == node.inputs.len() || is_loop || !keeps_index {
            return false;
        }
        if !becomes_identity {
            editor.set_attr(id, Attr::of_int("N", live.len() as i64));
            editor.set_inputs(id, live.into_iter().map(|(_, input)| input).collect());
            return true;
        }
        let ((position, input), dtype) = (live[0], node.outputs[0]);
        if !index_uses.is_empty() {
            let index = Node::constant(format!("{}/value_index", node.name), &Tensor::scalar(position as i32));
            let index = editor.add(Node { controls: vec![id], ..index });
            editor.replace_uses(id.output(1), index.output(0));
        }
        editor.replace(id, Node::forwarder("", vec![input], &[dtype]));
        true
    }
}

/// Makes a Switch an Identity, if only its output `port` is used. Returns whether it did.
fn open_switch(editor: &mut Editor, id: NodeId, port: u32) -> bool {
    let stands_in_the_way =
        |&used: &_| editor.read_by(used).is_some_and(|read| read.port != port || port > 0 && is_pin(editor, used));
    if editor.uses(id).iter().any(stands_in_the_way) {
        return false;
    }
    let (data, dtype) = (editor[id].inputs[0], editor[id].outputs[0]);
    let controls = vec![editor.witness(editor[id].inputs[1])];
    editor.replace_uses(id.output(port), id.output(0));
    editor.replace(id, Node { controls, ..Node::forwarder("", vec![data], &[dtype]) });
    true
}

/// For each function that only one If, Case or While runs: the bool arguments that are constant.
type Flags = std::collections::BTreeMap<usize, Vec<(usize, bool)>>;

fn constant_flags(graph: &Graph, shapes: &Shapes) -> Flags {
    let (calls, indexes) = (CallGraph::new(graph), graph.function_indexes());
    let mut use_counts = vec![0; graph.functions.len() + 1];
    graph.body_indexes().flat_map(|body| calls.callees(body)).for_each(|&callee| use_counts[callee] += 1);
    let mut flags = Flags::new();
    for body in graph.body_indexes() {
        for (id, node) in graph.body(body).iter() {
            // A loop's result is known only if it is the same in every pass.
            let arguments: Vec<Output> = match node.kind() {
                OpKind::If | OpKind::Case => node.inputs.iter().copied().skip(1).collect(),
                OpKind::While => (0..node.outputs.len() as u32).map(|port| id.output(port)).collect(),
                _ => continue,
            };
            let bools =
                arguments.iter().enumerate().filter(|&(_, &tensor)| graph.body(body).dtype(tensor) == DataType::DtBool);
            let known = Vec::from_iter(
                bools.filter_map(|(position, &tensor)| Some((position, known_scalar(shapes, body, tensor)? != 0))),
            );
            let callees = node.functions().filter_map(|name| Some(indexes.get(name)? + 1));
            let is_own =
                |&callee: &usize| use_counts[callee] == 1 && graph.body(callee).arguments.len() == arguments.len();
            flags.extend(callees.filter(is_own).filter(|_| !known.is_empty()).map(|callee| (callee, known.clone())));
        }
    }
    flags
}

/// Gives each function its constant flags as constants of its own. Returns whether any was read.
fn pass_flags(graph: &mut Graph, flags: &Flags) -> Result<bool> {
    let mut has_changed = false;
    graph.edit(flags.keys().copied(), |editor, _| {
        for &(position, value) in &flags[&editor.body_index()] {
            let argument = editor.arguments[position];
            if editor.uses(argument).iter().any(|&used| editor.read_by(used).is_some()) {
                let constant =
                    editor.add(Node::constant(format!("{}/value", editor[argument].name), &Tensor::scalar(value)));
                editor.replace_uses(argument.output(0), constant.output(0));
                has_changed = true;
            }
        }
        Ok(())
    })?;
    Ok(has_changed)
}
