//! The state of one inference, and the step from a node's inputs to its outputs.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::calls::Calls;
use super::dims::{Step, Stop};
use super::fact::{Fact, FactId, Facts};
use super::site::Site;
use super::walk::Plan;
use super::{rules, values};
use crate::base::limits;
use crate::graph::{Body, Graph, Node, NodeId, ValueShape};
use crate::ops::OpKind;

/// Models repeat their layers, so a small cache of recent steps answers for most nodes.
const RECENT_STEPS: usize = 1 << 10;

pub struct Engine<'g> {
    pub graph: &'g Graph,
    pub facts: Facts,
    pub calls: Calls<'g>,
    pub plans: HashMap<usize, Rc<Plan>>,

    recent: Vec<Recent>,
}

#[derive(Clone, Default)]
struct Recent {
    /// The addresses of the op and of the attributes, which the graph keeps alive.
    kind: (usize, usize),
    inputs: Vec<FactId>,
    outputs: Vec<FactId>,
}

/// A node whose shapes cannot agree.
#[derive(Debug)]
pub struct Clash {
    pub body: usize,
    pub node: NodeId,
    pub cause: String,
    pub inputs: Vec<FactId>,
}

impl<'g> Engine<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self {
            graph,
            facts: Facts::new(),
            calls: Calls::new(graph),
            plans: HashMap::default(),

            recent: vec![Recent::default(); RECENT_STEPS],
        }
    }

    /// `index` counts as [`Graph::bodies`] does.
    pub fn body(&self, index: usize) -> &'g Body {
        index.checked_sub(1).map_or(&self.graph.main, |function| &self.graph.functions[function].body)
    }

    /// Fills `outputs` for a node that calls no function. With a conflict they stay as they are.
    pub fn step(&mut self, node: &Node, inputs: &[FactId], outputs: &mut [FactId]) -> Result<(), String> {
        let kind = (Arc::as_ptr(&node.op) as usize, node.attrs.identity());
        let slot = FixedState::default().hash_one((kind, inputs)) as usize % RECENT_STEPS;
        let recent = &self.recent[slot];
        if recent.kind == kind && recent.inputs == inputs && recent.outputs.len() == outputs.len() {
            outputs.copy_from_slice(&recent.outputs);
            return Ok(());
        }
        let known: Vec<&Fact> = inputs.iter().map(|&id| self.facts.get(id)).collect();
        let mut found = vec![Fact::default(); outputs.len()];
        let site = &mut Site { node, producer: self.graph.producer(), inputs: &known, outputs: &mut found };
        if let Err(Stop::Conflict(cause)) = apply(site) {
            return Err(cause);
        }
        outputs.iter_mut().zip(found).for_each(|(output, fact)| *output = self.facts.intern(fact));
        self.add_records(node, outputs);
        let recent = &mut self.recent[slot];
        recent.kind = kind;
        inputs.clone_into(&mut recent.inputs);
        (*outputs).clone_into(&mut recent.outputs);
        Ok(())
    }

    /// Adds what `_output_shapes` say. Tools that edit graphs leave stale ones behind, so a record
    /// that contradicts the rule is dropped.
    pub fn add_records(&mut self, node: &Node, outputs: &mut [FactId]) {
        // In MLIR a NextIteration has one type, that of its input.
        if node.kind() == OpKind::NextIteration {
            return;
        }
        for (output, dims) in outputs.iter_mut().zip(node.recorded_shapes().unwrap_or_default()) {
            if dims.as_ref().is_some_and(|dims| dims.len() <= limits::RANK) {
                *output = self.facts.refine(*output, &dims.into());
            }
        }
    }
}

/// Runs the op's rule, then works out the values of small outputs.
pub fn apply(site: &mut Site) -> Step {
    let Some(rule) = rules::find(&site.node.op) else { return Ok(()) };
    let outcome = rule.apply(site);
    for output in site.outputs.iter_mut() {
        let is_too_deep = |dims: &[i64]| dims.len() > limits::RANK;
        let ValueShape { dims, subtypes } = &output.shape;
        if subtypes.iter().map(|held| &held.1).chain([dims]).any(|dims| dims.as_deref().is_some_and(is_too_deep)) {
            *output = Fact::default();
        }
    }
    outcome.map(|()| values::evaluate(site))
}
