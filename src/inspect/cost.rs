//! Counts the multiply-adds that a model takes for one example.
//!
//! Only convolutions and products of matrices count, as is usual: they are nearly all of the work.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::example::{self, Example};
use super::reach::Reach;
use super::view::View;
use crate::graph::{Body, BodyId, ByOp, CallGraph, Graph, NodeId, Output, order};
use crate::ops::{OpKind, Origin};
use crate::semantics::cost::Formula;
use crate::shapes::{self, Shapes};

/// The multiply-adds that the likeliest outputs take for one example.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MultiplyAdds {
    /// Of all nodes that could be counted.
    pub total: u64,
    /// The ten nodes with the most.
    pub largest: Vec<CountedNode>,
    /// The nodes that are missing from the total.
    pub uncounted: Vec<UncountedNode>,
}

/// A node with its multiply-adds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CountedNode {
    /// Its name.
    pub name: String,
    /// The function that it is in.
    pub function: Option<String>,
    /// Its op.
    pub op: String,
    /// For one example, in all calls of its function.
    pub multiply_adds: u64,
}

/// A node whose multiply-adds are not known.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UncountedNode {
    /// Its name.
    pub name: String,
    /// The function that it is in.
    pub function: Option<String>,
    /// Its op.
    pub op: String,
    /// Why, for people to read.
    pub reason: &'static str,
}

/// Whether a graph with this op has anything to count.
pub(super) fn is_counted(op: &str) -> bool {
    Formula::of(op).is_some()
}

/// `inputs` and `outputs` are the likeliest ones, and `shapes` is what holds for any batch.
pub(super) fn count(graph: &Graph, inputs: &[Output], outputs: &[Output], shapes: &Shapes) -> MultiplyAdds {
    let nodes = |tensors: &[Output]| Vec::from_iter(tensors.iter().map(|tensor| tensor.node));
    let reach = Reach::new(graph, nodes(outputs), &nodes(inputs), &[]);
    let batch = example::batch_of(inputs.iter().map(|&input| shapes.of(BodyId::MAIN, input)));
    let work = Work::of(graph, &|id| reach.has(BodyId::MAIN, id), shapes);
    if work.may_gain_by_an_example
        && let Ok(mut example) = Example::cut_from(graph, inputs, outputs)
    {
        example.lift_loops();
        let shapes = example.shapes_for_one();
        return Work::of(&example.graph, &|_| true, &shapes).report(batch);
    }
    work.report(batch)
}

/// The multiply-adds of a graph for a whole batch.
#[derive(Default)]
pub(super) struct Work<'a> {
    /// Each node with its count in all runs of its body.
    counted: Vec<(View<'a>, NodeId, u64)>,
    uncounted: Vec<UncountedNode>,
    /// For each node of the main graph, with the functions that it runs.
    pub of_main: Vec<u64>,
    /// Whether a node is uncounted for want of shapes, or of the length of a loop.
    may_gain_by_an_example: bool,
}

/// A node that runs, and what it does each time.
struct Step {
    id: NodeId,
    own: Option<Result<u64, &'static str>>,
    /// The bodies that it runs. `None` for a number of times that depends on values.
    calls: Vec<(BodyId, Option<u64>)>,
}

const IN_LOOP: &str = "it is in a branch, or in a loop whose length is not known";
const OPEN_SHAPES: &str = "its shapes are not known";

impl<'a> Work<'a> {
    pub fn of(graph: &'a Graph, runs_in_main: &dyn Fn(NodeId) -> bool, shapes: &Shapes) -> Self {
        let (calls, views) = (CallGraph::new(graph), Vec::from_iter(View::all(graph)));
        let (is_recursive, order) = (calls.recursive(), calls.callees_first());
        let mut counter = Counter { graph, shapes, indexes: graph.function_bodies(), formulas: ByOp::default() };
        let (mut work, mut all_steps) = (Self::default(), Vec::new());
        let mut runs: Vec<Option<u64>> = vec![Some(0); views.len()];
        runs[0] = Some(1);
        // From callers to callees, so that each function is visited once, however often it is called.
        for &body in order.iter().rev() {
            let body_runs = runs[body].filter(|_| !is_recursive[body]);
            if runs[body] == Some(0) {
                continue;
            }
            let steps = counter.steps(views[body], runs_in_main);
            for Step { id, own, calls } in &steps {
                for &(callee, times) in calls {
                    let added = body_runs.zip(times).map(|(runs, times)| runs.saturating_mul(times));
                    runs[callee] = runs[callee].zip(added).map(|(before, added)| before.saturating_add(added));
                }
                match own.map(|own| Ok(own?.saturating_mul(body_runs.ok_or(IN_LOOP)?))) {
                    Some(Ok(count)) => work.counted.push((views[body], *id, count)),
                    Some(Err(reason)) => {
                        work.may_gain_by_an_example |= [IN_LOOP, OPEN_SHAPES].contains(&reason);
                        work.uncounted.push(uncounted(views[body], *id, reason));
                    }
                    None => {}
                }
            }
            all_steps.push((body, steps));
        }
        work.of_main = totals_in_main(graph, &all_steps);
        work
    }

