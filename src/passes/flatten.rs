//! `tf-executor-to-functional-conversion`: the operations of a graph's islands take the graph's place.

use crate::base::error::{Error, Result, quoted};
use crate::dialect::tf_executor::{GRAPH, ISLAND, end_of};
use crate::ir::{Ir, Operation, Place};

/// The islands' order is one that every control edge allows, so the edges can go. TF1 control flow
/// must have been lifted.
pub fn flatten(ir: &mut Ir) -> Result<()> {
    ir.innermost_first(ir.root, |operation| ir[operation].name == GRAPH)
        .into_iter()
        .try_for_each(|graph| lift(ir, graph))
}

fn lift(ir: &mut Ir, graph: Operation) -> Result<()> {
    let items: Vec<Operation> = ir.body_before_terminator(graph).collect();
    if let Some(&item) = items.iter().find(|&&item| ir[item].name != ISLAND) {
        let message = "op is not supported for lifting out of tf_executor.graph, expected tf_executor.island";
        return Err(Error::new(format!("{} {message}", quoted(ir.op_name(item)))).at(ir[item].offset));
    }
    for island in items {
        for inner in Vec::from_iter(ir.body_before_terminator(island)) {
            ir.put(Place::Before(graph), inner);
        }
        ir.replace_results(island, ir.operands(end_of(ir, island)).to_vec());
    }
    ir.replace_results(graph, ir.operands(end_of(ir, graph)).to_vec());
    ir.erase(graph);
    Ok(())
}
