//! Rewrites a loop whose condition shares a stateful node with its body or its Exits.
//!
//! Copying that node into two functions would run it twice. So the whole frame becomes the body of
//! a new loop: the old LoopCond is then an ordinary predicate, which a new variable carries to the
//! next iteration, and what left through an Exit is carried likewise.

use super::nodes::{filler, forward, name_scope, passed_type, scalar};
use crate::base::error::Result;
use crate::graph::{Body, Node, NodeId, Output, UniqueNames, order};
use crate::ops::{Attr, OpKind};
use crate::proto::{DataType, TensorProto};

pub struct Rotated {
    pub members: Vec<NodeId>,
    pub loop_cond: NodeId,
    /// New nodes of the frame around this one.
    pub outside: Vec<NodeId>,
}

/// `must_run` are the members that run whatever needs them.
pub fn rotate(
    body: &mut Body,
    names: &mut UniqueNames,
    members: &[NodeId],
    loop_cond: NodeId,
    must_run: Vec<NodeId>,
) -> Result<Rotated> {
    let mut editor = Editor {
        scope: name_scope(&body[loop_cond].name).to_owned(),
        rotated: Rotated { members: members.to_vec(), loop_cond, outside: Vec::new() },
        body,
        names,
    };
    let (predicate, bool_type) = (loop_cond.output(0), DataType::DtBool);
    editor.turn_into_identity(loop_cond)?;
    let is_first =
        scalar(editor.name("first"), bool_type, TensorProto { bool_val: vec![true], ..TensorProto::default() });
    let goes_on = editor.variable(is_first, bool_type);
    let new_cond = editor.add("LoopCond", None, vec![goes_on.output(0)]);
    editor.rotated.loop_cond = new_cond;
    let next = editor.repeat(goes_on, predicate, bool_type);
    let done = editor.add("ControlTrigger", None, Vec::new());
    // An Enter or an Exit is no part of an iteration.
    let is_inside = |id: &NodeId| !matches!(editor.body[*id].kind(), OpKind::Enter | OpKind::Exit);
    editor.body[done].controls = must_run.into_iter().filter(is_inside).collect();
    editor.body[next].controls.push(done);
    let pivots = editor.add("Switch", Some(bool_type), vec![predicate, predicate]);
    let continues = editor.add("Identity", Some(bool_type), vec![pivots.output(1)]);

    let old_nexts: Vec<NodeId> =
        members.iter().copied().filter(|&id| editor.body[id].kind() == OpKind::NextIteration).collect();
    for &id in members {
        let node = &editor.body[id];
        if let Some(position) = node.inputs.iter().position(|input| order::is_back_edge(editor.body, input.node, id)) {
            let (dtype, value) = (passed_type(node, 0)?, editor.body[id].inputs.remove(position));
            let kept = editor.add("Switch", Some(dtype), vec![id.output(0), predicate]);
            let merge = editor.add("Merge", Some(dtype), vec![kept.output(0), value]);
            editor.repeat(id, merge.output(0), dtype);
        } else if node.kind() == OpKind::Exit {
            let dtype = passed_type(node, 0)?;
            let (inputs, controls) = (node.inputs.clone(), std::mem::take(&mut editor.body[id].controls));
            let value = editor.add("Identity", Some(dtype), inputs);
            editor.body[value].controls = controls;
            let start = filler(editor.name("filler"), dtype);
            let carrier = editor.variable(start, dtype);
            let kept = editor.add("Switch", Some(dtype), vec![carrier.output(0), predicate]);
            let merge = editor.add("Merge", Some(dtype), vec![value.output(0), kept.output(1)]);
            editor.repeat(carrier, merge.output(0), dtype);
            let last = editor.add("Switch", Some(dtype), vec![carrier.output(0), new_cond.output(0)]);
            editor.body[id].inputs = vec![last.output(0)];
        }
    }
    for id in old_nexts {
        editor.turn_into_identity(id)?;
        editor.body[id].controls.push(continues);
    }
    Ok(editor.rotated)
}

struct Editor<'a> {
    body: &'a mut Body,
    names: &'a mut UniqueNames,
    scope: String,
    rotated: Rotated,
}

impl Editor<'_> {
    fn name(&mut self, part: &str) -> String {
        self.names.claim(&format!("{}/{part}", self.scope))
    }

    fn add(&mut self, op: &str, dtype: Option<DataType>, inputs: Vec<Output>) -> NodeId {
        let attrs = dtype
            .map(|dtype| Attr::of_dtype("T", dtype))
            .into_iter()
            .chain((op == "Merge").then(|| Attr::of_int("N", 2)));
        let node = Node::builtin(self.name(op), op, attrs, inputs);
        let id = self.body.push(node);
        self.rotated.members.push(id);
        id
    }

    fn turn_into_identity(&mut self, id: NodeId) -> Result<()> {
        let node = &mut self.body[id];
        forward(node, node.inputs.clone())
    }

    /// The Merge of a new loop variable, as yet without a next value.
    fn variable(&mut self, start: Node, dtype: DataType) -> NodeId {
        let start = self.body.push(start);
        self.rotated.outside.push(start);
        let enter = self.add("Enter", Some(dtype), vec![start.output(0)]);
        self.add("Merge", Some(dtype), vec![enter.output(0)])
    }

    /// Gives a variable its next value, and returns the NextIteration.
    fn repeat(&mut self, merge: NodeId, value: Output, dtype: DataType) -> NodeId {
        let next = self.add("NextIteration", Some(dtype), vec![value]);
        self.body[merge].inputs.push(next.output(0));
        next
    }
}
