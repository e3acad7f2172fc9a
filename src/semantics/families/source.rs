//! Ops without inputs, and others whose attributes give their shapes.

use super::Facet::{Code, Computes, Is, Patterns};
use super::Family;
use crate::ops::Attr;
use crate::primitives::Value;
use crate::proto::DataType;
use crate::semantics::Trait;
use crate::semantics::call::Call;
use crate::semantics::dims::{Step, Stop, conflict, known};
use crate::semantics::site::Site;
use crate::tensor::EncodedTensor;

pub const OPS: Family = &[
    (Is(Trait::Variable), "Variable VariableV2 VarHandleOp"),
    (Is(Trait::Placeholder), "Placeholder PlaceholderV2"),
    (Is(Trait::ReadsCheckpoint), "Restore RestoreSlice RestoreV2"),
    (Is(Trait::WritesCheckpoint), "Save SaveSlices SaveV2"),
    (Code(constant), "Const"),
    (Code(placeholder), "Placeholder"),
    (Code(argument), "_Arg _DeviceArg"),
    (Code(old_variable), "Variable"),
    (Code(variable_handle), "VarHandleOp _XlaAotOnlyVarHandleOp"),
    (Code(variable_handles), "_VarHandlesOp"),
    (Code(table), "MutableHashTableV2 AnonymousMutableHashTable"),
    (Code(table), "MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors"),
    (Code(|site| listed(site, "shapes")), "InfeedDequeueTuple OutfeedDequeueTuple OutfeedDequeueTupleV2"),
    (Code(|site| listed(site, "Sout")), "XlaCallModule"),
    (Code(|site| listed(site, "result_shapes")), "XlaCustomCallV2"),
    (Code(host_compute), "XlaHostCompute"),
    (
        Code(|site| listed(site, "output_shapes")),
        "IteratorGetNext IteratorGetNextSync MultiDeviceIteratorGetNextFromShard OptionalGetValue
         DatasetToSingleElement ReduceDataset UncompressElement GetElementAtIndex",
    ),
    (
        Patterns("-> @shape"),
        "PlaceholderV2 VariableV2 TemporaryVariable ImmutableConst FakeParam CollectiveBcastRecv InfeedDequeue
         OutfeedDequeue TPUDummyInput XlaCustomCall XlaRecv XlaRecvFromHost _ParallelConcatStart _ScopedAllocator
         _ScopedAllocatorConcat AccumulateNV2 ParallelConcat PlaceholderWithDefault OutfeedDequeueV2",
    ),
    (
        Patterns("-> []"),
        "AnonymousHashTable AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3 AnonymousMemoryCache
         AnonymousMultiDeviceIterator AnonymousMultiDeviceIteratorV3 BoostedTreesEnsembleResourceHandleOp
         BoostedTreesQuantileStreamResourceHandleOp CompositeTensorVariantFromComponents ComputeDedupDataSize
         ComputeDedupDataSizeV2 DeviceIndex DummyIterationCounter DummyMemoryCache DummySeedGenerator
         EmptyTensorMap ExecuteTPUEmbeddingPartitioner ExperimentalStatsAggregatorHandle
         ExperimentalThreadPoolHandle FIFOQueueV2 FixedLengthRecordReaderV2 GeneratorDataset GetTpuTaskId
         GlobalIterId HashTableV2 IdentityReaderV2 IsTPUEmbeddingInitialized Iterator IteratorV2 MapIncompleteSize
         MapSize MultiDeviceIterator MutexV2 OneShotIterator OptionalNone OrderedMapIncompleteSize OrderedMapSize
         PaddingFIFOQueueV2 PriorityQueueV2 RandomShuffleQueueV2 ShutdownTPUSystem StageSize StatelessRandomGetAlg
         StatsAggregatorHandle StatsAggregatorHandleV2 StringFormat SummaryWriter TFRecordReaderV2
         TPUCompilationResult TPURoundRobin TextLineReaderV2 ThreadPoolHandle Timestamp WholeFileReaderV2
         XlaRecvTPUEmbeddingDeduplicationData XlaRecvTPUEmbeddingDeduplicationDataV2 XlaReplicaId",
    ),
    // TensorFlow's own tests have these. Its other test ops have no shapes.
    (Patterns("-> []"), "GraphDefVersion KernelLabel StubResourceHandleOp"),
    // An old handle is a container's name and the resource's.
    (
        Patterns("-> [2]"),
        "Barrier ConditionalAccumulator FIFOQueue FixedLengthRecordReader HashTable IdentityReader LMDBReader
         MutableHashTable MutableHashTableOfTensors PaddingFIFOQueue PriorityQueue RandomShuffleQueue
         ResourceConditionalAccumulator SparseConditionalAccumulator Stack TFRecordReader TextLineReader
         WholeFileReader",
    ),
    (Patterns("-> [3]"), "_XlaCompileMlirPlaceholderProgramKey"),
    (Patterns("-> [] [3] []"), "TPUCompile"),
    (Patterns("-> [] [3]"), "_TPUCompileMlir"),
    (
        Patterns("-> [?,?]"),
        "RetrieveTPUEmbeddingADAMParameters RetrieveTPUEmbeddingAdadeltaParameters
         RetrieveTPUEmbeddingAdagradParameters RetrieveTPUEmbeddingAdagradMomentumParameters
         RetrieveTPUEmbeddingCenteredRMSPropParameters RetrieveTPUEmbeddingFTRLParameters
         RetrieveTPUEmbeddingFrequencyEstimatorParameters RetrieveTPUEmbeddingMDLAdagradLightParameters
         RetrieveTPUEmbeddingMomentumParameters RetrieveTPUEmbeddingProximalAdagradParameters
         RetrieveTPUEmbeddingProximalYogiParameters RetrieveTPUEmbeddingRMSPropParameters
         RetrieveTPUEmbeddingStochasticGradientDescentParameters",
    ),
    (Patterns("-> [?]"), "ConfigureAndInitializeGlobalTPU TPUOrdinalSelector"),
    (Patterns("-> [?,?]"), "ComputeDedupDataTupleMask ComputeDedupDataTupleMaskV2"),
    (Computes(stored_value), "Const"),
    (Computes(|call| Ok(call.take(0))), "PlaceholderWithDefault"),
    (Computes(|call| Ok(Value::zeros(call.dtype(), call.shape().unwrap_or_default()))), "FakeParam"),
];

