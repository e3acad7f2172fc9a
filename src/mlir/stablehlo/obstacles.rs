//! The error for a model that cannot be lowered whole: all that is in the way, and the largest part without it.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::{Error, quoted};
use crate::graph::{Body, BodyId, Graph, NodeId, Output, order};
use crate::primitives::open_batch;
use crate::run::{self, Failure};
use crate::semantics::{Trait, dims};
use crate::shapes;

/// The nodes that the message names one by one.
const MOST_LISTED: usize = 40;

/// `text_nodes` are the ends that hold no numbers. `open_inputs` are those with an open batch, and their other sizes.
pub fn refusal(
    graph: &Graph,
    failures: Vec<Failure>,
    text_nodes: &[NodeId],
    fetches: &[Output],
    open_inputs: &[(&str, &[i64])],
) -> Error {
    let (main, is_needed) = (&graph.main, order::needed_by(&graph.main, fetches.iter().map(|tensor| tensor.node)));
    let mut causes =
        BTreeMap::from_iter(failures.into_iter().map(|failure| (failure.node, failure.error.message().to_owned())));
    let needs_fixed_batch = causes.values().any(|cause| cause.contains(open_batch::NEEDS_FIXED))
        || causes.keys().all(|&id| run::can_lower(&main[id]));
    // Tracing does not reach what comes after a failure.
    let is_after = following(main, causes.keys().copied());
    for (id, node) in main.iter().filter(|(id, _)| is_needed[id.index()]) {
        let cause = if text_nodes.contains(&id) {
            "StableHLO has no strings"
        } else if is_after[id.index()] && !run::can_lower(node) {
            "its op has no form in StableHLO"
        } else {
            continue;
        };
        causes.entry(id).or_insert_with(|| format!("{} ({}): {cause}", node.label(None), node.op.name));
    }
    let mut list = Vec::from_iter(causes.values().take(MOST_LISTED).cloned());
    if causes.len() > MOST_LISTED {
        list.push(format!("and {} more", causes.len() - MOST_LISTED));
    }
    let error = Error::new(format!("these nodes cannot be lowered to StableHLO: {}", list.join("; ")));
    if needs_fixed_batch && text_nodes.is_empty() && !open_inputs.is_empty() {
        let flags = open_inputs.iter().map(|(name, rest)| input_flag(name, &[&[1], *rest].concat()));
        return error.with_hint(format!("fix the size of the batch: {}", Vec::from_iter(flags).join(" ")));
    }
    error.with_hint(largest_part(graph, &Vec::from_iter(causes.into_keys()), &is_needed, fetches))
}

fn input_flag(name: &str, dims: &[i64]) -> String {
    format!("--input {}", quoted(&format!("{name}={}", dims::show(Some(dims)).replace(' ', ""))))
}

/// For each node, whether it is one of `sources` or comes after one.
fn following(body: &Body, sources: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let (consumers, mut is_after, mut pending) =
        (order::Adjacency::consumers(body), vec![false; body.nodes.len()], Vec::from_iter(sources));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_after[id.index()], true) {
            pending.extend(consumers.of(id));
        }
    }
    is_after
}

/// The flags that keep what comes before all obstacles, or what comes after them all, whichever computes more.
fn largest_part(graph: &Graph, obstacles: &[NodeId], is_needed: &[bool], fetches: &[Output]) -> Option<String> {
    let main = &graph.main;
    let (is_after, is_before) =
        (following(main, obstacles.iter().copied()), order::needed_by(main, obstacles.iter().copied()));
    let varies = following(main, main.ids().filter(|&id| main[id].has(Trait::Placeholder)));
    let computes = |id: &NodeId| is_needed[id.index()] && varies[id.index()] && !main[*id].has(Trait::Placeholder);
    let part =
        |is_outside: &[bool]| BTreeSet::from_iter(main.ids().filter(computes).filter(|id| !is_outside[id.index()]));
    let (head, tail) = (part(&is_after), part(&is_before));
    let output_flag = |tensor: &Output| format!("--output {}", quoted(&main.tensor_name(*tensor)));
    let inputs_of = |nodes: &mut dyn Iterator<Item = NodeId>| {
        BTreeSet::from_iter(nodes.flat_map(|id| main[id].inputs.iter().copied()))
    };

    let flags: Vec<String> = if head.len() >= tail.len() {
        let read_later = inputs_of(&mut main.ids().filter(|id| is_needed[id.index()] && is_after[id.index()]));
        let leaving = BTreeSet::from_iter(read_later.into_iter().chain(fetches.iter().copied()));
        leaving
            .iter()
            .filter(|tensor| head.contains(&tensor.node) && main.dtype(**tensor).number().is_some())
            .map(output_flag)
            .collect()
    } else {
        let shapes = shapes::infer(graph);
        let read = inputs_of(&mut tail.iter().copied());
        let entering =
            read.iter().copied().filter(|tensor| varies[tensor.node.index()] && !tail.contains(&tensor.node));
        if entering.clone().any(|tensor| main.dtype(tensor).number().is_none()) {
            return None;
        }
        let flag = |tensor: Output| match &shapes.of(BodyId::MAIN, tensor).dims {
            Some(dims) => input_flag(&main.tensor_name(tensor), dims),
            None => format!("--input {}", quoted(&format!("{}=[SIZES]", main.tensor_name(tensor)))),
        };
        entering.map(flag).chain(fetches.iter().filter(|tensor| tail.contains(&tensor.node)).map(output_flag)).collect()
    };
    (!flags.is_empty()).then(|| {
        format!("in what `graphdef freeze --simplify` writes, the largest part without them is {}", flags.join(" "))
    })
}
