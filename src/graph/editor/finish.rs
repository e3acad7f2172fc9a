//! What an editor brings up to date once, at its end.

use foldhash::{HashMap, HashSet};

use super::Editor;
use crate::graph::NodeId;
use crate::graph::traces::{self, TraceChange};

impl Editor<'_> {
    /// Brings `_class` up to date, drops the removed nodes, and puts each new one before its first user.
    pub fn finish(mut self) {
        self.update_colocations();
        if self.nodes.len() > self.old_count || self.is_removed.contains(&true) {
            let order = self.final_order();
            self.body.rearrange(&order);
        }
    }

    /// What has become of each name that is no longer its node's: a new one, or none.
    fn moved_names(&self) -> impl Iterator<Item = (NodeId, &str, Option<&str>)> {
        self.iter().filter_map(|(id, node)| {
            let (first, last) = (self.first_names.get(&id).unwrap_or(&node.name), &node.name);
            let last = (!self.is_removed(id)).then_some(&**last);
            (last != Some(first)).then_some((id, &**first, last))
        })
    }

    fn update_colocations(&mut self) {
        let kept = self.iter().filter(|&(id, _)| !self.is_removed(id));
        let named: HashSet<&str> = kept.flat_map(|(_, node)| node.colocations()).collect();
        if named.is_empty() {
            return;
        }
        // Of nodes that have had one name in turn, the first counts.
        let mut moved: HashMap<String, Option<String>> = HashMap::default();
        for (id, first, last) in self.moved_names().filter(|(_, first, _)| named.contains(first)) {
            let has_stayed = |&holder: &NodeId| holder < id && !self.first_names.contains_key(&holder);
            if self.find(first).filter(has_stayed).is_none() {
                moved.entry(first.to_owned()).or_insert(last.map(str::to_owned));
            }
        }
        if !moved.is_empty() {
            let new_name = |name: &str| moved.get(name).cloned().unwrap_or_else(|| Some(name.to_owned()));
            for node in &mut self.body.nodes {
                node.map_colocations(new_name);
            }
        }
    }

    pub(super) fn trace_changes(&self, function: Option<&str>) -> Vec<TraceChange> {
        let key = |name| traces::key(name, function);
        let moved = self.moved_names().filter(|&(id, ..)| !self.is_new(id));
        let moved = moved.map(|(_, first, last)| TraceChange { from: key(first), to: last.map(key), is_copy: false });
        let copies = self.copies.iter().filter(|(id, _)| !self.is_removed(*id));
        let copies =
            copies.map(|(id, from)| TraceChange { from: from.clone(), to: Some(key(&self[*id].name)), is_copy: true });
        moved.chain(copies).collect()
    }

    fn final_order(&self) -> Vec<NodeId> {
        let (mut order, mut is_taken) = (Vec::with_capacity(self.nodes.len()), self.is_removed.clone());
        let mut pending = Vec::new();
        for start in self.ids() {
            pending.push((start, false));
            while let Some((id, has_its_inputs)) = pending.pop() {
                if has_its_inputs {
                    order.push(id);
                } else if !std::mem::replace(&mut is_taken[id.index()], true) {
                    pending.push((id, true));
                    let first = pending.len();
                    pending.extend(self[id].predecessors().filter(|&from| self.is_new(from)).map(|from| (from, false)));
                    pending[first..].reverse();
                }
            }
        }
        order
    }
}
