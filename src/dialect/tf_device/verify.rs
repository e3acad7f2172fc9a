//! The rules of the `tf_device` ops, apart from `replicate`.

use super::{RETURN, transfer_keys};
use crate::base::error::{Result, Severity, nearest};
use crate::dialect::definition::require;
use crate::dialect::func;
use crate::dialect::table::definition;
use crate::dialect::verifier::Verifier;
use crate::ir::Operation;

/// The last operation of the region at `index`, which must have one block.
pub(super) fn last_of(verifier: &Verifier, operation: Operation, index: usize, name: &str) -> Result<Operation> {
    Ok(verifier.ir.last(verifier.only_block(operation, index, name)?).expect("the block is not empty"))
}

pub(super) fn ends_in_return(verifier: &Verifier, operation: Operation, last: Operation) -> Result<()> {
    let ir = verifier.ir;
    // An op that belongs in other parents says so itself.
    let is_misplaced = definition(ir[last].name).is_some_and(|definition| !definition.parents.is_empty());
    if ir[last].name == RETURN || is_misplaced {
        return Ok(());
    }
    let message = format!("expects regions to end with 'tf_device.return', found '{}'", ir.op_name(last));
    let note = verifier
        .plain_error(operation, "in custom textual format, the absence of terminator implies 'tf_device.return'");
    Err(verifier.error(operation, message).followed_by(Severity::Note, note))
}

pub fn launch(verifier: &Verifier, launch: Operation) -> Result<()> {
    verifier.string_attr(launch, "device")?;
    ends_in_return(verifier, launch, last_of(verifier, launch, 0, "body")?)
}

pub fn cluster(verifier: &Verifier, cluster: Operation) -> Result<()> {
    if verifier.ir.attr(cluster, "policy").is_some() {
        verifier.string_attr(cluster, "policy")?;
    }
    ends_in_return(verifier, cluster, last_of(verifier, cluster, 0, "body")?)
}

pub fn launch_func(verifier: &Verifier, launch: Operation) -> Result<()> {
    verifier.string_attr(launch, "device")?;
    verifier.symbol_attr(launch, "func").map(drop)
}

pub fn cluster_func(verifier: &Verifier, cluster: Operation) -> Result<()> {
    let (ir, name) = (verifier.ir, verifier.symbol_attr(cluster, "func")?);
    if verifier.symbols.get(name).is_some_and(|found| ir[found].name == func::FUNC) {
        return Ok(());
    }
    let error = verifier.plain_error(cluster, format!("'func' attribute refers to an undefined function: {name}"));
    Err(error.with_hint(nearest(name, verifier.symbols.names())))
}

pub fn remote_run(verifier: &Verifier, run: Operation) -> Result<()> {
    verifier.symbol_attr(run, "callee")?;
    verifier.string_attr(run, "host")
}

pub fn transfer(verifier: &Verifier, transfer: Operation) -> Result<()> {
    transfer_keys(verifier.ir[transfer].name).into_iter().try_for_each(|key| verifier.string_attr(transfer, key))
}

pub fn parallel_execute(verifier: &Verifier, execute: Operation) -> Result<()> {
    let ir = verifier.ir;
    let regions = 0..ir.regions(execute).len();
    require!(verifier, execute, !regions.is_empty(), "must have at least one region.");
    let ends = regions.map(|index| last_of(verifier, execute, index, "regions")).collect::<Result<Vec<_>>>()?;
    let given = Vec::from_iter(ends.iter().flat_map(|&end| ir.types_of_each(ir.operands(end))));
    let promised = ir.result_types(execute);
    let agree = given.iter().zip(promised).all(|(given, promised)| given == promised);
    require!(verifier, execute, agree, "output types must be a concatenated list of output types for each regions.");
    let (given, promised) = (given.len(), promised.len());
    let rule = "must match the total number of outputs from all regions";
    require!(verifier, execute, given == promised, "number of output types ({promised}) {rule} ({given}).");
    ends.into_iter().try_for_each(|end| ends_in_return(verifier, execute, end))
}
