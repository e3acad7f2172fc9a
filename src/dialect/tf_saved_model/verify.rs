//! The rules of the `tf_saved_model` ops.

use super::{exported_names, held_type};
use crate::base::error::Result;
use crate::dialect::definition::require;
use crate::dialect::func::function_type;
use crate::dialect::tf::have_compatible_shapes;
use crate::dialect::verifier::Verifier;
use crate::ir::{AttributeData, Operation};

pub fn global_tensor(verifier: &Verifier, global: Operation) -> Result<()> {
    let ir = verifier.ir;
    verifier.string_attr(global, "sym_name")?;
    verifier.required_attr(global, "type", "any type attribute", |data| matches!(data, AttributeData::Type(_)))?;
    let held = held_type(ir, global).expect("it was checked");
    if let Some(value) = ir.attr(global, "value") {
        let AttributeData::Elements(_, ty) = ir[value] else {
            let rule = "attribute 'value' failed to satisfy constraint: constant vector/tensor attribute";
            return Err(verifier.error(global, rule));
        };
        if !ir.is_tensor(held) || !have_compatible_shapes(ir, held, ty) {
            return Err(
                verifier.plain_error(global, "'type' and 'value' attributes should have compatible tensor types")
            );
        }
    }
    if ir.attr(global, "is_mutable").is_none() && ir.element_count(held).is_none() {
        let rule = "'type' attribute for immutable 'tf_saved_model.global_tensor' should have a static shape";
        return Err(verifier.plain_error(global, rule));
    }
    Ok(())
}

pub fn asset(verifier: &Verifier, asset: Operation) -> Result<()> {
    verifier.string_attr(asset, "filename")?;
    verifier.string_attr(asset, "sym_name")
}

pub fn session_initializer(verifier: &Verifier, initializer: Operation) -> Result<()> {
    let ir = verifier.ir;
    let lists_symbols = |data: &AttributeData| matches!(data, AttributeData::Array(items) if items.iter().all(|&item| ir.referenced(item).is_some()));
    let list = verifier.required_attr(initializer, "initializers", "symbol ref array attribute", lists_symbols)?;
    for &reference in ir.items(list).unwrap_or_default() {
        let function = verifier.symbols.resolve(ir, reference);
        let Some((function, (_, results))) = function.and_then(|found| Some((found, function_type(ir, found)?))) else {
            return Err(verifier.error(initializer, "the initializer function does not exist"));
        };
        let names = exported_names(ir, function).len();
        require!(verifier, initializer, results.is_empty(), "the initializer function should have no output");
        require!(verifier, initializer, names > 0, "the initializer function should be exported");
        require!(verifier, initializer, names == 1, "the initializer function should have only one exported names");
    }
    Ok(())
}
