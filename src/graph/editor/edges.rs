//! A body's edges, seen from their sources. Any one can be found and removed in constant time.

use foldhash::HashMap;

use crate::graph::{Body, NodeId, Output};

/// One reference to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// A node's data input at this position.
    Input(NodeId, u32),
    /// One of a node's control inputs.
    Control(NodeId),
    /// It is one of the body's arguments.
    Argument,
    /// The body's result at this position.
    Result(u32),
    /// The body's control result at this position.
    ControlResult(u32),
}

impl Use {
    /// `None` if it is the body itself that refers to the node.
    pub fn user(self) -> Option<NodeId> {
        match self {
            Self::Input(user, _) | Self::Control(user) => Some(user),
            Self::Argument | Self::Result(_) | Self::ControlResult(_) => None,
        }
    }
}

pub struct Edges {
    uses: Vec<Vec<Use>>,
    /// By the source and the use.
    places: HashMap<(NodeId, Use), Place>,
}

#[derive(Clone, Copy)]
struct Place {
    among_uses: u32,
    /// Of a control input, among its node's.
    among_controls: u32,
}

impl Edges {
    pub fn of(body: &mut Body) -> Self {
        let mut edges = Self { uses: vec![Vec::new(); body.nodes.len()], places: HashMap::default() };
        edges.places.reserve(body.nodes.iter().map(|node| node.inputs.len() + node.controls.len()).sum());
        for id in body.ids() {
            (0..)
                .zip(&body[id].inputs)
                .for_each(|(position, input)| edges.link(input.node, Use::Input(id, position), 0));
            std::mem::take(&mut body[id].controls).into_iter().for_each(|source| edges.add_control(body, id, source));
        }
        edges.link_boundary(body);
        edges
    }

    pub fn add_node(&mut self) {
        self.uses.push(Vec::new());
    }

    pub fn uses(&self, id: NodeId) -> &[Use] {
        &self.uses[id.index()]
    }

    pub fn set_inputs(&mut self, body: &mut Body, id: NodeId, inputs: Vec<Output>) {
        (0..).zip(&body[id].inputs).for_each(|(position, old)| _ = self.unlink(old.node, Use::Input(id, position)));
        (0..).zip(&inputs).for_each(|(position, new)| self.link(new.node, Use::Input(id, position), 0));
        body[id].inputs = inputs;
    }

    /// Control inputs and arguments do not say which node they refer to, and so cannot be redirected.
    pub fn redirect(&mut self, body: &mut Body, used: Use, source: Output) {
        let old = match used {
            Use::Input(user, position) => std::mem::replace(&mut body[user].inputs[position as usize], source).node,
            Use::Result(position) => std::mem::replace(&mut body.results[position as usize], source).node,
            Use::ControlResult(position) => {
                std::mem::replace(&mut body.control_results[position as usize].1, source.node)
            }
            Use::Control(_) | Use::Argument => panic!("{used:?} cannot be redirected"),
        };
        self.unlink(old, used);
        self.link(source.node, used, 0);
    }

    pub fn add_control(&mut self, body: &mut Body, id: NodeId, source: NodeId) {
        if !self.places.contains_key(&(source, Use::Control(id))) {
            self.link(source, Use::Control(id), body[id].controls.len() as u32);
            body[id].controls.push(source);
        }
    }

    pub fn remove_control(&mut self, body: &mut Body, id: NodeId, source: NodeId) {
        let Some(Place { among_controls, .. }) = self.unlink(source, Use::Control(id)) else { return };
        body[id].controls.swap_remove(among_controls as usize);
        if let Some(&moved) = body[id].controls.get(among_controls as usize) {
            self.place_mut(moved, Use::Control(id)).among_controls = among_controls;
        }
    }

    pub fn link_boundary(&mut self, body: &Body) {
        boundary(body).for_each(|(source, used)| self.link(source, used, 0));
    }

    pub fn unlink_boundary(&mut self, body: &Body) {
        boundary(body).for_each(|(source, used)| _ = self.unlink(source, used));
    }

    fn link(&mut self, source: NodeId, used: Use, among_controls: u32) {
        let uses = &mut self.uses[source.index()];
        self.places.entry((source, used)).or_insert_with(|| {
            uses.push(used);
            Place { among_uses: uses.len() as u32 - 1, among_controls }
        });
    }

    fn unlink(&mut self, source: NodeId, used: Use) -> Option<Place> {
        let place = self.places.remove(&(source, used))?;
        self.uses[source.index()].swap_remove(place.among_uses as usize);
        if let Some(&moved) = self.uses[source.index()].get(place.among_uses as usize) {
            self.place_mut(source, moved).among_uses = place.among_uses;
        }
        Some(place)
    }

    fn place_mut(&mut self, source: NodeId, used: Use) -> &mut Place {
        self.places.get_mut(&(source, used)).expect("every edge has a place")
    }
}

fn boundary(body: &Body) -> impl Iterator<Item = (NodeId, Use)> {
    let arguments = body.arguments.iter().map(|&id| (id, Use::Argument));
    let results = (0..).zip(&body.results).map(|(position, result)| (result.node, Use::Result(position)));
    let control_results =
        (0..).zip(&body.control_results).map(|(position, &(_, id))| (id, Use::ControlResult(position)));
    arguments.chain(results).chain(control_results)
}
