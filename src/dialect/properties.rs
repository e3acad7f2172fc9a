//! Sorts attributes into the two dictionaries of an operation.

use foldhash::HashMap;

use super::table::definition;
use super::tf_executor;
use crate::ir::{Attribute, Ir, Operation, Symbol};
use crate::ops::DialectOp;

/// The properties that MLIR fills in when an operation is made without them.
const DEFAULTS: [(&str, &str, &str); 8] = [
    ("tf.StringFormat", "placeholder", "%s"),
    ("tf.StringFormat", "strtemplate", "%s"),
    ("tf.TPUCompileMlirAndExecute", "mlir_module", ""),
    ("tf.VarHandleOp", "container", ""),
    ("tf.VarHandleOp", "shared_name", ""),
    ("tf.XlaHostCompute", "recv_key", ""),
    ("tf.XlaHostCompute", "send_key", ""),
    ("tf.XlaSharding", "sharding", ""),
];

/// Moves each attribute that its op declares into `<{}>`, where MLIR prints it. Passes need not
/// care which dictionary they write to, since this runs before their result is printed.
///
/// With `adds_defaults` an operation also gains the few properties that MLIR would give it.
pub fn settle_properties(ir: &mut Ir, adds_defaults: bool) {
    let mut settled: HashMap<(Symbol, Attribute, Attribute), (Attribute, Attribute)> = HashMap::default();
    for operation in ir.all_made() {
        let data = &ir[operation];
        if tf_executor::is_own(ir, operation) && data.attrs == Attribute::default() {
            continue;
        }
        let dicts = *settled
            .entry((data.name, data.properties, data.attrs))
            .or_insert_with(|| sorted(ir, operation, adds_defaults));
        (ir[operation].properties, ir[operation].attrs) = dicts;
    }
}

fn sorted(ir: &mut Ir, operation: Operation, adds_defaults: bool) -> (Attribute, Attribute) {
    let declared = definition(ir[operation].name).map_or(&[][..], |definition| definition.properties);
    let tf_op = ir.op_name(operation).strip_prefix("tf.").and_then(DialectOp::find);
    let is_property = |key: &str| declared.contains(&key) || tf_op.as_ref().is_some_and(|op| op.is_property(key));
    let (moved, attrs): (Vec<_>, _) =
        ir.entries(ir[operation].attrs).iter().copied().partition(|&(key, _)| is_property(&ir[key]));
    let mut properties = [ir.entries(ir[operation].properties), &moved].concat();
    for (_, key, text) in
        Vec::from_iter(DEFAULTS.into_iter().filter(|(op, ..)| adds_defaults && *op == ir.op_name(operation)))
    {
        properties.push((ir.symbol(key), ir.string_attr(text)));
    }
    (ir.dict_attr(properties), ir.dict_attr(attrs))
}
