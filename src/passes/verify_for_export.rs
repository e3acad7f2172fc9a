//! `tf-verify-for-export`: every function is one graph of islands that each wrap one operation.

use super::pass::Pass;
use crate::base::error::{Error, Result};
use crate::dialect::func;
use crate::dialect::tf_executor::{self, GRAPH, ISLAND};
use crate::ir::{Ir, Operation};

pub const PASS: Pass = Pass {
    name: "tf-verify-for-export",
    summary: "Fail unless every function is one graph of islands that each wrap one operation",
    options: &[],
    run: |ir, _| check(ir),
};

pub fn check(ir: &Ir) -> Result<()> {
    match func::functions(ir).find_map(|function| irregularity(ir, function)) {
        Some((cause, operation)) => Err(irregular(ir, cause, operation)),
        None => Ok(()),
    }
}

pub fn irregular(ir: &Ir, cause: &str, operation: Operation) -> Error {
    Error::new(format!("functions must be of a single Graph with single op Islands: {cause}")).at(ir[operation].offset)
}

pub const SEVERAL_BLOCKS: &str = "only single block functions are supported";
pub const MORE_THAN_A_GRAPH: &str = "function does not only contain a single tf_executor.graph";

/// Why a function is not one graph of single-op islands, in TensorFlow's words, and the operation to blame.
pub fn irregularity(ir: &Ir, function: Operation) -> Option<(&'static str, Operation)> {
    let Some(graph) = ir.only_block(ir.regions(function)[0]).and_then(|block| ir.first(block)) else {
        return Some((SEVERAL_BLOCKS, function));
    };
    if ir[graph].name != GRAPH {
        return Some(("first op in function is not a tf_executor.graph", graph));
    } else if tf_executor::only_graph(ir, function).is_none() {
        return Some((MORE_THAN_A_GRAPH, function));
    }
    let is_large = |&item: &Operation| ir[item].name == ISLAND && tf_executor::wrapped(ir, item).is_none();
    ir.body(graph).find(is_large).map(|island| ("tf_executor.island must perfectly wrap a single op", island))
}