    fn report(mut self, batch: u64) -> MultiplyAdds {
        const LARGEST: usize = 10;
        self.counted.sort_by_key(|&(.., count)| Reverse(count));
        let describe = |&(view, id, count): &(View, NodeId, u64)| {
            let (name, op) = (view.body[id].name.clone(), view.body[id].op.name.clone());
            CountedNode { name, function: view.function_name(), op, multiply_adds: count / batch }
        };
        MultiplyAdds {
            total: self.counted.iter().map(|(.., count)| count / batch).fold(0, u64::saturating_add),
            largest: self.counted.iter().take(LARGEST).map(describe).collect(),
            uncounted: self.uncounted,
        }
    }
}

/// `steps` has each body that runs, before those that it calls.
fn totals_in_main(graph: &Graph, steps: &[(BodyId, Vec<Step>)]) -> Vec<u64> {
    let (mut of_bodies, mut of_main) = (vec![0u64; graph.body_ids().len()], vec![0; graph.main.nodes.len()]);
    for (body, steps) in steps.iter().rev() {
        for Step { id, own, calls } in steps {
            let called = calls.iter().map(|&(callee, times)| of_bodies[callee].saturating_mul(times.unwrap_or(0)));
            let total = called.fold(own.and_then(Result::ok).unwrap_or(0), u64::saturating_add);
            of_bodies[*body] = of_bodies[*body].saturating_add(total);
            if body.is_main() {
                of_main[id.index()] = total;
            }
        }
    }
    of_main
}

struct Counter<'a> {
    graph: &'a Graph,
    shapes: &'a Shapes,
    indexes: HashMap<&'a str, BodyId>,
    formulas: ByOp<Option<Formula>>,
}

impl Counter<'_> {
    /// The nodes of a body that its results need, and that multiply or run functions.
    fn steps(&mut self, view: View, runs_in_main: &dyn Fn(NodeId) -> bool) -> Vec<Step> {
        let (body, is_in_loop) = (view.body, in_loops(view.body));
        let ends = body.results.iter().map(|result| result.node).chain(body.control_results.iter().map(|&(_, id)| id));
        let is_needed = order::needed_by(body, ends);
        let runs = |id: &NodeId| if view.index.is_main() { runs_in_main(*id) } else { is_needed[id.index()] };
        let mut steps = Vec::new();
        for id in body.ids().filter(runs) {
            let (mut own, mut calls) = (self.own_count(view, id), self.calls(view.index, id));
            if is_in_loop.as_ref().is_some_and(|is_in_loop| is_in_loop[id.index()]) {
                own = own.map(|_| Err(IN_LOOP));
                calls = calls.into_iter().map(|(callee, _)| (callee, None)).collect();
            }
            if own.is_some() || !calls.is_empty() {
                steps.push(Step { id, own, calls });
            }
        }
        steps
    }

    fn own_count(&mut self, view: View, id: NodeId) -> Option<Result<u64, &'static str>> {
        let node = &view.body[id];
        Some(match self.formulas.get(node, Formula::of).filter(|_| node.op.origin != Origin::Function) {
            None if matches!(node.op.origin, Origin::Unknown | Origin::Custom) => Err("its op is not TensorFlow's"),
            None => return None,
            Some(Formula::Unknown) => Err("there is no formula for its op"),
            Some(formula) => of_node(self.graph, self.shapes, view.index, id, formula).ok_or(OPEN_SHAPES),
        })
    }

    fn calls(&self, body: BodyId, id: NodeId) -> Vec<(BodyId, Option<u64>)> {
        if self.indexes.is_empty() {
            return Vec::new();
        }
        let node = &self.graph.body(body)[id];
        let times = match node.kind() {
            OpKind::While => shapes::pass_count(self.graph, &self.indexes, self.shapes, body, id),
            _ => node.callee().map(|_| 1),
        };
        node.functions().filter_map(|name| Some((*self.indexes.get(name)?, times))).collect()
    }
}

/// The multiply-adds of one run of a node, if the shapes that its formula needs are known.
pub fn of_node(graph: &Graph, shapes: &Shapes, body: BodyId, id: NodeId, formula: Formula) -> Option<u64> {
    let nodes = graph.body(body);
    let dims = |tensor: Output| {
        nodes[tensor.node].outputs.get(tensor.port as usize)?;
        shapes.of(body, tensor).dims.as_ref()?.iter().map(|&size| size.try_into().ok()).collect()
    };
    formula.count(nodes[id].instance(), |place| dims(*nodes[id].inputs.get(place)?), dims(id.output(0)))
}

fn uncounted(view: View, id: NodeId, reason: &'static str) -> UncountedNode {
    UncountedNode {
        name: view.body[id].name.clone(),
        function: view.function_name(),
        op: view.body[id].op.name.clone(),
        reason,
    }
}

/// For each node, whether it is in a TF1 loop. `None` if there is no such loop.
fn in_loops(body: &Body) -> Option<Vec<bool>> {
    body.nodes.iter().find(|node| node.kind() == OpKind::Enter)?;
    let mut depths = vec![0u32; body.nodes.len()];
    for id in order::topological(body) {
        let outer = body[id].predecessors().map(|source| depths[source.index()]).max().unwrap_or(0);
        depths[id.index()] = match body[id].kind() {
            OpKind::Enter => outer + 1,
            OpKind::Exit => outer.saturating_sub(1),
            _ => outer,
        };
    }
    Some(depths.into_iter().map(|depth| depth > 0).collect())
}
