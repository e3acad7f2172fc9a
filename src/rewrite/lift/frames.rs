//! Finds the frame that each node runs in.

use foldhash::HashMap;

use super::NESTING;
use crate::base::error::{Result, bail, quoted};
use crate::graph::{Body, NodeId, order};
use crate::ops::{Attr, OpKind};

/// The frame of the body itself.
pub const ROOT: usize = 0;

#[derive(Default)]
pub struct Frame {
    name: String,
    /// Comes earlier in the list of frames.
    pub parent: usize,
    depth: usize,
    /// With the frame's own Enter and Exit nodes, and without the nodes of frames inside it.
    pub members: Vec<NodeId>,
}

impl Frame {
    /// What a message calls it.
    pub fn label(&self) -> String {
        if self.depth == 0 { "no frame".to_owned() } else { format!("frame {}", quoted(&self.name)) }
    }
}

pub fn find(body: &Body) -> Result<Vec<Frame>> {
    let mut frames = vec![Frame::default()];
    let mut by_name: HashMap<(usize, &[u8]), usize> = HashMap::default();
    // The frame in which a node's outputs arrive.
    let mut arrives = vec![ROOT; body.nodes.len()];
    for id in order::topological(body) {
        let node = &body[id];
        let mut sources = node.predecessors().filter(|&from| !order::is_back_edge(body, from, id));
        let first = sources.next();
        let mut frame = first.map_or(ROOT, |from| arrives[from.index()]);
        if let (Some(first), Some(other)) = (first, sources.find(|from| arrives[from.index()] != frame)) {
            let place =
                |from: NodeId| format!("{} in {}", quoted(&body[from].name), frames[arrives[from.index()]].label());
            bail!(
                "node {} has inputs from different frames: {} and {}",
                quoted(&node.name),
                place(first),
                place(other)
            );
        }
        match node.kind() {
            OpKind::Enter => {
                let name = node.attr("frame_name").and_then(Attr::bytes).map_or(&[][..], |name| name);
                let (parent, depth) = (frame, frames[frame].depth + 1);
                frame = *by_name.entry((parent, name)).or_insert_with(|| {
                    frames.push(Frame {
                        name: String::from_utf8_lossy(name).into(),
                        parent,
                        depth,
                        members: Vec::new(),
                    });
                    frames.len() - 1
                });
                if depth > NESTING {
                    bail!("{}: loops nest more than {NESTING} deep", frames[frame].label());
                }
            }
            OpKind::Exit | OpKind::NextIteration if frame == ROOT => {
                bail!("{} {} is in no frame: no Enter leads to it", node.op.name, quoted(&node.name));
            }
            _ => {}
        }
        frames[frame].members.push(id);
        arrives[id.index()] = if node.kind() == OpKind::Exit { frames[frame].parent } else { frame };
    }
    for (id, node) in body.iter() {
        for (position, from) in node.predecessors().enumerate() {
            let closes_loop = node.kind() == OpKind::Merge && position < node.inputs.len();
            if body[from].kind() == OpKind::NextIteration
                && !(closes_loop && arrives[from.index()] == arrives[id.index()])
            {
                bail!(
                    "{}: NextIteration {} leads to {}, and may only be the input of a Merge in its frame",
                    frames[arrives[from.index()]].label(),
                    quoted(&body[from].name),
                    quoted(&node.name)
                );
            }
        }
    }
    let returned = body.nodes.iter().filter(|node| node.kind() == OpKind::Retval).flat_map(|node| &node.inputs);
    if let Some(result) = body.results.iter().chain(returned).find(|result| arrives[result.node.index()] != ROOT) {
        let (frame, name) = (frames[arrives[result.node.index()]].label(), quoted(&body.tensor_name(*result)));
        bail!("{frame}: result {name} is inside the loop, where it has a value for each iteration");
    }
    Ok(frames)
}
