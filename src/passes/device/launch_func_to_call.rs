//! `tf-device-convert-launch-func-to-tf-call`: a `tf_device.launch_func` becomes a call on its device.

use crate::dialect::tf::PARTITIONED_CALL;
use crate::dialect::tf_device::LAUNCH_FUNC;
use crate::ir::{Attribute, Ir, NewOperation, Operation, Symbol};
use crate::passes::pass::{Aim, Pass};

pub const PASS: Pass = Pass {
    name: "tf-device-convert-launch-func-to-tf-call",
    summary: "Replace each tf_device.launch_func by a tf.PartitionedCall on its device",
    options: &[],
    run: |ir, context| {
        for launch in ir.innermost_first(ir.root, |operation| ir[operation].name == LAUNCH_FUNC) {
            let call = replace_by_call(ir, launch, PARTITIONED_CALL, "func", ir.attr(launch, "device"));
            if context.aim == Aim::SameBytes {
                ir[call].loc = ir[ir.root].loc;
            }
        }
        Ok(())
    },
};

/// Puts a partitioned call in the place of `old`, whose attribute `callee_key` names the function.
pub fn replace_by_call(
    ir: &mut Ir,
    old: Operation,
    op: Symbol,
    callee_key: &str,
    device: Option<Attribute>,
) -> Operation {
    let (callee, empty) = (ir.attr(old, callee_key).expect("the verifier has seen a callee"), ir.string_attr(""));
    let properties =
        ir.named_dict([("config", empty), ("config_proto", empty), ("executor_type", empty), ("f", callee)]);
    let attrs = ir.named_dict(device.map(|device| ("device", device)));
    let (operands, result_types) = (&ir.operands(old).to_vec(), &ir.result_types(old).to_vec());
    ir.replace(old, NewOperation { operands, result_types, properties, attrs, ..ir.made_from(old, op) })
}
