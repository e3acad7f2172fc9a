//! Changes to all of a body at once, in one pass. [`super::Editor`] is for those that touch a part.

use foldhash::{HashMap, HashSet};

use super::{Body, Node, NodeId, Output};
use crate::ops::Attr;
use crate::proto::ListValue;

impl Body {
    /// Keeps the nodes of `order`, in that order. They must include every node that they, or the
    /// body's arguments and results, refer to. Returns the new id of each node that stays.
    pub fn rearrange(&mut self, order: &[NodeId]) -> Vec<Option<NodeId>> {
        let mut new_ids = vec![None; self.nodes.len()];
        for (index, id) in order.iter().enumerate() {
            new_ids[id.index()] = Some(NodeId::new(index));
        }
        // Swapping each node into its place needs no second copy of them all. Those that go end up last.
        let mut spare = order.len()..;
        let mut places: Vec<usize> =
            new_ids.iter().filter_map(|id| id.map(NodeId::index).or_else(|| spare.next())).collect();
        for index in 0..places.len() {
            while places[index] != index {
                let place = places[index];
                self.nodes.swap(index, place);
                places.swap(index, place);
            }
        }
        self.nodes.truncate(order.len());
        let renumber = |id: &mut NodeId| *id = new_ids[id.index()].expect("nodes in use stay");
        for node in &mut self.nodes {
            for id in node.inputs.iter_mut().map(|input| &mut input.node).chain(&mut node.controls) {
                renumber(id);
            }
        }
        for id in self.arguments.iter_mut().chain(self.results.iter_mut().map(|result| &mut result.node)) {
            renumber(id);
        }
        for (_, id) in &mut self.control_results {
            renumber(id);
        }
        new_ids
    }

    /// Keeps the nodes that `keep` marks, as [`Self::rearrange`] does.
    pub fn retain(&mut self, keep: &[bool]) -> Vec<Option<NodeId>> {
        self.rearrange(&self.ids().filter(|id| keep[id.index()]).collect::<Vec<_>>())
    }

    /// Makes the inputs and results that read a key of `replacements` read its value.
    pub fn replace_uses(&mut self, replacements: &HashMap<Output, Output>) {
        for used in self.nodes.iter_mut().flat_map(|node| &mut node.inputs).chain(&mut self.results) {
            *used = replacements.get(used).copied().unwrap_or(*used);
        }
    }

    /// Removes the `_class` entries that name no node of the body, which TensorFlow refuses to load.
    pub fn drop_dangling_colocations(&mut self) {
        if self.nodes.iter().all(|node| node.colocations().next().is_none()) {
            return;
        }
        let names: HashSet<String> = self.nodes.iter().map(|node| node.name.clone()).collect();
        for node in &mut self.nodes {
            node.map_colocations(|name| names.contains(name).then(|| name.to_owned()));
        }
    }
}

impl Node {
    /// Replaces each node name in `_class`. `None` removes the entry, and with the last, `_class`.
    pub fn map_colocations(&mut self, new_name: impl Fn(&str) -> Option<String>) {
        if self.colocations().all(|name| new_name(name).as_deref() == Some(name)) {
            return;
        }
        let entries = self.attrs.get("_class").and_then(Attr::list).into_iter().flat_map(|list| &list.s);
        let s: Vec<_> = entries
            .filter_map(|entry| match entry.strip_prefix(b"loc:@").map(str::from_utf8) {
                Some(Ok(name)) => Some(format!("loc:@{}", new_name(name)?).into()),
                _ => Some(entry.clone()),
            })
            .collect();
        self.attrs = match s.len() {
            0 => self.attrs.without("_class"),
            _ => self.attrs.with([Attr::of_list("_class", ListValue { s, ..ListValue::default() })]),
        };
    }
}
