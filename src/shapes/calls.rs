//! Functions: their arguments, and the results of calls, If, Case and While for a caller's inputs.

use std::rc::Rc;

use foldhash::HashMap;

use super::engine::{Clash, Engine};
use super::fact::{Fact, FactId};
use super::walk::Walk;
use crate::base::limits;
use crate::graph::{Graph, Node, ValueShape};
use crate::ops::{Attr, OpKind, Origin};
use crate::proto::{DataType, Dims};

/// Calls inside one another that are followed.
const DEPTH: usize = 32;

/// All calls together may cost this many times the graph's size, and [`SPARE_WORK`] more.
const WORK_PER_NODE: usize = 8;
const SPARE_WORK: usize = 1 << 18;

/// The passes through a While's body in which its shapes must settle.
const PASSES: usize = 12;

pub struct Calls<'g> {
    indexes: HashMap<&'g str, usize>,
    /// By body and arguments.
    outcomes: HashMap<(usize, Vec<FactId>), Rc<Outcome>>,
    declared_arguments: HashMap<usize, Rc<[FactId]>>,
    /// The nodes, edges and outputs of each body.
    sizes: Vec<usize>,
    active: Vec<usize>,
    work_left: usize,
}

struct Outcome {
    results: Vec<FactId>,
    clash: Option<Rc<Clash>>,
}

impl<'g> Calls<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let size = |nodes: &[Node]| nodes.iter().map(|node| 1 + node.inputs.len() + node.outputs.len()).sum::<usize>();
        let functions = graph.functions.iter().map(|function| size(&function.body.nodes) + function.body.results.len());
        let sizes: Vec<usize> = std::iter::once(graph.main.nodes.len()).chain(functions).collect();
        Self {
            indexes: graph.function_indexes(),
            outcomes: HashMap::default(),
            declared_arguments: HashMap::default(),
            active: Vec::new(),
            work_left: SPARE_WORK + WORK_PER_NODE * sizes.iter().sum::<usize>(),
            sizes,
        }
    }
}

