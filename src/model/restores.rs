//! Follows a saver's restore nodes to the variables that they fill.
//!
//! In TensorFlow 1 all of that is in the main graph. In TensorFlow 2 the saver is a function that
//! takes the variables as arguments, and may hand them on to others.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::base::error::{Error, Result, bail};
use crate::checkpoint::Region;
use crate::graph::{Body, Graph, Node, NodeId, Output, order, split_port};
use crate::proto::{DataType, SaverDef};

/// One tensor that a saver reads from a checkpoint.
#[derive(Clone, Debug)]
pub struct Restore {
    pub key: String,
    /// For a part of a partitioned variable.
    pub part: Option<Region>,
    pub dtype: DataType,
    /// Whether the op that reads it knows only V1 checkpoints.
    pub needs_v1: bool,
    /// The variables of the main graph that it is assigned to.
    pub variables: Vec<NodeId>,
    /// Whether it gets another shape on the way.
    pub is_reshaped: bool,
}

/// What a tensor is, as far as restoring goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meaning {
    Variable(NodeId),
    /// By its place among the restores.
    Restored(usize),
    Other,
}

/// What the saver restores. Without one, what any node of the graph does.
pub fn find(graph: &Graph, saver: Option<&SaverDef>) -> Result<Vec<Restore>> {
    let root = saver.and_then(|saver| graph.main.by_name().get(split_port(&saver.restore_op_name).0).copied());
    let node_count: usize = graph.bodies().map(|(_, body)| body.nodes.len()).sum();
    let mut search = Search {
        functions: graph.function_indexes(),
        restores: Vec::new(),
        calls: VecDeque::new(),
        seen_calls: HashSet::default(),
        steps_left: 64 * node_count + (1 << 20),
    };
    let is_needed = root.map(|root| order::needed_by(&graph.main, [root]));
    let nodes = graph.main.ids().filter(|id| is_needed.as_ref().is_none_or(|is_needed| is_needed[id.index()]));
    search.visit(&graph.main, &Vec::from_iter(nodes), &[])?;
    while let Some((function, arguments)) = search.calls.pop_front() {
        let body = &graph.functions[function].body;
        search.visit(body, &Vec::from_iter(body.ids()), &arguments)?;
    }
    Ok(search.restores)
}

struct Search<'a> {
    functions: HashMap<&'a str, usize>,
    restores: Vec<Restore>,
    /// Functions that are still to visit, with what their arguments mean.
    calls: VecDeque<(usize, Vec<Meaning>)>,
    seen_calls: HashSet<(usize, Vec<Meaning>)>,
    /// A function is visited once for each list of arguments, and a small graph can have very many.
    steps_left: usize,
}

impl Search<'_> {
    fn spend(&mut self, steps: usize) -> Result<()> {
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.ok_or_else(|| Error::new("the saver's calls branch too often to follow"))?;
        Ok(())
    }

    fn visit(&mut self, body: &Body, nodes: &[NodeId], arguments: &[Meaning]) -> Result<()> {
        self.spend(nodes.len())?;
        let mut meanings: HashMap<Output, Meaning> =
            body.arguments.iter().map(|id| id.output(0)).zip(arguments.iter().copied()).collect();
        let is_main = arguments.is_empty();
        for &id in nodes {
            if body[id].is_variable() && is_main {
                meanings.insert(id.output(0), Meaning::Variable(id));
            }
            let restores = restores_of(body, &body[id]).map_err(|error| error.context(body[id].label(None)))?;
            for (port, restore) in (0..).zip(restores) {
                meanings.insert(id.output(port), Meaning::Restored(self.restores.len()));
                self.restores.push(restore);
            }
        }
        for node in nodes.iter().map(|&id| &body[id]) {
            let callee = node.callee().and_then(|name| self.functions.get(name).copied());
            if callee.is_none() && !matches!(node.builtin_op(), "Assign" | "AssignVariableOp") {
                continue;
            }
            let inputs = node.inputs.iter().map(|&input| self.meaning(body, input, &meanings));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            match (callee, &inputs[..]) {
                (None, &[Meaning::Variable(variable), Meaning::Restored(restore)]) => {
                    self.restores[restore].variables.push(variable);
                }
                (Some(callee), [_, ..]) if self.seen_calls.insert((callee, inputs.clone())) => {
                    self.calls.push_back((callee, inputs));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Looks back through the nodes that only pass a value on.
    fn meaning(&mut self, body: &Body, mut tensor: Output, meanings: &HashMap<Output, Meaning>) -> Result<Meaning> {
        let mut is_reshaped = false;
        loop {
            self.spend(1)?;
            if let Some(&meaning) = meanings.get(&tensor) {
                if let Meaning::Restored(restore) = meaning {
                    self.restores[restore].is_reshaped |= is_reshaped;
                }
                return Ok(meaning);
            }
            let node = &body[tensor.node];
            let passes_on =
                matches!(node.builtin_op(), "Identity" | "IdentityN" | "RefIdentity" | "DeepCopy" | "Reshape");
            let Some(&source) = node.inputs.get(tensor.port as usize).filter(|_| passes_on) else {
                return Ok(Meaning::Other);
            };
            (tensor, is_reshaped) = (source, is_reshaped || node.op.name == "Reshape");
        }
    }
}

/// What each output of a node reads. Nothing unless it is a restore op whose keys are constants.
fn restores_of(body: &Body, node: &Node) -> Result<Vec<Restore>> {
    let needs_v1 = match node.builtin_op() {
        "RestoreV2" => false,
        "RestoreSlice" | "Restore" => true,
        _ => return Ok(Vec::new()),
    };
    let strings = |input: usize| {
        let tensor = body[node.inputs.get(input)?.node].constant_value()?;
        let strings = (tensor.count() == node.outputs.len() as u64).then(|| tensor.to_strings())?.ok()?;
        Some(strings.iter().map(|string| String::from_utf8_lossy(string).into_owned()).collect::<Vec<_>>())
    };
    let Some(keys) = strings(1) else { return Ok(Vec::new()) };
    let slices = match strings(2) {
        Some(slices) => slices,
        None if node.inputs.len() == 2 => vec![String::new(); keys.len()],
        None => bail!("the slices that it restores are not constant"),
    };
    let restore = |((key, slice), &dtype): ((String, String), _)| {
        let part = Region::parse(&slice)?.map(|(_, part)| part);
        Ok(Restore { key, part, dtype, needs_v1, variables: Vec::new(), is_reshaped: false })
    };
    keys.into_iter().zip(slices).zip(node.outputs.iter()).map(restore).collect()
}
