//! What is wrong with the TF1 loops of a body.

use foldhash::HashMap;

use super::Finding;
use super::rules::{CYCLE, MIXED_FRAMES, Rule};
use crate::base::error::quoted;
use crate::graph::{Node, NodeId, order};
use crate::inspect::view::View;
use crate::ops::{Attr, OpKind};

/// The frames of a body. The one outside all loops is 0.
struct Frames<'a> {
    /// The parent and the name of each.
    all: Vec<(usize, &'a [u8])>,
    places: HashMap<(usize, &'a [u8]), usize>,
}

impl<'a> Frames<'a> {
    /// The frame that the outputs of a node go to, if its inputs are in `frame`.
    fn after(&mut self, node: &'a Node, frame: usize) -> usize {
        match node.kind() {
            OpKind::Enter => {
                let inner = (frame, node.attr("frame_name").and_then(Attr::bytes).map_or(&[][..], |name| name));
                *self.places.entry(inner).or_insert_with(|| {
                    self.all.push(inner);
                    self.all.len() - 1
                })
            }
            OpKind::Exit => self.all[frame].0,
            _ => frame,
        }
    }

    fn describe(&self, frame: usize) -> String {
        match frame {
            0 => "outside any loop".to_owned(),
            _ => format!("in the loop {}", quoted(&String::from_utf8_lossy(self.all[frame].1))),
        }
    }
}

pub fn findings(view: View) -> Vec<Finding> {
    let body = view.body;
    if !body.nodes.iter().any(|node| matches!(node.kind(), OpKind::Enter | OpKind::Exit | OpKind::NextIteration)) {
        return Vec::new();
    }
    let mut findings = Vec::new();
    let mut frames = Frames { all: vec![(0, &[])], places: HashMap::default() };
    // The frame of each node's outputs. It is `None` after a fault, so that one fault gives one finding.
    let mut frame_of: Vec<Option<usize>> = vec![None; body.nodes.len()];
    for id in order::topological(body).into_iter().filter(|&id| !body[id].is_missing()) {
        let node = &body[id];
        let mut report =
            |rule: Rule, message| findings.push(rule.finding(view.function_name(), Some(node.name.clone()), message));
        let is_forward = |source: &NodeId| !order::is_back_edge(body, *source, id);
        if !node.inputs.is_empty() && !node.inputs.iter().any(|input| is_forward(&input.node)) {
            report(CYCLE, "all its inputs come round the loop, so it never starts".to_owned());
            continue;
        }
        let sources = node.predecessors().filter(is_forward).map(|source| Some((source, frame_of[source.index()]?)));
        let Some(sources) = sources.collect::<Option<Vec<_>>>() else { continue };
        let frame = sources.first().map_or(0, |&(_, frame)| frame);
        if let Some(&(other, its_frame)) = sources.iter().find(|&&(_, its_frame)| its_frame != frame) {
            let [first, other] = [sources[0].0, other].map(|source| quoted(&body[source].name));
            report(
                MIXED_FRAMES,
                format!("input {first} is {}, and {other} is {}", frames.describe(frame), frames.describe(its_frame)),
            );
        } else if frame == 0 && node.kind() == OpKind::Exit {
            report(MIXED_FRAMES, "it leaves a loop, and is outside any".to_owned());
        } else {
            frame_of[id.index()] = Some(frames.after(node, frame));
        }
    }
    for (id, merge) in body.iter() {
        for source in merge.predecessors().filter(|&source| order::is_back_edge(body, source, id)) {
            if let Some((own, theirs)) = frame_of[id.index()].zip(frame_of[source.index()]).filter(|(a, b)| a != b) {
                let (own, name, theirs) = (frames.describe(own), quoted(&body[source].name), frames.describe(theirs));
                let message = format!("it is {own}, and input {name} is {theirs}");
                findings.push(MIXED_FRAMES.finding(view.function_name(), Some(merge.name.clone()), message));
            }
        }
    }
    findings
}
