//! Gives each operation of an island its own, for the passes that are told to leave no larger ones.

use foldhash::HashSet;

use crate::dialect::tf_executor::{self, FETCH, control};
use crate::ir::{Ir, Operation, Place};
use crate::passes::islands::{dissolve, fill_empty, is_empty, isolate, no_op_after};
use crate::passes::pass::Aim;

/// TensorFlow drops the islands' control edges, for a later pass to make anew. To keep the model, the
/// operations of an island stay in their order, after what it waited for.
pub fn split_islands(ir: &mut Ir, islands: &[Operation], aim: Aim) {
    let (mut dropped, mut fetches) = (HashSet::default(), Vec::new());
    for &island in islands {
        if is_empty(ir, island) {
            fill_empty(ir, aim, island);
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

/// Afterwards only a fetch may still use the island's control.
fn split(ir: &mut Ir, island: Operation, aim: Aim) {
    let keeps_order = aim == Aim::SameModel;
    let mut waits_for = if keeps_order { ir.operands(island).to_vec() } else { Vec::new() };
    let mut controls = Vec::new();
    for inner in Vec::from_iter(ir.body_before_terminator(island)) {
        let own = isolate(ir, inner, &waits_for, Place::Before(island));
        controls.push(control(ir, own));
        if keeps_order {
            waits_for = std::mem::take(&mut controls);
        }
    }
    let old = control(ir, island);
    if keeps_order {
        ir.replace_uses(old, waits_for[0]);
    } else if ir.users(old).any(|user| ir[user].name != FETCH) {
        let all_done = no_op_after(ir, aim, &controls, island);
        ir.replace_uses_where(old, all_done, |ir, found| ir[found.user].name != FETCH);
    }
    dissolve(ir, island);
}
