//! Islands to plain functions.

use crate::base::error::{Result, bail, quoted};
use crate::ir::{Module, Op, Value};

/// Replaces each function's graph by the ops that its islands wrap. Their order is one that every
/// control edge allows, so the edges can go. TF1 control flow must have been lifted.
pub fn flatten(module: &mut Module) -> Result<()> {
    let mut inner_values: Vec<Option<Value>> = vec![None; module.value_count()];
    for function in module.functions().collect::<Vec<_>>() {
        let &[graph, terminator] = module.body(function) else { continue };
        let mut items = module.body(graph).to_vec();
        let fetch = items.pop().expect("a graph ends in a fetch");
        let mut ops: Vec<Op> = Vec::with_capacity(items.len() + 1);
        for item in items {
            let Some(inner) = module.wrapped_op(item) else {
                bail!("{} has no form in a plain function", quoted(&module[module[item].name]))
            };
            module[item]
                .results
                .iter()
                .zip(module[inner].results.iter())
                .for_each(|(outer, inner)| inner_values[outer.index()] = Some(inner));
            ops.push(inner);
        }
        let returned = module.split_operands(fetch).0.to_vec();
        module.set_operands(terminator, &returned);
        ops.push(terminator);
        for &op in &ops {
            module
                .operands_mut(op)
                .iter_mut()
                .for_each(|operand| *operand = inner_values[operand.index()].unwrap_or(*operand));
        }
        module.set_body(function, &ops);
    }
    Ok(())
}
