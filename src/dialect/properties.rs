//! Sorts attributes into the two dictionaries of an operation.

use foldhash::HashMap;

use super::table::definition;
use crate::ir::{Attribute, Ir, Operation, Symbol};
use crate::ops::DialectOp;

/// Moves each attribute that its op declares into `<{}>`, where MLIR prints it. Passes need not
/// care which dictionary they write to, since this runs before their result is printed.
pub fn settle_properties(ir: &mut Ir) {
    let mut settled: HashMap<(Symbol, Attribute, Attribute), (Attribute, Attribute)> = HashMap::default();
    for operation in ir.innermost_first(ir.root, |operation| ir[operation].attrs != Attribute::default()) {
        let data = &ir[operation];
        let dicts = *settled.entry((data.name, data.properties, data.attrs)).or_insert_with(|| sorted(ir, operation));
        (ir[operation].properties, ir[operation].attrs) = dicts;
    }
}

fn sorted(ir: &mut Ir, operation: Operation) -> (Attribute, Attribute) {
    let declared = definition(ir[operation].name).map_or(&[][..], |definition| definition.properties);
    let tf_op = ir.op_name(operation).strip_prefix("tf.").and_then(DialectOp::find);
    let is_property = |key: &str| declared.contains(&key) || tf_op.as_ref().is_some_and(|op| op.is_property(key));
    let (moved, attrs): (Vec<_>, _) =
        ir.entries(ir[operation].attrs).iter().copied().partition(|&(key, _)| is_property(&ir[key]));
    let properties = [ir.entries(ir[operation].properties), &moved].concat();
    (ir.dict_attr(properties), ir.dict_attr(attrs))
}
