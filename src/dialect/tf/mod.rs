//! The `tf` dialect. All its ops have the generic form, and `ops` has their tables. The ones named
//! here are those that passes look for.

pub mod attr;
mod build;
pub mod constant;
pub mod derive;
pub mod instance;
mod names;
pub mod refine;
pub mod tensor;
pub mod traits;
pub mod types;
mod verify;

pub use self::build::build;
pub use self::names::{joined_names, last_name};
pub use self::types::{are_broadcastable, dtype, have_compatible_shapes};
use super::definition::{Count, Definition, Traits, ops};
use crate::ir::{Ir, Operation};
use crate::proto::ArgDef;
use crate::semantics::calls::{self, CallShape};
use crate::semantics::{self, Semantics, Trait};
use crate::syntax::Form;

/// Translation takes any op that a graph may have, so these have no rules on counts either.
const NAMED: Definition = Definition { regions: Count::AtLeast(0), ..Definition::PLAIN };
const CALLING: Definition = Definition { verify: verify::calling, ..NAMED };

ops! {
    after super::tensor::END;
    CONST = "tf.Const" => Definition { form: Form { name_results: Some(|_, _, name| name(0, "cst")), ..Form::GENERIC }, ..NAMED };
    CAST = "tf.Cast" => NAMED;
    IDENTITY = "tf.Identity" => NAMED;
    IDENTITY_N = "tf.IdentityN" => NAMED;
    NO_OP = "tf.NoOp" => NAMED;
    TO_BOOL = "tf.ToBool" => NAMED;
    VAR_HANDLE = "tf.VarHandleOp" => NAMED;
    LEGACY_CALL = "tf.LegacyCall" => CALLING;
    PARTITIONED_CALL = "tf.PartitionedCall" => Definition { verify: verify::partitioned_call, ..CALLING };
    STATEFUL_PARTITIONED_CALL = "tf.StatefulPartitionedCall" => CALLING;
    IF = "tf.If" => CALLING;
    CASE = "tf.Case" => CALLING;
    WHILE = "tf.While" => CALLING;
    IF_REGION = "tf.IfRegion" =>
        Definition { operands: Count::Exactly(1), regions: Count::Exactly(2), verify: verify::branching, ..NAMED }.with(Traits::HOLDER);
    CASE_REGION = "tf.CaseRegion" =>
        Definition { operands: Count::Exactly(1), regions: Count::AtLeast(1), verify: verify::branching, ..NAMED }.with(Traits::HOLDER);
    WHILE_REGION = "tf.WhileRegion" => Definition { regions: Count::Exactly(2), verify: verify::looping, ..NAMED }.with(Traits::HOLDER);
    GENERATOR_DATASET = "tf.GeneratorDataset" => NAMED;
    GENERATOR_DATASET_REGION = "tf.GeneratorDatasetRegion" =>
        Definition { regions: Count::Exactly(3), verify: verify::generator, ..NAMED };
    YIELD = "tf.Yield" => Definition::terminator(Form::GENERIC, &[]);
}

/// The record of the operation's op. It is empty outside the `tf` dialect.
pub fn semantics(ir: &Ir, operation: Operation) -> &'static Semantics {
    semantics::of_name(ir.op_name(operation).strip_prefix("tf.").unwrap_or_default())
}

fn call_shape(ir: &Ir, operation: Operation) -> Option<&'static CallShape> {
    // A graph has no op for it: there, the node's op is the function.
    if ir[operation].name == LEGACY_CALL { Some(&calls::CALL) } else { semantics(ir, operation).calls }
}

/// The attributes that name what an op of this dialect calls.
pub fn callee_keys(ir: &Ir, operation: Operation) -> &'static [&'static str] {
    call_shape(ir, operation).map_or(&[], |shape| shape.keys)
}

/// How many operands choose what the operation calls. The others are the arguments.
pub fn selector_count(ir: &Ir, operation: Operation) -> usize {
    call_shape(ir, operation).map_or(0, |shape| shape.selectors)
}

/// Whether each result is the operand at its place.
pub fn forwards(ir: &Ir, operation: Operation) -> bool {
    semantics(ir, operation).is(Trait::Forwards)
}

/// Whether each result stands for the resource that the operand at its place does.
pub fn forwards_handles(ir: &Ir, operation: Operation) -> bool {
    ir[operation].name == CAST || forwards(ir, operation)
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
