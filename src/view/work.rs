//! The multiply-adds of each node, for one example and one run of its body.

use super::nodes::Numbering;
use crate::graph::{ByOp, CallGraph, Graph};
use crate::inspect::cost;
use crate::inspect::draw::scene::Scene;
use crate::inspect::draw::select::needed_in;
use crate::inspect::layers::served_example;
use crate::ops::{OpKind, Origin};
use crate::semantics::cost::Formula;
use crate::shapes::{self, Shapes};

/// By the nodes' numbers. 0 where it cannot be counted.
pub fn of_nodes(scene: &Scene, numbering: &Numbering) -> Vec<u64> {
    let (graph, mut work) = (scene.graph, vec![0; numbering.count]);
    // What serves is counted with a batch of 1 if that is open. The other nodes need shapes that are known as they are.
    let example = served_example(scene.model).ok().map(|mut example| (example.shapes_for_one(), example));
    let batch = example.as_ref().map_or(1, |(_, example)| example.batch());
    for (body, counts) in graph.body_ids().zip(count(graph, &scene.shapes)) {
        for (id, count) in graph.body(body).ids().zip(counts) {
            work[numbering.number((body, id))] = count / batch;
        }
    }
    if let Some((shapes, example)) = &example {
        let (served, numbers) = (&example.graph, numbering.by_name(graph));
        for ((function, body), counts) in served.bodies().zip(count(served, shapes)) {
            for (node, count) in body.nodes.iter().zip(counts).filter(|&(_, count)| count > 0) {
                if let Some(&number) = numbers.get(&(function.map(|function| function.name()), &*node.name)) {
                    work[number] = count / batch;
                }
            }
        }
    }
    work
}

/// For each node of each body. A call, and a loop of known length, have the work of their functions.
fn count(graph: &Graph, shapes: &Shapes) -> Vec<Vec<u64>> {
    let (functions, mut formulas) = (graph.function_bodies(), ByOp::default());
    let (mut counts, mut totals) = (vec![Vec::new(); graph.body_ids().len()], vec![0; graph.body_ids().len()]);
    for body in CallGraph::new(graph).callees_first() {
        let is_needed = needed_in(graph.body(body));
        for (id, node) in graph.body(body).iter() {
            let called = node.functions().filter_map(|name| Some(totals[*functions.get(name)?]));
            let count = match formulas.get(node, Formula::of).filter(|_| node.op.origin == Origin::TensorFlow) {
                _ if !body.is_main() && !is_needed[id.index()] => None,
                Some(formula) => cost::of_node(graph, shapes, body, id, formula),
                None if node.kind() == OpKind::While => shapes::pass_count(graph, &functions, shapes, body, id)
                    .map(|passes| called.fold(0, u64::saturating_add).saturating_mul(passes)),
                None if node.callee().is_some() => called.max(),
                None => None,
            };
            counts[body].push(count.unwrap_or(0));
        }
        totals[body] = counts[body].iter().copied().fold(0, u64::saturating_add);
    }
    counts
}
