//! The `tf` dialect. All its ops have the generic form, and `ops` has their tables. The ones named
//! here are those that passes look for.

mod names;
mod types;
mod verify;

pub use self::names::{joined_names, last_name};
pub use self::types::{are_broadcastable, dtype, element_type, have_compatible_shapes};
use super::cf;
use super::definition::{Count, Definition, ops};
use crate::ir::{Ir, Operation};
use crate::proto::ArgDef;
use crate::syntax::Form;

/// Translation takes any op that a graph may have, so these have no rules on counts either.
const NAMED: Definition = Definition { regions: Count::AtLeast(0), ..Definition::PLAIN };
const CALLING: Definition = Definition { verify: verify::calling, ..NAMED };

ops! {
    after cf::END;
    CONST = "tf.Const" => Definition { form: Form { name_results: Some(|_, _, name| name(0, "cst")), ..Form::GENERIC }, ..NAMED };
    CAST = "tf.Cast" => NAMED;
    IDENTITY = "tf.Identity" => NAMED;
    IDENTITY_N = "tf.IdentityN" => NAMED;
    NO_OP = "tf.NoOp" => NAMED;
    TO_BOOL = "tf.ToBool" => NAMED;
    VAR_HANDLE = "tf.VarHandleOp" => NAMED;
    LEGACY_CALL = "tf.LegacyCall" => CALLING;
    PARTITIONED_CALL = "tf.PartitionedCall" => CALLING;
    STATEFUL_PARTITIONED_CALL = "tf.StatefulPartitionedCall" => CALLING;
    IF = "tf.If" => CALLING;
    CASE = "tf.Case" => CALLING;
    WHILE = "tf.While" => CALLING;
    IF_REGION = "tf.IfRegion" =>
        Definition { operands: Count::Exactly(1), regions: Count::Exactly(2), verify: verify::branching, ..NAMED };
    CASE_REGION = "tf.CaseRegion" =>
        Definition { operands: Count::Exactly(1), regions: Count::AtLeast(1), verify: verify::branching, ..NAMED };
    WHILE_REGION = "tf.WhileRegion" => Definition { regions: Count::Exactly(2), verify: verify::looping, ..NAMED };
    GENERATOR_DATASET = "tf.GeneratorDataset" => NAMED;
    GENERATOR_DATASET_REGION = "tf.GeneratorDatasetRegion" =>
        Definition { regions: Count::Exactly(3), verify: verify::generator, ..NAMED };
    YIELD = "tf.Yield" => Definition::terminator(Form::GENERIC, &[]);
}

/// The attributes that name what an op of this dialect calls.
pub fn callee_keys(ir: &Ir, operation: Operation) -> &'static [&'static str] {
    match ir[operation].name {
        LEGACY_CALL | PARTITIONED_CALL | STATEFUL_PARTITIONED_CALL => &["f"],
        IF => &["then_branch", "else_branch"],
        WHILE => &["cond", "body"],
        CASE => &["branches"],
        _ => &[],
    }
}

/// Whether the operation's region at `index` is the condition of a loop.
pub fn is_loop_condition(ir: &Ir, operation: Operation, index: usize) -> bool {
    ir[operation].name == WHILE_REGION && index == 0
}

/// An op of the dialect that has several outputs names its results after them.
pub(super) fn name_results(ir: &Ir, operation: Operation, name: &mut dyn FnMut(usize, &str)) {
    let Some(op) = ir.op_name(operation).strip_prefix("tf.").and_then(crate::ops::builtin) else { return };
    if op.dialect.is_none() || op.output_args().len() < 2 {
        return;
    }
    let mut position = 0;
    for (arg, len) in op.output_args().iter().zip(group_lengths(ir, operation, op.output_args(), Side::Results)) {
        if len > 0 {
            name(position, &arg.name);
        }
        position += len;
    }
}

/// The operands or the results of an operation.
#[derive(Clone, Copy)]
pub enum Side {
    Operands,
    Results,
}

/// How many operands or results belong to each of `args`. Without an attribute that says, the lists share evenly.
pub fn group_lengths(ir: &Ir, operation: Operation, args: &[ArgDef], side: Side) -> Vec<usize> {
    let (key, count) = match side {
        Side::Operands => ("operandSegmentSizes", ir.operands(operation).len()),
        Side::Results => ("resultSegmentSizes", ir[operation].results.len()),
    };
    if let Some(sizes) = ir.attr(operation, key).and_then(|sizes| ir.sizes(sizes)) {
        return sizes;
    }
    let is_list = |arg: &ArgDef| !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
    let lists = args.iter().filter(|arg| is_list(arg)).count();
    let each = count.saturating_sub(args.len() - lists).checked_div(lists).unwrap_or(0);
    args.iter().map(|arg| if is_list(arg) { each } else { 1 }).collect()
}
