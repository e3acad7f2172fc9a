//! Node names from locations.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::base::scan::{self, ByteSet};
use crate::dialect::tf::last_name;
use crate::graph::{Body, IN_NAME, NodeId, is_valid_name, stray_angle};
use crate::ir::{Ir, Loc};

/// Replaces each byte that is not `allowed` by a dot, and so a first `/`, `-` or `>`, and a stray `>`.
#[inline]
pub fn legalize<const N: usize>(name: impl Into<Vec<u8>>, allowed: &ByteSet<N>) -> String {
    let mut legal = name.into();
    if !allowed.has_all(&legal) {
        for byte in legal.iter_mut().filter(|byte| !allowed.has(**byte)) {
            *byte = b'.';
        }
    }
    if let [first @ (b'/' | b'-' | b'>'), ..] = &mut legal[..] {
        *first = b'.';
    }
    let mut end = legal.len();
    while let Some(position) = stray_angle(&legal[..end]) {
        (legal[position], end) = (b'.', position + 1);
    }
    String::from_utf8(legal).expect("what is allowed is ASCII")
}

/// The name that an op asks for; empty if it has none. Of several it is the last, since a node's
/// own name comes after those that it had before.
pub fn requested(ir: &Ir, loc: Loc) -> String {
    let name = last_name(ir, loc).unwrap_or_default();
    // A name that is no text is no valid one either.
    scan::as_text(name).map_or_else(|| legalize(name, &IN_NAME), str::to_owned)
}

/// Makes the names that the nodes ask for valid and unique, and lets `_class` follow.
///
/// The first to ask for a name keeps it, `privileged` nodes before the others. The rest get the
/// first free one of `name_1`, `name_2` and so on. A node without a name asks for its op's.
/// `stray_names` may stay although they have a stray `>`. Returns the entries of `_class` that name no node.
pub fn settle(body: &mut Body, privileged: &[NodeId], is_function: bool, stray_names: &HashSet<&str>) -> Vec<String> {
    let is_argument = body.argument_mask();
    // Each name that is taken, and the last suffix tried after it.
    let mut taken: HashMap<&str, usize> = HashMap::with_capacity(body.nodes.len());
    let mut is_settled = vec![false; body.nodes.len()];
    for id in privileged.iter().copied().chain(body.ids()) {
        let name = &*body[id].name;
        let is_legal = is_valid_name(name) && (stray_angle(name.as_bytes()).is_none() || stray_names.contains(name));
        let is_usable = is_legal || (is_function && is_argument[id.index()]);
        if let (true, Entry::Vacant(entry)) = (is_usable, taken.entry(name)) {
            entry.insert(0);
            is_settled[id.index()] = true;
        }
    }
    let mut made: HashMap<String, usize> = HashMap::new();
    let mut changes = Vec::new();
    let unsettled = || body.iter().filter(|(id, _)| !is_settled[id.index()]);
    for (id, node) in unsettled()
        .filter(|(_, node)| !node.name.is_empty())
        .chain(unsettled().filter(|(_, node)| node.name.is_empty()))
    {
        let stem = legalize(if node.name.is_empty() { &node.op.name } else { &node.name }.as_bytes(), &IN_NAME);
        let mut name = stem.clone();
        while taken.contains_key(&*name) || made.contains_key(&name) {
            let suffix = taken.get_mut(&*stem).or(made.get_mut(&stem)).expect("the stem was tried first");
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        made.insert(name.clone(), 0);
        changes.push((id, name));
    }
    // An entry goes on naming the node that kept the name, unless that is one of ours.
    let ours: HashSet<&str> =
        privileged.iter().filter(|id| !is_argument[id.index()]).map(|&id| &*body[id].name).collect();
    let is_orphan = |name: &str| !name.is_empty() && (!taken.contains_key(name) || ours.contains(name));
    let moved: HashMap<String, String> = changes
        .iter()
        .rev()
        .filter(|(id, _)| is_orphan(&body[*id].name))
        .map(|(id, name)| (body[*id].name.clone(), name.clone()))
        .collect();
    let is_dangling =
        |name: &&str| !taken.contains_key(name) && !moved.contains_key(*name) && !made.contains_key(*name);
    let mut dangling: Vec<String> =
        body.nodes.iter().flat_map(|node| node.colocations()).filter(is_dangling).map(str::to_owned).collect();
    dangling.sort_unstable();
    dangling.dedup();
    for (id, name) in changes {
        body[id].name = name;
    }
    if !moved.is_empty() {
        for node in &mut body.nodes {
            node.map_colocations(|name| Some(moved.get(name).map_or(name, String::as_str).to_owned()))
        }
    }
    dangling
}
