//! Finds the nodes that each difference between two models is about.

use foldhash::HashMap;
use serde::Serialize;

use super::nodes::{Numbering, abridged};
use super::weights::Weights;
use crate::graph::{BodyId, Graph};
use crate::inspect::diff::numbering::Renumbering;
use crate::inspect::{Difference, DifferenceKind};

#[derive(Serialize)]
pub struct Placed {
    #[serde(flatten)]
    difference: Difference,
    mark: &'static str,
    /// In the first model, and in the second.
    ids: [Vec<usize>; 2],
}

pub fn place(differences: &[Difference], graphs: [&Graph; 2], weights: &[Weights; 2]) -> Vec<Placed> {
    let sides = [0, 1].map(|side| Side::of(graphs[side], &weights[side]));
    // A difference has the first model's name for a function, and the second may number it otherwise.
    let partners = Renumbering::between(graphs[0], graphs[1]).names_in_second();
    let place = |difference: &Difference| {
        let function = difference.function.as_deref();
        let functions = [function, function.map(|name| partners.get(name).copied().unwrap_or(name))];
        let is_whole =
            matches!(difference.kind, DifferenceKind::Node | DifferenceKind::Function | DifferenceKind::Variable);
        let mark = match (&difference.a, &difference.b) {
            (None, Some(_)) if is_whole => "added",
            (Some(_), None) if is_whole => "removed",
            _ => "changed",
        };
        let (a, b) = (difference.a.clone().map(abridged), difference.b.clone().map(abridged));
        let ids = [0, 1].map(|side| sides[side].nodes_of(difference, functions[side]));
        Placed { difference: Difference { a, b, ..difference.clone() }, mark, ids }
    };
    differences.iter().map(place).collect()
}

struct Side<'a> {
    graph: &'a Graph,
    numbering: Numbering,
    functions: HashMap<&'a str, BodyId>,
    by_name: HashMap<(Option<&'a str>, &'a str), usize>,
    by_key: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Side<'a> {
    fn of(graph: &'a Graph, weights: &'a Weights) -> Self {
        let numbering = Numbering::of(graph);
        let mut variables = Vec::from_iter(weights.keys());
        variables.sort_unstable();
        let mut by_key = HashMap::<&str, Vec<usize>>::default();
        for (place, key) in variables {
            by_key.entry(key).or_default().push(numbering.number(place));
        }
        Self { graph, functions: graph.function_bodies(), by_name: numbering.by_name(graph), by_key, numbering }
    }

    fn nodes_of(&self, difference: &Difference, function: Option<&str>) -> Vec<usize> {
        let found = match (difference.kind, difference.node.as_deref()) {
            _ if difference.tags.is_some() => None,
            (_, Some(node)) => self.by_name.get(&(function, node)).map(|&number| vec![number]),
            (DifferenceKind::Variable, _) => difference.key.as_deref().and_then(|key| self.by_key.get(key).cloned()),
            (DifferenceKind::Function, _) => function
                .and_then(|name| self.functions.get(name))
                .map(|&body| self.graph.body(body).ids().map(|id| self.numbering.number((body, id))).collect()),
            _ => None,
        };
        found.unwrap_or_default()
    }
}
