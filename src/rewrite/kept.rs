//! What a rewrite has to leave under its name.

use super::effects::is_placeholder;
use crate::graph::{Graph, split_port};

/// The placeholders of the main graph are kept in any case.
#[derive(Default)]
pub struct Kept {
    /// Tensors of the main graph, as `NAME` or `NAME:PORT`, and nodes without outputs. Other names are ignored.
    pub tensors: Vec<String>,
    pub functions: Vec<String>,
}

impl Kept {
    /// Runs a rewrite with the tensors among the main graph's results, which every rewrite keeps.
    pub(super) fn during<T>(&self, graph: &mut Graph, rewrite: impl FnOnce(&mut Graph) -> T) -> T {
        let body = &mut graph.main;
        let own = (body.results.len(), body.control_results.len());
        let (names, mut results, mut nodes) = (body.by_name(), Vec::new(), Vec::new());
        for (name, port) in self.tensors.iter().map(|tensor| split_port(tensor.trim_start_matches('^'))) {
            match names.get(name) {
                Some(&id) if (port as usize) < body[id].outputs.len() => results.push(id.output(port)),
                found => nodes.extend(found),
            }
        }
        nodes.extend(body.ids().filter(|&id| is_placeholder(&body[id])));
        body.results.extend(results);
        body.control_results.extend(nodes.into_iter().map(|id| (String::new(), id)));
        let outcome = rewrite(graph);
        graph.main.results.truncate(own.0);
        graph.main.control_results.truncate(own.1);
        outcome
    }
}
