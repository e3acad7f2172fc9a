//! Enums for the fields of results that are words in JSON.

use std::fmt;

use serde::Serialize;

use crate::proto::container::Container;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Its word in JSON.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

words! {
    /// The rule that a [`Finding`](super::Finding) is about. `docs/check.md` describes each.
    FindingCode {
        BadAttribute = "bad-attribute",
        BadCall = "bad-call",
        BadCheckpoint = "bad-checkpoint",
        BadDevice = "bad-device",
        BadFunction = "bad-function",
        BadGradient = "bad-gradient",
        BadName = "bad-name",
        BadPort = "bad-port",
        BadSharding = "bad-sharding",
        BadTensor = "bad-tensor",
        BadVersion = "bad-version",
        CheckpointMismatch = "checkpoint-mismatch",
        ControlBeforeData = "control-before-data",
        CustomOp = "custom-op",
        Cycle = "cycle",
        DanglingColocation = "dangling-colocation",
        DanglingInput = "dangling-input",
        DanglingReference = "dangling-reference",
        DuplicateFunction = "duplicate-function",
        DuplicateName = "duplicate-name",
        HugeTensor = "huge-tensor",
        InputCount = "input-count",
        LackingOp = "lacking-op",
        MendableOp = "mendable-op",
        MissingAsset = "missing-asset",
        MissingAttribute = "missing-attribute",
        MissingCheckpoint = "missing-checkpoint",
        MissingFunction = "missing-function",
        MixedFrames = "mixed-frames",
        NotAReference = "not-a-reference",
        NotASavedModel = "not-a-saved-model",
        OddTensor = "odd-tensor",
        OutputShapes = "output-shapes",
        RemovedOp = "removed-op",
        ShapeConflict = "shape-conflict",
        ShardingRank = "sharding-rank",
        SignatureType = "signature-type",
        StrayArgAttr = "stray-arg-attr",
        TooNew = "too-new",
        TypeMismatch = "type-mismatch",
        UnfilledTable = "unfilled-table",
        UnknownAttribute = "unknown-attribute",
        UnknownOp = "unknown-op",
        UnrestoredVariable = "unrestored-variable",
        UnsafeOp = "unsafe-op",
    }
}

words! {
    /// What a [`Difference`](super::Difference) is in.
    DifferenceKind {
        Node = "node",
        Op = "op",
        Device = "device",
        Input = "input",
        ControlInput = "control-input",
        Attribute = "attribute",
        DefaultAttribute = "default-attribute",
        Tensor = "tensor",
        Function = "function",
        Signature = "signature",
        Result = "result",
        Gradient = "gradient",
        Versions = "versions",
        Metadata = "metadata",
        Tags = "tags",
        SignatureDef = "signature-def",
        Saver = "saver",
        Collection = "collection",
        Object = "object",
        MetaGraph = "meta-graph",
        Checkpoint = "checkpoint",
        Variable = "variable",
        Asset = "asset",
    }
}

words! {
    /// What a model was read from.
    Format {
        GraphDef = "GraphDef",
        MetaGraphDef = "MetaGraphDef",
        SavedModel = "SavedModel",
        TfJs = "TF.js",
        EventFile = "EventFile",
        Mlir = "MLIR",
    }
}

impl Format {
    pub(super) fn of(container: Option<Container>) -> Self {
        match container {
            Some(Container::GraphDef) => Self::GraphDef,
            Some(Container::MetaGraphDef) => Self::MetaGraphDef,
            Some(Container::SavedModel) => Self::SavedModel,
            Some(Container::TfJs) => Self::TfJs,
            Some(Container::EventFile) => Self::EventFile,
            None => Self::Mlir,
        }
    }
}
