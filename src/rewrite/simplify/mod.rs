//! Makes a graph smaller without changing its results. `docs/simplify.md` has the rules.
//!
//! Each step leaves work for the others, so they run in rounds until the graph stops shrinking.

mod batch_norms;
mod bypass;
mod fold;
mod merge;
mod neutral;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

use crate::graph::BodyId;

pub use self::batch_norms::FOLDED;
use self::fold::Folder;
use self::neutral::Aliases;
use super::branches::{dead_nodes, drop_dead_branches};
use super::common::effects;
use super::common::effects::Purity;
use super::common::kept::Kept;
use super::common::waits::Inert;
use super::inline::Room;
use super::lists;
use crate::base::error::Result;
use crate::graph::{Editor, Graph, Node, NodeId, order};
use crate::ops::{Attr, OpKind};
use crate::shapes::{self, Shapes};

const ROUNDS: usize = 16;

/// How often a graph is simplified at most, each time without the ends that have turned out never to run.
const ATTEMPTS: usize = 4;

/// Simplifies every body. Of the main graph there stays what its arguments and results need, and
/// these keep their names. The functions in `kept` stay. The graph must be valid.
pub fn simplify(graph: &mut Graph, kept: &[String]) -> Result<()> {
    let mut room = Room::new(graph);
    lists::narrow_element_shapes(graph, kept)?;
    for _ in 0..ROUNDS {
        let size_before = size(graph);
        drop_dead_branches(graph, kept, &mut room)?;
        let (purity, shapes) = (Purity::of(graph), shapes::infer_from_rules(graph));
        let is_generic =
            |&body: &BodyId| graph.body(body).nodes.iter().any(|node| node.attrs.iter().any(Attr::is_placeholder));
        let bodies = Vec::from_iter(graph.body_ids().filter(|body| !is_generic(body)));
        graph.edit(bodies, |editor, _| {
            simplify_body(editor, &purity, &shapes);
            Ok(())
        })?;
        if size(graph) == size_before {
            break;
        }
    }
    graph.drop_unused_functions(kept.iter().map(String::as_str));
    Ok(())
}

/// Simplifies a graph whose results are not known. The placeholders stay, and the nodes that nothing
/// uses, apart from assertions and those that can never run.
pub fn simplify_keeping_ends(graph: &mut Graph, kept: &Kept) -> Result<()> {
    let mut ends = unread_nodes(graph);
    for _ in 0..ATTEMPTS {
        let all = with_nodes(graph, kept, &ends);
        all.during(graph, |graph| simplify(graph, &all.functions))?;
        let dead = dead_nodes(graph).into_iter().filter(|&name| ends.remove(name));
        if dead.count() == 0 {
            break;
        }
    }
    Ok(())
}

/// `kept`, and the nodes that nothing uses.
pub fn with_ends(graph: &Graph, kept: &Kept) -> Kept {
    with_nodes(graph, kept, &unread_nodes(graph))
}

fn unread_nodes(graph: &Graph) -> HashSet<String> {
    let consumers = order::Adjacency::consumers(&graph.main);
    let is_end = |&(id, node): &(NodeId, &Node)| consumers.of(id).is_empty() && !node.is("Assert");
    graph.main.iter().filter(is_end).map(|(_, node)| node.name.clone()).collect()
}

fn with_nodes(graph: &Graph, kept: &Kept, names: &HashSet<String>) -> Kept {
    let whole = graph.main.nodes.iter().filter(|node| names.contains(&node.name)).flat_map(all_tensors);
    Kept { tensors: whole.chain(kept.tensors.iter().cloned()).collect(), ..kept.clone() }
}

/// A Merge's second output tells which branch ran, and nobody fetches that.
fn all_tensors(node: &Node) -> impl Iterator<Item = String> {
    let count = if node.kind() == OpKind::Merge { 1 } else { node.outputs.len().max(1) };
    (0..count).map(|port| format!("{}:{port}", node.name))
}

/// The nodes, the data edges and the control edges.
fn size(graph: &Graph) -> [usize; 3] {
    let nodes = graph.bodies().flat_map(|(_, body)| &body.nodes);
    nodes.fold([0; 3], |[count, inputs, controls], node| {
        [count + 1, inputs + node.inputs.len(), controls + node.controls.len()]
    })
}

fn simplify_body(editor: &mut Editor, purity: &Purity, shapes: &Shapes) {
    let (mut inert, mut folder) = (Inert::new(editor, purity), Folder::new(editor, purity, shapes));
    let aliases = Aliases::of(editor);
    for id in editor.order() {
        bypass::disarm_assertion(editor, id);
        neutral::expose(editor, id, shapes, &aliases);
        inert.settle(editor, id);
        bypass::drop_implied_waits(editor, id);
        if !bypass::bypass(editor, id, &inert) {
            folder.fold(editor, id, &mut inert);
        }
    }
    inert.settle_control_results(editor);
    effects::prune(editor, |node| purity.is_pure(node));
    batch_norms::fold_all(editor, shapes);
    merge::merge_equal(editor, purity);
    bypass::hollow_out_unread(editor, purity);
    if editor.body_id().is_main() {
        bypass::hand_names_back(editor, purity);
    }
    effects::prune(editor, |node| purity.is_pure(node));
}
