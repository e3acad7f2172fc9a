//! Ops that pass tensors on: identities, TF1 control flow, collectives.

use super::Facet::{Calls, Code, ComputesAll, Is, Maps, Patterns};
use super::Family;
use super::elementwise::like_first;
use crate::ops::Attr;
use crate::primitives::Value;
use crate::proto::DataType;
use crate::semantics::call::Call;
use crate::semantics::dims::{self, Step, UNKNOWN, conflict, known};
use crate::semantics::site::Site;
use crate::semantics::{Trait, calls};

pub const OPS: Family = &[
    (Is(Trait::Forwards), "Identity IdentityN RefIdentity"),
    (Is(Trait::KeepsValue), "Identity IdentityN RefIdentity DeepCopy Snapshot StopGradient PreventGradient"),
    (Calls(&calls::CALL), "PartitionedCall StatefulPartitionedCall"),
    (Calls(&calls::IF), "If StatelessIf"),
    (Calls(&calls::CASE), "Case StatelessCase"),
    (Calls(&calls::WHILE), "While StatelessWhile"),
    (
        Code(|site| site.set_from(0, site.input(0).clone())),
        "Identity Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy Copy CopyHost DebugIdentity
         DebugIdentityV2 DebugIdentityV3 DebugGradientIdentity Print _EagerConst Switch _SwitchN Enter Exit
         NextIteration RefIdentity DebugGradientRefIdentity RefSwitch RefEnter RefExit RefNextIteration",
    ),
    (Code(each), "IdentityN XlaOptimizationBarrier _ArrayToList _ListToArray"),
    (Code(merge), "Merge RefMerge _XlaMerge"),
    (Code(ref_select), "RefSelect"),
    (Code(ensure_shape), "EnsureShape"),
    (
        Code(like_first),
        "CheckPinned CollectivePermute CollectiveReduce CollectiveReduceV2 CollectiveReduceV3 CollectiveBcastSendV2
         CollectiveAllToAllV2 CollectiveAllToAllV3 CopyToMesh CopyToMeshGrad CrossReplicaSum NcclAllReduce
         NcclBroadcast NcclReduce Relayout RelayoutLike _NcclReduceRecv",
    ),
    (Code(replicated), "TPUReplicatedInput"),
    (Patterns("s -> s"), "TPUReplicatedOutput"),
    (Patterns("-> @shape"), "CollectiveBcastSend"),
    (Patterns("[n,..s] -> [n*@group_size,..s]"), "CollectiveGather"),
    (Patterns("[?,..s] -> [?,..s]"), "CollectiveGatherV2"),
    (Patterns("_ _ [?,..s] -> [?,..s]"), "UnbatchGrad"),
    (Code(|site| site.set_each(site.inputs.iter().map(|input| input.dims()))), "SymbolicGradient"),
    (Code(map_function), "MapDefun"),
    (Code(optional), "OptionalFromValue"),
    (Patterns("-> [?]"), "SerializeIterator"),
    (Patterns("-> $3"), "CollectiveBcastRecvV2"),
    (Code(batch), "Batch"),
    (Patterns("[?,..s] -> [?,..s]"), "Unbatch"),
    (
        Patterns("-> []"),
        "LoopCond ToBool DebugNanCount ComputeBatchSize GetOptions OptionalHasValue IteratorGetNextAsOptional
         IteratorFromStringHandle IteratorFromStringHandleV2 IteratorToStringHandle IteratorGetDevice
         DatasetCardinality DatasetToGraph DatasetToGraphV2 MultiDeviceIteratorFromStringHandle
         MultiDeviceIteratorToStringHandle MultiDeviceIteratorInit AnonymousSeedGenerator
         AnonymousRandomSeedGenerator CompressElement MutexLock GetSessionHandle GetSessionHandleV2",
    ),
    (
        Maps(|x| x),
        "Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy Copy CopyHost Print _EagerConst EnsureShape
         XlaSharding Identity",
    ),
    (ComputesAll(|call| Ok(call.list(0))), "IdentityN XlaOptimizationBarrier"),
    (ComputesAll(|_| Ok(Vec::new())), "NoOp"),
    (ComputesAll(assert), "Assert"),
    (Maps(|x| truth(&x)), "ToBool"),
];

fn each(site: &mut Site) -> Step {
    site.set_each(site.inputs.iter().map(|&input| input.clone()))
}

fn merge(site: &mut Site) -> Step {
    site.set(1, [])?;
    site.set(0, site.inputs.iter().fold(site.input(0).clone(), |joined, input| joined.join(input)))
}

/// The handles of all replicas hold the same.
fn replicated(site: &mut Site) -> Step {
    site.set(0, site.input(0).shape.clone())
}

fn ref_select(site: &mut Site) -> Step {
    site.set(0, site.inputs.iter().skip(1).fold(site.input(1).clone(), |joined, input| joined.join(input)))
}

fn ensure_shape(site: &mut Site) -> Step {
    let mut fact = site.input(0).clone();
    fact.shape.dims = dims::merge(fact.dims(), site.attr_shape("shape")?.as_deref())?;
    site.set(0, fact)
}

fn optional(site: &mut Site) -> Step {
    let dtypes = &known(site.node.attr("Toutput_types").and_then(Attr::list))?.r#type;
    let held =
        dtypes.iter().zip(site.inputs).map(|(&dtype, input)| (DataType::from_number(dtype), input.shape.dims.clone()));
    site.set_handle(0, held.collect::<Vec<_>>())
}

fn map_function(site: &mut Site) -> Step {
    let count =
        site.argument(0).try_fold(UNKNOWN, |count, index| dims::merge_size(count, site.split_first(index)?.0))?;
    site.set_each(site.attr_shapes("output_shapes")?.iter().map(|one| dims::chain([Some(&[count]), one.as_deref()])))
}

fn batch(site: &mut Site) -> Step {
    let count = site.inputs.len();
    for index in 0..count {
        site.set(index, dims::chain([Some(&[UNKNOWN]), site.split_first(index)?.1]))?;
    }
    site.set(count, [UNKNOWN, 3])?;
    site.set(count + 1, [])
}

/// A tensor as the condition of an If or a While.
pub fn truth(x: &Value) -> Value {
    match x.rank() {
        0 => x.not_equal(Value::zeros(x.dtype(), &[])),
        _ => x.count_as(DataType::DtInt64, 0..x.rank()).not_equal(0.0),
    }
}

fn assert(call: &Call) -> Step<Vec<Value>> {
    if call.value(0).is_traced() || call.number(0)? != 0 {
        return Ok(Vec::new());
    }
    let shown =
        call.list(1).into_iter().filter_map(|value| value.to_tensor().ok()).map(|tensor| match tensor.shape() {
            [] => tensor.element(0).to_json().to_string(),
            _ => format!("{tensor:?}"),
        });
    conflict!("the assertion failed: {}", Vec::from_iter(shown).join(" "))
}