impl Engine<'_> {
    /// Infers a body from what it declares of its arguments.
    pub fn walk_declared(&mut self, index: usize) -> Walk {
        let arguments = self.declared_arguments(index);
        let walk = self.walk(index, &arguments);
        self.remember(index, arguments.to_vec(), &walk);
        walk
    }

    fn declared_arguments(&mut self, index: usize) -> Rc<[FactId]> {
        if let Some(arguments) = self.calls.declared_arguments.get(&index) {
            return arguments.clone();
        }
        let (body, function) = (self.body(index), index.checked_sub(1).map(|index| &self.graph.functions[index]));
        let listed = function.and_then(|function| function.attrs.get("_input_shapes")?.list());
        let listed = listed.map(|list| &list.shape).filter(|shapes| shapes.len() == body.arguments.len());
        let mut arguments = Vec::with_capacity(body.arguments.len());
        for (position, &id) in body.arguments.iter().enumerate() {
            let node = &body[id];
            if let Some(given) = node.given_shape() {
                arguments.push(self.facts.intern(given.clone().into()));
                continue;
            }
            let declared = super::declared(node, self.graph.producer()).ok().and_then(|mut shapes| shapes.pop());
            let mut fact = Fact::from(declared.unwrap_or_default());
            let recorded = || node.recorded_shapes()?.pop()?;
            let dims = listed.map_or_else(recorded, |shapes| shapes[position].dims());
            let arg = function.and_then(|function| function.signature.input_arg.get(position));
            let held = arg.filter(|arg| arg.r#type() == DataType::DtResource).map(|arg| &arg.handle_data);
            let subtypes = held.into_iter().flatten().filter(|held| held.dtype() != DataType::DtInvalid);
            let subtypes = subtypes.map(|held| (held.dtype(), plausible(held.shape.as_ref().and_then(|s| s.dims()))));
            fact.refine(&ValueShape { dims: plausible(dims), subtypes: subtypes.collect() });
            arguments.push(self.facts.intern(fact));
        }
        self.calls.declared_arguments.entry(index).or_insert(arguments.into()).clone()
    }

    /// Fills `outputs` if the node runs functions. A plain call fails with a clash inside its
    /// function; one in a branch or a loop may never be reached.
    pub fn call(&mut self, node: &Node, inputs: &[FactId], outputs: &mut [FactId]) -> Option<Result<(), Rc<Clash>>> {
        let functions = |key: &str| node.attr(key).map(Attr::funcs).unwrap_or_default().iter().map(|func| &*func.name);
        let mut clash = None;
        let results = match node.kind() {
            OpKind::If => self.branches(functions("then_branch").chain(functions("else_branch")), inputs),
            OpKind::Case => self.branches(functions("branches"), inputs),
            OpKind::While => functions("body").next().and_then(|body| self.settle(body, inputs)),
            _ => {
                let name = match (node.op.origin, &*node.op.name) {
                    (Origin::Function, name) => name,
                    (Origin::TensorFlow, "PartitionedCall" | "StatefulPartitionedCall") => functions("f").next()?,
                    _ => return None,
                };
                let outcome = self.specialise(name, inputs);
                let is_checked = node.attr("_disable_call_shape_inference").and_then(Attr::bool) != Some(true);
                clash = outcome.as_ref().and_then(|outcome| outcome.clash.clone()).filter(|_| is_checked);
                outcome.map(|outcome| outcome.results.clone())
            }
        };
        if let Some(results) = results.filter(|results| results.len() == outputs.len()) {
            outputs.copy_from_slice(&results);
        }
        let promised = node.attr("output_shapes").and_then(Attr::list).filter(|_| node.kind() != OpKind::Other);
        if let Some(list) = promised.filter(|list| list.shape.len() == outputs.len()) {
            for (output, shape) in outputs.iter_mut().zip(&list.shape) {
                *output = self.facts.impose(*output, plausible(shape.dims()));
            }
        }
        self.add_records(node, outputs);
        Some(clash.map_or(Ok(()), Err))
    }

    /// What holds whichever branch runs. The first input chooses it.
    fn branches<'a>(&mut self, names: impl Iterator<Item = &'a str>, inputs: &[FactId]) -> Option<Vec<FactId>> {
        let mut joined: Option<Vec<FactId>> = None;
        for name in names {
            let results = &self.specialise(name, inputs.get(1..)?)?.results;
            joined = Some(self.join_all(joined.as_ref().unwrap_or(results), results)?);
        }
        joined
    }

    /// What holds for a loop's variables after any number of passes.
    fn settle(&mut self, body: &str, inputs: &[FactId]) -> Option<Vec<FactId>> {
        let mut variables = inputs.to_vec();
        for _ in 0..PASSES {
            let outcome = self.specialise(body, &variables)?;
            let widened = self.join_all(&variables, &outcome.results)?;
            if widened == variables {
                return Some(variables);
            }
            variables = widened;
        }
        None
    }

    fn join_all(&mut self, a: &[FactId], b: &[FactId]) -> Option<Vec<FactId>> {
        (a.len() == b.len()).then(|| a.iter().zip(b).map(|(&a, &b)| self.facts.join(a, b)).collect())
    }

    /// `None` for a function that is missing, recursive, or beyond the limits.
    fn specialise(&mut self, name: &str, inputs: &[FactId]) -> Option<Rc<Outcome>> {
        let index = self.calls.indexes.get(name)? + 1;
        let declared = Some(self.declared_arguments(index)).filter(|declared| declared.len() == inputs.len())?;
        let refine = |(&input, &declared): (&FactId, &FactId)| {
            if input == declared { input } else { self.facts.refine(input, &self.facts.get(declared).shape.clone()) }
        };
        let key = (index, inputs.iter().zip(&*declared).map(refine).collect::<Vec<_>>());
        if let Some(outcome) = self.calls.outcomes.get(&key) {
            return Some(outcome.clone());
        } else if self.calls.active.len() == DEPTH || self.calls.active.contains(&index) {
            return None;
        }
        self.calls.work_left = self.calls.work_left.checked_sub(self.calls.sizes[index])?;
        self.calls.active.push(index);
        let walk = self.walk(index, &key.1);
        self.calls.active.pop();
        Some(self.remember(index, key.1, &walk))
    }

    fn remember(&mut self, index: usize, arguments: Vec<FactId>, walk: &Walk) -> Rc<Outcome> {
        let results = self.body(index).results.iter().map(|&result| walk.ports.get(result)).collect();
        let outcome = Rc::new(Outcome { results, clash: walk.clashes.first().cloned() });
        self.calls.outcomes.insert((index, arguments), outcome.clone());
        outcome
    }
}

fn plausible(dims: Dims) -> Dims {
    dims.filter(|dims| dims.len() <= limits::RANK)
}
