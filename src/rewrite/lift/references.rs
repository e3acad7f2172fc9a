//! Functions take and return values, so a reference does not survive their boundary.

use super::nodes::{forward, short};
use crate::base::error::{Error, Result, quoted};
use crate::graph::{Body, Editor, Node, order};
use crate::ops::OpKind;

/// Whether a copy of the node with the same `shared_name` gives the same reference.
pub fn is_ref_variable(node: &Node) -> bool {
    node.is("VariableV2") || node.is("Variable")
}

/// Lets nodes that only passed a reference on take a value. Fails for those that need the reference.
pub fn settle(body: &mut Body) -> Result<()> {
    let has_reference = |node: &Node| {
        node.outputs.iter().any(|dtype| dtype.is_ref()) || node.op.input_args().iter().any(|arg| arg.is_ref)
    };
    if !body.nodes.iter().any(has_reference) {
        return Ok(());
    }
    for id in order::topological(body) {
        let node = &body[id];
        let expected = node.declared_inputs();
        let mut inputs = node.inputs.iter().zip(expected);
        let Some((&input, _)) = inputs.find(|&(&input, dtype)| dtype.is_ref() && body.dtype(input) == dtype.base())
        else {
            continue;
        };
        if !node.is("RefIdentity") {
            let message = format!(
                "node {} ({}) needs {} as a reference, which cannot pass into or out of a function",
                quoted(&node.name),
                node.op.name,
                quoted(&body.tensor_name(input)),
            );
            return Err(Error::new(message).with_hint("use resource variables, or freeze the graph".to_owned()));
        }
        forward(&mut body[id], vec![input])?;
    }
    read_operands(body);
    Ok(())
}

/// Reads the references that a conditional or a loop takes, which MLIR's verifier demands. As in
/// TF1, that is not done before its other inputs are there.
fn read_operands(body: &mut Body) {
    let is_argument = body.argument_mask();
    let mut editor = Editor::new(body);
    for id in editor.ids() {
        let node = &editor[id];
        let is_call = matches!(node.kind(), OpKind::If | OpKind::Case | OpKind::While);
        if !is_call || !node.inputs.iter().any(|&input| editor.dtype(input).is_ref()) {
            continue;
        }
        let controls = node.predecessors().filter(|from| is_argument.get(from.index()) != Some(&true)).collect();
        let ready = editor.add(Node { controls, ..Node::forwarder(format!("{}/ready", node.name), Vec::new(), &[]) });
        for (position, input) in editor[id].inputs.clone().into_iter().enumerate() {
            if editor.dtype(input).is_ref() {
                let name = format!("{}/read", short(&editor[id].name));
                let read = Node::forwarder(name, vec![input], &[editor.dtype(input).base()]);
                let read = editor.add(Node { controls: vec![ready], ..read });
                editor.set_input(id, position, read.output(0));
            }
        }
    }
    editor.finish();
}
