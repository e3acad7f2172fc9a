//! Works out under which condition each node runs.
//!
//! A node runs when all its inputs have, so its condition is a conjunction: each of some predicates
//! has picked a certain branch. A Switch adds one such choice, and a Merge takes one away.

use foldhash::HashMap;

use super::NESTING;
use super::library::Library;
use crate::base::error::{Result, bail, quoted};
use crate::graph::{Body, NodeId, Output};
use crate::ops::OpKind;

/// What Switches switch on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Predicate {
    /// Where the value comes from, before any Identity or Switch passed it on.
    pub value: Output,
    pub branches: u32,
    /// Whether it is the index of a `_SwitchN`, not a boolean.
    pub is_index: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Choice {
    pub predicate: Predicate,
    /// The Switch's output.
    pub branch: u32,
}

/// Stands for a list of choices, the outermost first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Guard(usize);

pub const ALWAYS: Guard = Guard(0);

/// What a Merge does.
pub struct Selection {
    /// `None` if only one input can ever arrive.
    pub predicate: Option<Predicate>,
    /// The position of the input that arrives in each branch.
    pub positions: Vec<usize>,
}

pub struct Guards {
    /// `None` for a node that never runs, because it needs two branches of one predicate.
    pub of_node: Vec<Option<Guard>>,
    pub selections: HashMap<NodeId, Selection>,
    pub switches: HashMap<NodeId, Predicate>,
    /// For each node that passes a value on, where that comes from.
    origins: HashMap<NodeId, Output>,
    /// The first Switch on each predicate, for messages.
    labels: HashMap<Predicate, String>,
    lists: Vec<Vec<Choice>>,
    extended: HashMap<(Guard, Choice), Option<Guard>>,
    joined: HashMap<(Guard, Guard), Option<Guard>>,
}

impl Guards {
    pub fn new(body: &Body, order: &[NodeId], library: &mut Library) -> Result<Self> {
        let mut guards = Self {
            of_node: vec![None; body.nodes.len()],
            selections: HashMap::default(),
            switches: HashMap::default(),
            origins: HashMap::default(),
            labels: HashMap::default(),
            lists: vec![Vec::new()],
            extended: HashMap::default(),
            joined: HashMap::default(),
        };
        for &id in order {
            let known = guards.lists.len();
            guards.of_node[id.index()] = guards.visit(body, id)?;
            // A node takes about as much memory as eight choices.
            library.spend(guards.lists[known..].iter().map(Vec::len).sum::<usize>() / 8)?;
        }
        Ok(guards)
    }

    pub fn choices(&self, guard: Guard) -> &[Choice] {
        &self.lists[guard.0]
    }

    /// `Switch 'name'`, to start a message about the predicate with.
    pub fn label(&self, predicate: Predicate) -> &str {
        &self.labels[&predicate]
    }

    /// When the output has a value.
    pub fn of_output(&mut self, output: Output) -> Result<Option<Guard>> {
        match (self.of_node[output.node.index()], self.switches.get(&output.node)) {
            (Some(guard), Some(&predicate)) if predicate.branches > 1 => {
                self.extend(guard, Choice { predicate, branch: output.port })
            }
            (guard, _) => Ok(guard),
        }
    }

    fn visit(&mut self, body: &Body, id: NodeId) -> Result<Option<Guard>> {
        let node = &body[id];
        let origin =
            |origins: &HashMap<NodeId, Output>, value: Output| origins.get(&value.node).copied().unwrap_or(value);
        match node.kind() {
            // These two run whether or not their control inputs have.
            OpKind::Merge => return self.merge(body, id),
            OpKind::ControlTrigger => return Ok(Some(ALWAYS)),
            OpKind::Switch | OpKind::SwitchN => {
                let (value, branches) = (origin(&self.origins, node.inputs[1]), node.outputs.len() as u32);
                if branches == 0 {
                    bail!("{} {} has no outputs", node.op.name, quoted(&node.name));
                }
                let predicate = Predicate { value, branches, is_index: node.kind() == OpKind::SwitchN };
                self.switches.insert(id, predicate);
                self.labels.entry(predicate).or_insert_with(|| format!("{} {}", node.op.name, quoted(&node.name)));
                // What reads a reference in a branch may find another value there.
                if !node.outputs[0].is_ref() {
                    self.origins.insert(id, origin(&self.origins, node.inputs[0]));
                }
            }
            _ if node.is("Identity") || node.is("RefIdentity") => {
                self.origins.insert(id, origin(&self.origins, node.inputs[0]));
            }
            _ => {}
        }
        let mut guard = Some(ALWAYS);
        for &input in &node.inputs {
            let other = self.of_output(input)?;
            guard = self.join(guard, other)?;
        }
        for control in &node.controls {
            guard = self.join(guard, self.of_node[control.index()])?;
        }
        Ok(guard)
    }

