//! The ops with which a model can reach outside itself.

use serde::Serialize;

use super::reach::{Reach, nodes_named, served_tensors};
use super::view::{ByOp, View};
use crate::Model;
use crate::graph::{Node, NodeId};
use crate::ops::Attr;

/// What an op can do outside the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hazard {
    /// It reads or lists files. To TensorFlow a URL is a path too.
    ReadsFiles,
    /// It writes files.
    WritesFiles,
    /// It talks to other processes.
    UsesNetwork,
    /// It calls a Python function.
    RunsPython,
    /// It runs a graph that it is given as a string, which may have any op.
    RunsHiddenGraph,
}

impl Hazard {
    /// What the op does, as the end of a sentence.
    pub fn description(self) -> &'static str {
        match self {
            Self::ReadsFiles => "reads files",
            Self::WritesFiles => "writes files",
            Self::UsesNetwork => "uses the network",
            Self::RunsPython => "runs Python",
            Self::RunsHiddenGraph => "runs a graph that it is given as a string",
        }
    }

    /// What a node of this op can do, if its attributes allow.
    pub(super) fn of_op(op: &str) -> Option<Self> {
        let unversioned = op.strip_suffix(['2', '3', '4']).and_then(|rest| rest.strip_suffix('V')).unwrap_or(op);
        Some(match unversioned.trim_start_matches("Experimental") {
            "CSVDataset"
            | "DTensorRestore"
            | "FixedLengthRecordDataset"
            | "FixedLengthRecordReader"
            | "FixedUnigramCandidateSampler"
            | "GenerateVocabRemapping"
            | "ImmutableConst"
            | "InitializeTableFromTextFile"
            | "LMDBDataset"
            | "LMDBReader"
            | "ListSnapshotChunksDataset"
            | "LoadAndRemapMatrix"
            | "LoadDataset"
            | "MatchingFiles"
            | "MatchingFilesDataset"
            | "ReadFile"
            | "RecordInput"
            | "Restore"
            | "RestoreSlice"
            | "Skipgram"
            | "SnapshotChunkDataset"
            | "SnapshotDatasetReader"
            | "SqlDataset"
            | "TFRecordDataset"
            | "TFRecordReader"
            | "TextLineDataset"
            | "TextLineReader"
            | "WholeFileReader" => Self::ReadsFiles,
            "CacheDataset"
            | "CalibrationStatisticsSaver"
            | "CreateSummaryDbWriter"
            | "CreateSummaryFileWriter"
            | "DatasetToTFRecord"
            | "DebugIdentity"
            | "DebugNanCount"
            | "DebugNumericSummary"
            | "DumpTensor"
            | "FileSystemSetConfiguration"
            | "MergeV2Checkpoints"
            | "Print"
            | "Save"
            | "SaveDataset"
            | "SaveSlices"
            | "SnapshotDataset"
            | "WriteFile" => Self::WritesFiles,
            "DataServiceDataset" | "DistributedSave" | "RegisterDataset" | "RemoteCall" | "RpcCall" | "RpcClient"
            | "RpcServer" | "RpcServerRegister" | "RpcServerStart" => Self::UsesNetwork,
            "EagerPyFunc" | "PyFunc" | "PyFuncStateless" => Self::RunsPython,
            "DatasetFromGraph" => Self::RunsHiddenGraph,
            _ => return None,
        })
    }

    fn of(view: View, node: &Node) -> Option<Self> {
        let text = |key| node.attr(key).and_then(Attr::bytes).map_or(&[][..], |bytes| bytes);
        let is_harmless = match node.builtin_op() {
            "Print" => true,
            "PrintV2" => !text("output_stream").starts_with(b"file://"),
            "FixedUnigramCandidateSampler" => text("vocab_file").is_empty(),
            // Without a file name the cache is in memory.
            "CacheDataset" | "CacheDatasetV2" => {
                let name = node.inputs.get(1).and_then(|input| view.body[input.node].constant_value());
                name.is_some_and(|name| name.stored_size() == 0)
            }
            op if op.starts_with("Debug") => {
                node.attr("debug_urls").and_then(Attr::list).is_none_or(|urls| urls.s.is_empty())
            }
            _ => false,
        };
        Self::of_op(node.builtin_op()).filter(|_| !is_harmless)
    }
}

/// A node that can reach outside the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnsafeOp {
    /// The node.
    pub node: String,
    /// The function that it is in.
    pub function: Option<String>,
    /// Its op.
    pub op: String,
    /// What it can do.
    pub hazard: Hazard,
}

/// Every such node, in functions too, but for those with which the container's saver does its work.
pub(super) fn find(model: &Model) -> Vec<UnsafeOp> {
    let saver = std::cell::LazyCell::new(|| SaverWork::of(model));
    let (mut found, mut hazards) = (Vec::new(), ByOp::default());
    for view in View::all(&model.graph) {
        for (id, node) in view.nodes().filter(|(_, node)| hazards.get(node, Hazard::of_op).is_some()) {
            let is_savers = || saver.as_ref().is_some_and(|saver| saver.covers(view, id));
            let Some(hazard) = Hazard::of(view, node).filter(|_| !is_savers()) else { continue };
            found.push(UnsafeOp {
                node: node.name.clone(),
                function: view.function_name(),
                op: node.op.name.clone(),
                hazard,
            });
        }
    }
    found
}

/// Nearly every container has a saver. Its checkpoint ops are harmless as long as they run only when
/// the user restores or saves.
struct SaverWork {
    in_use: Reach,
    restoring: Reach,
}

impl SaverWork {
    fn of(model: &Model) -> Option<Self> {
        let (graph, meta) = (&model.graph, &model.meta);
        let saver = meta.saver.as_ref()?;
        let roots = if model.has_signature() {
            nodes_named(graph, served_tensors(model).chain(meta.init_ops()))
        } else {
            // Any node may be what the user runs.
            let own = Reach::of_names(graph, [&*saver.restore_op_name, &saver.save_tensor_name]);
            graph.main.ids().filter(|&id| !own.has(0, id)).collect()
        };
        let offered = meta.decode_object_graph().ok()?.unwrap_or_default().concrete_functions;
        let in_use = Reach::new(graph, roots, &[], &Vec::from_iter(offered.keys().map(String::as_str)));
        Some(Self { in_use, restoring: Reach::of_names(graph, [&*saver.restore_op_name]) })
    }

    fn covers(&self, view: View, id: NodeId) -> bool {
        let is_in = |reach: &Reach| reach.has(view.index, id);
        match view.body[id].builtin_op() {
            "Restore" | "RestoreSlice" | "RestoreV2" => !is_in(&self.in_use),
            "Save" | "SaveSlices" | "SaveV2" | "MergeV2Checkpoints" => !is_in(&self.in_use) && !is_in(&self.restoring),
            _ => false,
        }
    }
}
