//! Finds what the user names.

use crate::base::error::{Error, Result, bail, nearest, quoted};
use crate::graph::{Body, NodeId, Output, split_port};

/// The tensor `NAME` or `NAME:PORT`. `find` looks a name up, and `role` starts a message.
pub fn find_tensor(body: &Body, find: impl Fn(&str) -> Option<NodeId>, tensor: &str, role: &str) -> Result<Output> {
    let (name, port) = split_port(tensor);
    let Some(id) = find(name) else {
        let names = body.nodes.iter().filter(|node| !node.is_missing()).map(|node| &*node.name);
        return Err(Error::new(format!("{role} {} names no node", quoted(tensor))).with_hint(nearest(name, names)));
    };
    if port as usize >= body[id].outputs.len() {
        bail!("{role} {}: node {} has {} outputs", quoted(tensor), quoted(name), body[id].outputs.len());
    }
    Ok(id.output(port))
}
