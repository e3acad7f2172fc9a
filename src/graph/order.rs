//! Walks over a body's edges.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter::successors;

use super::{Body, NodeId};
use crate::ops::OpKind;

/// A list of nodes for each node, stored in one piece.
pub struct Adjacency {
    starts: Vec<u32>,
    targets: Vec<NodeId>,
}

impl Adjacency {
    /// Groups the `(from, to)` pairs that `edges` passes to its argument, keeping their order.
    pub fn new(node_count: usize, edges: impl Fn(&mut dyn FnMut(NodeId, NodeId))) -> Self {
        // Each count sits two places on, so that filling the lists leaves their starts behind.
        let mut starts = vec![0u32; node_count + 2];
        edges(&mut |from, _| starts[from.index() + 2] += 1);
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut targets = vec![NodeId::new(0); starts[node_count + 1] as usize];
        edges(&mut |from, to| {
            targets[starts[from.index() + 1] as usize] = to;
            starts[from.index() + 1] += 1;
        });
        Self { starts, targets }
    }

    /// For each node, those that read one of its outputs, once for each such edge.
    pub fn readers(body: &Body) -> Self {
        Self::new(body.nodes.len(), |add| {
            for (id, node) in body.iter() {
                for input in &node.inputs {
                    add(input.node, id);
                }
            }
        })
    }

    /// For each node, those that have it as a data or control input, once for each such edge.
    pub fn consumers(body: &Body) -> Self {
        Self::new(body.nodes.len(), |add| {
            for (id, node) in body.iter() {
                for from in node.predecessors() {
                    add(from, id);
                }
            }
        })
    }

    pub fn of(&self, id: NodeId) -> &[NodeId] {
        &self.targets[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }

    pub fn of_mut(&mut self, id: NodeId) -> &mut [NodeId] {
        &mut self.targets[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }
}

/// Whether the edge closes a TF1 loop.
pub fn is_back_edge(body: &Body, from: NodeId, to: NodeId) -> bool {
    body[to].kind() == OpKind::Merge && body[from].kind() == OpKind::NextIteration
}

/// The nodes with each after its inputs, back edges aside; of those that are ready, the earliest
/// in the body first. Nodes on or after a cycle are left out.
pub fn topological(body: &Body) -> Vec<NodeId> {
    let mut progress = vec![Progress::default(); body.nodes.len()];
    let (mut order, mut woken) = (Vec::with_capacity(body.nodes.len()), BinaryHeap::new());
    for reached in body.ids() {
        let mut next = Some(reached);
        while let Some(id) = next {
            if let Some(awaited) = first_unplaced_input(body, id, &mut progress) {
                progress[id.index()].next_waiter = progress[awaited.index()].first_waiter.replace(id);
            } else {
                order.push(id);
                progress[id.index()].is_placed = true;
                let waiters = successors(progress[id.index()].first_waiter, |id| progress[id.index()].next_waiter);
                for waiter in waiters {
                    woken.push(Reverse(waiter));
                }
            }
            next = woken.pop().map(|Reverse(id)| id);
        }
    }
    order
}

/// Where a node stands while the order is found. One that is too early waits for one input at a time.
#[derive(Clone, Copy, Default)]
struct Progress {
    is_placed: bool,
    /// How many of its predecessors it need not look at again.
    passed: u32,
    first_waiter: Option<NodeId>,
    /// The next of those that wait for the same node.
    next_waiter: Option<NodeId>,
}

fn first_unplaced_input(body: &Body, id: NodeId, progress: &mut [Progress]) -> Option<NodeId> {
    loop {
        let from = body[id].predecessor(progress[id.index()].passed as usize)?;
        progress[id.index()].passed += 1;
        if !progress[from.index()].is_placed && !is_back_edge(body, from, id) {
            return Some(from);
        }
    }
}

/// Puts the nodes in [`topological`] order, unless there is a cycle.
pub fn sort(body: &mut Body) {
    let order = topological(body);
    if order.len() == body.nodes.len() && !order.is_sorted() {
        body.rearrange(&order);
    }
}

/// Cycles that share no node and are no TF1 loop, each in the direction of its edges.
pub fn cycles(body: &Body) -> Vec<Vec<NodeId>> {
    if body.iter().all(|(id, node)| node.predecessors().all(|from| from < id)) {
        return Vec::new();
    }
    let order = topological(body);
    if order.len() == body.nodes.len() {
        return Vec::new();
    }
    let mut is_stuck = vec![true; body.nodes.len()];
    for id in order {
        is_stuck[id.index()] = false;
    }
    let mut walked_from = vec![None; body.nodes.len()];
    let mut found = Vec::new();
    for start in body.ids().filter(|id| is_stuck[id.index()]) {
        // A stuck node has a stuck input, so walking backwards must come round.
        let (mut path, mut id) = (Vec::new(), start);
        while walked_from[id.index()].is_none() {
            walked_from[id.index()] = Some(start);
            path.push(id);
            let stuck_input =
                body[id].predecessors().find(|&from| is_stuck[from.index()] && !is_back_edge(body, from, id));
            id = stuck_input.unwrap_or(id);
        }
        if let Some(first) = path.iter().position(|&on_path| on_path == id) {
            path[first + 1..].reverse();
            found.push(path.split_off(first));
        }
    }
    found
}

/// For each node, whether one of `roots` needs it.
pub fn needed_by(body: &Body, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let mut is_needed = vec![false; body.nodes.len()];
    let mut pending: Vec<NodeId> = roots.into_iter().collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_needed[id.index()], true) {
            pending.extend(body[id].predecessors());
        }
    }
    is_needed
}
