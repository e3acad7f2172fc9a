//! The rules of the `tf` ops that call functions or hold regions.

use super::{WHILE, YIELD, callee_keys, selector_count};
use crate::base::error::Result;
use crate::dialect::builtin;
use crate::dialect::definition::require;
use crate::dialect::func::function_type;
use crate::dialect::verifier::Verifier;
use crate::ir::{AttributeData, Block, Ir, Operation, Symbol};
use crate::semantics::calls;

pub fn calling(verifier: &Verifier, operation: Operation) -> Result<()> {
    let ir = verifier.ir;
    let (name, operands, results) = (ir[operation].name, ir.operands(operation).len(), ir[operation].results.len());
    let selectors = selector_count(ir, operation);
    for &key in callee_keys(ir, operation) {
        for callee in verifier.callees(operation, key)?.into_iter().filter(|_| verifier.is_strict()) {
            let (takes, gives) = function_type(ir, callee).map_or((0, 0), |ty| (ty.0.len(), ty.1.len()));
            require!(verifier, operation, operands >= selectors, "expected 1 or more operands, but found 0");
            let (passed, wanted) =
                (operands - selectors, if (name, key) == (WHILE, calls::CONDITION) { 1 } else { results });
            require!(verifier, operation, takes == passed, "passes {passed} inputs to '{key}', which takes {takes}");
            require!(verifier, operation, gives == wanted, "needs {wanted} results of '{key}', which gives {gives}");
        }
    }
    Ok(())
}

/// A `tf.PartitionedCall` may name a function of an inner module, as `@module::@function`.
pub fn partitioned_call(verifier: &Verifier, call: Operation) -> Result<()> {
    let ir = verifier.ir;
    let (outermost, inner) = match ir.attr(call, "f").map(|callee| &ir[callee]) {
        Some(AttributeData::SymbolRef(path)) if path.len() > 1 => (path[0], &path[1..]),
        _ => return calling(verifier, call),
    };
    let module = verifier.symbols.get(&ir[outermost]);
    let callee = module.and_then(|module| inner.iter().try_fold(module, |module, &name| member(ir, module, name)));
    let Some((inputs, results)) = callee.and_then(|callee| function_type(ir, callee)) else {
        return Err(verifier.error(call, "'f' attribute refers to an undefined function of an inner module"));
    };
    let (passed, takes) = (ir.operands(call).len(), inputs.len());
    require!(verifier, call, passed == takes, "passes {passed} inputs to 'f', which takes {takes}");
    let (wanted, gives) = (ir[call].results.len(), results.len());
    require!(verifier, call, wanted == gives, "needs {wanted} results of 'f', which gives {gives}");
    Ok(())
}

fn member(ir: &Ir, module: Operation, name: Symbol) -> Option<Operation> {
    let mut members = ir.body(module).filter(|_| ir[module].name == builtin::MODULE);
    members.find(|&member| ir.symbol_name(member) == &ir[name])
}

/// The region's block and the number of values that it yields.
fn yielding(verifier: &Verifier, operation: Operation, index: usize, name: &str) -> Result<(Block, usize)> {
    let (ir, block) = (verifier.ir, verifier.only_block(operation, index, name)?);
    let last = ir.last(block).expect("the block is not empty");
    require!(
        verifier,
        operation,
        ir[last].name == YIELD,
        "expects regions to end with 'tf.Yield', found '{}'",
        ir.op_name(last)
    );
    Ok((block, ir.operands(last).len()))
}

/// `tf.IfRegion` and `tf.CaseRegion`.
pub fn branching(verifier: &Verifier, operation: Operation) -> Result<()> {
    let (ir, results) = (verifier.ir, verifier.ir[operation].results.len());
    for index in 0..ir.regions(operation).len() {
        let (block, yielded) = yielding(verifier, operation, index, "branches")?;
        require!(verifier, operation, ir.arguments(block).is_empty(), "region #{index} should have no arguments");
        let message = || format!("branch #{index} results (size = {yielded}) should have the same number of values");
        require!(verifier, operation, yielded == results, "{} as results (size = {results})", message());
    }
    Ok(())
}

/// The condition of a `tf.WhileRegion` may yield the loop's values after its verdict.
pub fn looping(verifier: &Verifier, operation: Operation) -> Result<()> {
    let (ir, count) = (verifier.ir, verifier.ir.operands(operation).len());
    let (condition, verdicts) = yielding(verifier, operation, 0, "cond")?;
    let (body, yielded) = yielding(verifier, operation, 1, "body")?;
    let is_verdict = verdicts == 1 || verdicts == 1 + count;
    require!(verifier, operation, is_verdict, "condition should yield a tensor<i1> and forward the arguments");
    for (found, what) in [
        (ir[operation].results.len(), "results"),
        (ir.arguments(condition).len(), "condition inputs"),
        (ir.arguments(body).len(), "body inputs"),
        (yielded, "body results"),
    ] {
        let same = "should have the same number of values as";
        require!(verifier, operation, found == count, "inputs (size = {count}) {same} {what} (size = {found})");
    }
    Ok(())
}

pub fn generator(verifier: &Verifier, operation: Operation) -> Result<()> {
    let regions = ["init", "next", "finalize"].into_iter().enumerate();
    regions.map(|(index, name)| yielding(verifier, operation, index, name)).try_for_each(|found| found.map(drop))
}
