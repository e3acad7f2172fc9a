//! The location of a node: `fused["Op:", "name@function"]`, with its stack trace if it has one.

use foldhash::HashMap;

use super::Plan;
use crate::base::limits;
use crate::graph::traces::Frame;
use crate::graph::{Graph, Node};
use crate::ir::{Attribute, Ir, Loc, LocData};

pub struct Locator<'a> {
    plan: &'a Plan<'a>,
    /// Equal locations must be one, so that they get one alias. Only traces and original names
    /// can make them equal, so without those nothing is looked up.
    shared: Option<HashMap<Key, Loc>>,
    op_types: HashMap<String, Loc>,
    /// How many more bytes of stack traces may be shown.
    spare_bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    File(String, i32),
    Name(Vec<u8>, Loc),
    CallSite(Loc, Loc),
    Fused(Option<Attribute>, Vec<Loc>),
}

impl<'a> Locator<'a> {
    pub fn new(graph: &Graph, plan: &'a Plan) -> Self {
        let mut nodes = graph.bodies().flat_map(|(_, body)| &body.nodes);
        let can_repeat = plan.traces.iter().any(|traces| !traces.is_empty())
            || nodes.any(|node| node.extras.is_some() && !plan.convention.earlier_names(node).is_empty());
        let spare_bytes = plan.convention.trace_allowance(&plan.traces);
        Self { plan, shared: can_repeat.then(HashMap::default), op_types: HashMap::default(), spare_bytes }
    }

    /// `"Op:"`
    pub fn op_type(&mut self, ir: &mut Ir, op: &str) -> Loc {
        if let Some(&known) = self.op_types.get(op) {
            return known;
        }
        *self.op_types.entry(op.to_owned()).or_insert(ir.name_location(&[op.as_bytes(), b":"], Loc::UNKNOWN))
    }

    pub fn node(&mut self, ir: &mut Ir, node: &Node, function: &str, op_type: Loc, notes: Option<Attribute>) -> Loc {
        if self.shared.is_none() {
            let name = ir.name_location(&pieces(&node.name, function), Loc::UNKNOWN);
            return ir.fused_pair(notes, [op_type, name]);
        }
        let frames = self.frames(&node.name, function);
        let mut parts = vec![op_type];
        for (name, function) in self.plan.convention.earlier_names(node) {
            let frames = if frames.is_empty() { &self.frames(name, function) } else { &frames };
            parts.push(self.traced_name(ir, name, function, frames));
        }
        parts.push(self.traced_name(ir, &node.name, function, &frames));
        let mut seen = foldhash::HashSet::default();
        parts.retain(|&part| seen.insert(part));
        self.share(Key::Fused(notes, parts.clone()), || ir.fused_location(notes, &parts))
    }

    fn frames(&mut self, name: &str, function: &str) -> Vec<Frame<'a>> {
        const BYTES_AROUND_A_FILE: usize = "callsite(\"\":1:1 at )".len();
        if self.spare_bytes == 0 {
            return Vec::new();
        }
        let function = (!function.is_empty()).then_some(function);
        let mut found = self.plan.traces.iter().map(|traces| traces.first_frames(name, function, limits::TRACE_FRAMES));
        let frames = found.find(|frames| !frames.is_empty()).unwrap_or_default();
        let bytes = frames.iter().map(|frame| frame.file.len() + BYTES_AROUND_A_FILE).sum();
        self.spare_bytes = self.spare_bytes.saturating_sub(bytes);
        frames
    }

    /// `callsite("name"(first frame) at callsite(second at ...))`
    fn traced_name(&mut self, ir: &mut Ir, name: &str, function: &str, frames: &[Frame]) -> Loc {
        let mut files = Vec::new();
        for &Frame { file, line } in frames {
            files.push(self.share(Key::File(file.to_owned(), line), || {
                let path = ir.add_location_text(&[file.as_bytes()]);
                ir.add_location(LocData::File { path, line: line as u32, column: 1 })
            }));
        }
        let (pieces, child) = (pieces(name, function), files.first().copied().unwrap_or_default());
        let name = self.share(Key::Name(pieces.concat(), child), || ir.name_location(&pieces, child));
        let chain = files.into_iter().skip(1).rev().chain([name]);
        let call = |caller, callee| {
            self.share(Key::CallSite(callee, caller), || ir.add_location(LocData::CallSite { callee, caller }))
        };
        chain.reduce(call).unwrap_or(name)
    }

    fn share(&mut self, key: Key, make: impl FnOnce() -> Loc) -> Loc {
        *self.shared.get_or_insert_default().entry(key).or_insert_with(make)
    }
}

fn pieces<'a>(name: &'a str, function: &'a str) -> [&'a [u8]; 3] {
    [name.as_bytes(), if function.is_empty() { b"" } else { b"@" }, function.as_bytes()]
}
