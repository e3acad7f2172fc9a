//! Gives each operation of an island its own, for the passes that are told to leave no larger ones.

use foldhash::HashSet;

use crate::dialect::tf;
use crate::dialect::tf_executor::{self, FETCH, control, end_of};
use crate::ir::{Ir, NewOperation, Operation, Place, Value};
use crate::passes::pass::Aim;

/// TensorFlow drops the islands' control edges, for a later pass to make anew. To keep the model, the
/// operations of an island stay in their order, after what it waited for.
pub fn split_islands(ir: &mut Ir, islands: &[Operation], aim: Aim) {
    let (mut dropped, mut fetches) = (HashSet::default(), Vec::new());
    for &island in islands {
        if ir.body_before_terminator(island).next().is_none() {
            fill(ir, island);
        } else if tf_executor::wrapped(ir, island).is_none() {
            let old = control(ir, island);
            split(ir, island, aim);
            fetches.extend(ir.users(old));
            dropped.insert(old);
        }
    }
    fetches.sort_unstable();
    fetches.dedup();
    for fetch in fetches {
        let kept = Vec::from_iter(ir.operands(fetch).iter().copied().filter(|operand| !dropped.contains(operand)));
        ir.set_operands(fetch, &kept);
    }
}

/// An island that only yields gets an operation that passes the values on.
fn fill(ir: &mut Ir, island: Operation) {
    let end = end_of(ir, island);
    let operands = &ir.operands(end).to_vec();
    let (op, result_types) =
        ([tf::NO_OP, tf::IDENTITY, tf::IDENTITY_N][operands.len().min(2)], &ir.types_of_each(operands));
    let filler = ir.create(Place::Before(end), NewOperation { operands, result_types, ..ir.made_from(island, op) });
    ir.set_operands(end, &ir[filler].results.to_vec());
}

/// Afterwards only a fetch may still use the island's control.
fn split(ir: &mut Ir, island: Operation, aim: Aim) {
    let keeps_order = aim == Aim::SameModel;
    let mut waits_for = if keeps_order { ir.operands(island).to_vec() } else { Vec::new() };
    let mut controls = Vec::new();
    for inner in Vec::from_iter(ir.body_before_terminator(island)) {
        let own = tf_executor::wrap(ir, inner, &waits_for);
        ir.put(Place::Before(island), own);
        let own_end = end_of(ir, own);
        for (old, new) in ir[inner].results.iter().zip(ir[own].results.iter()) {
            ir.replace_uses_where(old, new, |_, found| found.user != own_end);
        }
        controls.push(control(ir, own));
        if keeps_order {
            waits_for = std::mem::take(&mut controls);
        }
    }
    let old = control(ir, island);
    if keeps_order {
        ir.replace_uses(old, waits_for[0]);
    } else if ir.users(old).any(|user| ir[user].name != FETCH) {
        let all_done = join(ir, island, &controls);
        ir.replace_uses_where(old, all_done, |ir, found| ir[found.user].name != FETCH);
    }
    ir.replace_results(island, ir.operands(end_of(ir, island)).to_vec());
    ir.erase(island);
}

/// The control of a new NoOp that waits for `controls`.
fn join(ir: &mut Ir, before: Operation, controls: &[Value]) -> Value {
    let no_op = ir.add_operation(ir.made_from(before, tf::NO_OP));
    let island = tf_executor::wrap(ir, no_op, controls);
    ir.put(Place::Before(before), island);
    control(ir, island)
}