    fn merge(&mut self, body: &Body, id: NodeId) -> Result<Option<Guard>> {
        let node = &body[id];
        let mut live = Vec::new();
        for (position, &input) in node.inputs.iter().enumerate() {
            live.extend(self.of_output(input)?.map(|guard| (position, guard)));
        }
        let Some(&(first_position, first)) = live.first() else { return Ok(None) };
        if live.iter().all(|&(position, _)| node.inputs[position] == node.inputs[first_position]) {
            self.selections.insert(id, Selection { predicate: None, positions: vec![first_position] });
            return Ok(Some(first));
        }
        let refuse = |(a, a_guard): (usize, Guard), (b, b_guard): (usize, Guard)| {
            let describe = |position: usize, guard, other| {
                let name = quoted(&body.tensor_name(node.inputs[position]));
                match self
                    .choices(guard)
                    .iter()
                    .rfind(|choice| !self.choices(other).contains(choice))
                    .or(self.choices(guard).last())
                {
                    Some(choice) => {
                        format!("{name} follows output {} of {}", choice.branch, self.label(choice.predicate))
                    }
                    None => format!("{name} follows no Switch"),
                }
            };
            let (name, a, b) = (quoted(&node.name), describe(a, a_guard, b_guard), describe(b, b_guard, a_guard));
            bail!("Merge {name} does not join the branches of one predicate: {a}, and {b}")
        };
        let second = self.choices(live[1].1);
        let is_opposed =
            |choice: &&Choice| second.iter().any(|other| other.predicate == choice.predicate && other != *choice);
        let Some(&Choice { predicate, .. }) = self.choices(first).iter().rfind(is_opposed) else {
            return refuse(live[0], live[1]);
        };
        let rest = |guard| {
            self.choices(guard).iter().copied().filter(|choice| choice.predicate != predicate).collect::<Vec<_>>()
        };
        let common = rest(first);
        let mut by_branch: HashMap<u32, (usize, Guard)> = HashMap::default();
        for &(position, guard) in &live {
            let others = rest(guard);
            let is_alike = others == common
                || (others.len() == common.len() && others.iter().all(|choice| common.contains(choice)));
            let Some(choice) = self.choices(guard).iter().find(|choice| is_alike && choice.predicate == predicate)
            else {
                return refuse(live[0], (position, guard));
            };
            if let Some(rival) = by_branch.insert(choice.branch, (position, guard)) {
                return refuse(rival, (position, guard));
            }
        }
        let mut positions = Vec::with_capacity(live.len());
        for branch in 0..predicate.branches {
            let Some(&(position, _)) = by_branch.get(&branch) else {
                bail!("Merge {} has no input from output {branch} of {}", quoted(&node.name), self.label(predicate));
            };
            positions.push(position);
        }
        self.selections.insert(id, Selection { predicate: Some(predicate), positions });
        self.extend_all(ALWAYS, &common)
    }

    fn extend(&mut self, guard: Guard, choice: Choice) -> Result<Option<Guard>> {
        if let Some(&known) = self.extended.get(&(guard, choice)) {
            return Ok(known);
        }
        let extended = match self.choices(guard).iter().find(|made| made.predicate == choice.predicate) {
            Some(made) => (made.branch == choice.branch).then_some(guard),
            None if self.choices(guard).len() == NESTING => {
                bail!("{}: conditionals nest more than {NESTING} deep", self.label(choice.predicate))
            }
            None => {
                self.lists.push([self.choices(guard), &[choice]].concat());
                Some(Guard(self.lists.len() - 1))
            }
        };
        self.extended.insert((guard, choice), extended);
        Ok(extended)
    }

    fn extend_all(&mut self, mut guard: Guard, choices: &[Choice]) -> Result<Option<Guard>> {
        for &choice in choices {
            let Some(extended) = self.extend(guard, choice)? else { return Ok(None) };
            guard = extended;
        }
        Ok(Some(guard))
    }

    /// Both conditions. The longer gives the outer choices, so that nesting stays as it was written.
    fn join(&mut self, a: Option<Guard>, b: Option<Guard>) -> Result<Option<Guard>> {
        let (Some(a), Some(b)) = (a, b) else { return Ok(None) };
        let (long, short) = if self.choices(a).len() < self.choices(b).len() { (b, a) } else { (a, b) };
        if long == short || self.choices(long).starts_with(self.choices(short)) {
            return Ok(Some(long));
        }
        if let Some(&known) = self.joined.get(&(long, short)) {
            return Ok(known);
        }
        let joined = self.extend_all(long, &self.lists[short.0].clone())?;
        self.joined.insert((long, short), joined);
        Ok(joined)
    }
}