fn constant(site: &mut Site) -> Step {
    let tensor = known(site.node.attr("value").and_then(EncodedTensor::of_attr))?;
    site.set(0, tensor.map_err(|error| Stop::Conflict(error.message().to_owned()))?.dims)
}

fn placeholder(site: &mut Site) -> Step {
    // Until then, a scalar was how an unknown rank was written.
    const LAST_AMBIGUOUS_PRODUCER: i32 = 21;
    let dims = site.attr_shape("shape")?;
    site.set(0, dims.filter(|dims| !dims.is_empty() || site.producer > LAST_AMBIGUOUS_PRODUCER))
}

fn old_variable(site: &mut Site) -> Step {
    site.set(0, site.attr_shape("shape")?.filter(|dims| !dims.is_empty()))
}

fn argument(site: &mut Site) -> Step {
    if site.node.outputs[..] != [DataType::DtResource] {
        return Ok(());
    }
    let dtypes = &known(site.node.attr("_handle_dtypes").and_then(Attr::list))?.r#type;
    let (Some(&dtype), Some(dims)) = (dtypes.first(), site.attr_shapes("_handle_shapes")?.into_iter().next()) else {
        conflict!("attributes '_handle_dtypes' and '_handle_shapes' must not be empty");
    };
    site.outputs[0].shape.subtypes = vec![(DataType::from_number(dtype), dims)];
    Ok(())
}

fn variable_handle(site: &mut Site) -> Step {
    site.set_handle(0, [(site.attr_dtype("dtype")?, site.attr_shape("shape")?)])
}

fn variable_handles(site: &mut Site) -> Step {
    let dtypes = &known(site.node.attr("dtypes").and_then(Attr::list))?.r#type;
    let mut held =
        dtypes.iter().map(|&dtype| DataType::from_number(dtype)).zip(site.attr_shapes("shapes")?).enumerate();
    held.try_for_each(|(port, held)| site.set_handle(port, [held]))
}

/// A table holds the shape of one key and of one value.
fn table(site: &mut Site) -> Step {
    let value = if site.op().contains("OfTensors") { site.attr_shape("value_shape")? } else { Some(Vec::new()) };
    site.set_handle(0, [(site.attr_dtype("key_dtype")?, Some(Vec::new())), (site.attr_dtype("value_dtype")?, value)])
}

/// The attribute has a shape for each output.
pub fn listed(site: &mut Site, key: &str) -> Step {
    let shapes = site.attr_shapes(key)?;
    if shapes.len() < site.outputs.len() {
        conflict!("attribute '{key}' has {} shapes for {} outputs", shapes.len(), site.outputs.len());
    }
    site.set_each(shapes)
}

fn host_compute(site: &mut Site) -> Step {
    site.set_each(site.attr_shapes("shapes")?)
}

/// The shapes that an If, Case or While promises, if it does.
pub fn output_shapes(site: &mut Site) -> Step {
    if site.attr_shapes("output_shapes")?.is_empty() { Ok(()) } else { listed(site, "output_shapes") }
}

fn stored_value(call: &Call) -> Step<Value> {
    let tensor = known(call.node.attr("value").and_then(EncodedTensor::of_attr))?.and_then(|encoded| encoded.decode());
    Ok(Value::of_tensor(&tensor.map_err(|error| error.message().to_owned())?))
}
