//! The location of a node: `fused["Op:", "name@function"]`, with its stack trace if it has one.

use foldhash::HashMap;

use super::Plan;
use crate::base::limits;
use crate::graph::traces::Frame;
use crate::graph::{Graph, Node};
use crate::ir::{Attr, Loc, LocData, Module};

pub struct Locator<'a> {
    plan: &'a Plan<'a>,
    /// Equal locations must be one, so that they get one alias. Only traces and original names
    /// can make them equal, so without those nothing is looked up.
    shared: Option<HashMap<Key, Loc>>,
    op_types: HashMap<String, Loc>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    File(String, i32),
    Name(Vec<u8>, Loc),
    CallSite(Loc, Loc),
    Fused(Option<Attr>, Vec<Loc>),
}

/// `parts` with notes, if there are any.
pub fn noted(module: &mut Module, notes: Option<Attr>, parts: &[Loc]) -> Loc {
    match (notes, parts) {
        (None, []) => Loc::UNKNOWN,
        (None, &[only]) => only,
        _ => module.fused_location(notes, parts),
    }
}

impl<'a> Locator<'a> {
    pub fn new(graph: &Graph, plan: &'a Plan) -> Self {
        let mut nodes = graph.bodies().flat_map(|(_, body)| &body.nodes);
        let can_repeat =
            plan.traces.iter().any(|traces| !traces.is_empty()) || nodes.any(|node| !original_names(node).is_empty());
        Self { plan, shared: can_repeat.then(HashMap::default), op_types: HashMap::default() }
    }

    /// `"Op:"`
    pub fn op_type(&mut self, module: &mut Module, op: &str) -> Loc {
        if let Some(&known) = self.op_types.get(op) {
            return known;
        }
        *self.op_types.entry(op.to_owned()).or_insert(module.name_location(&[op.as_bytes(), b":"], Loc::UNKNOWN))
    }

    pub fn node(&mut self, module: &mut Module, node: &Node, function: &str, op_type: Loc, notes: Option<Attr>) -> Loc {
        if self.shared.is_none() {
            let name = module.name_location(&pieces(&node.name, function), Loc::UNKNOWN);
            return module.fused_pair(notes, [op_type, name]);
        }
        let frames = self.frames(&node.name, function);
        let mut parts = vec![op_type];
        // Where notes hold the original names, the location has the node's own only.
        if !self.plan.keeps_everything && node.op.name != "NextIteration" {
            let functions = node.rare.iter().flat_map(|rare| &rare.debug_info.original_func_names).map(String::as_str);
            for (name, function) in original_names(node).iter().zip(functions.chain(std::iter::repeat(""))) {
                let frames = if frames.is_empty() { &self.frames(name, function) } else { &frames };
                parts.push(self.traced_name(module, name, function, frames));
            }
        }
        parts.push(self.traced_name(module, &node.name, function, &frames));
        let mut seen = foldhash::HashSet::default();
        parts.retain(|&part| seen.insert(part));
        self.share(Key::Fused(notes, parts.clone()), || module.fused_location(notes, &parts))
    }

    fn frames(&self, name: &str, function: &str) -> Vec<Frame<'a>> {
        let mut found =
            self.plan.traces.iter().map(|traces| traces.frames(name, (!function.is_empty()).then_some(function)));
        found.find(|frames| !frames.is_empty()).unwrap_or_default()
    }

    /// `callsite("name"(first frame) at callsite(second at ...))`
    fn traced_name(&mut self, module: &mut Module, name: &str, function: &str, frames: &[Frame]) -> Loc {
        let mut files = Vec::new();
        for &Frame { file, line } in frames.iter().take(limits::TRACE_FRAMES) {
            files.push(self.share(Key::File(file.to_owned(), line), || {
                let path = module.add_location_text(&[file.as_bytes()]);
                module.add_location(LocData::File { path, line: line as u32, column: 1 })
            }));
        }
        let (pieces, child) = (pieces(name, function), files.first().copied().unwrap_or_default());
        let name = self.share(Key::Name(pieces.concat(), child), || module.name_location(&pieces, child));
        let chain = files.into_iter().skip(1).rev().chain([name]);
        let call = |caller, callee| {
            self.share(Key::CallSite(callee, caller), || module.add_location(LocData::CallSite { callee, caller }))
        };
        chain.reduce(call).unwrap_or(name)
    }

    fn share(&mut self, key: Key, make: impl FnOnce() -> Loc) -> Loc {
        *self.shared.get_or_insert_default().entry(key).or_insert_with(make)
    }
}

fn original_names(node: &Node) -> &[String] {
    node.rare.as_ref().map_or(&[], |rare| &rare.debug_info.original_node_names)
}

fn pieces<'a>(name: &'a str, function: &'a str) -> [&'a [u8]; 3] {
    [name.as_bytes(), if function.is_empty() { b"" } else { b"@" }, function.as_bytes()]
}
