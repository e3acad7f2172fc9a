//! Enums for the fields of results that are words in JSON.

use super::{Difference, Finding, TensorType};
use crate::proto::DataType;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant,)*
        }

        impl $name {
            /// Its word in JSON.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            /// The one that has this word.
            pub fn from_name(name: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|choice| choice.name() == name)
            }
        }
    };
}

words! {
    /// The rule that a [`Finding`] is about. `docs/inspect.md` describes each.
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
    /// What a [`Difference`] is in.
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

impl Finding {
    /// [`Self::code`] as an enum. `None` only if the caller has changed that field.
    pub fn typed_code(&self) -> Option<FindingCode> {
        FindingCode::from_name(self.code)
    }
}

impl Difference {
    /// [`Self::kind`] as an enum. `None` only if the caller has made or changed that field.
    pub fn typed_kind(&self) -> Option<DifferenceKind> {
        DifferenceKind::from_name(self.kind)
    }
}

impl TensorType {
    /// [`Self::dtype`] as an enum.
    pub fn typed_dtype(&self) -> Option<DataType> {
        let name = self.dtype.as_deref()?;
        DataType::all().find(|dtype| dtype.name() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Encoding, Model, ReadOptions, inspect};

    #[test]
    fn every_code_of_the_manual_has_its_variant() {
        let rows = include_str!("../../docs/inspect.md").lines().map(|line| Vec::from_iter(line.split(" | ")));
        let rules = rows.filter(|cells| cells.len() > 2 && ["error", "warning"].contains(&cells[1]));
        let codes = Vec::from_iter(rules.map(|cells| cells[0].trim_matches(['|', ' ', '`'])));
        assert!(codes.len() > 30);
        codes.into_iter().for_each(|code| assert_eq!(FindingCode::from_name(code).map(FindingCode::name), Some(code)));
    }

    #[test]
    fn results_give_their_words_as_enums() {
        let open = |name| Model::open(format!("testdata/inspect/{name}.pbtxt"), &ReadOptions::default()).unwrap();
        let (model, broken) = (open("model"), open("broken"));
        assert_eq!(inspect::check(&broken)[0].typed_code(), Some(FindingCode::NotAReference));
        assert_eq!(inspect::summarize(&model).inputs[0].tensor_type.typed_dtype(), Some(DataType::DtFloat));
        assert_eq!(model.encoding(), Some(Encoding::Text));
        let differences = [inspect::diff(&model, &broken), inspect::diff(&model, &open("tuned"))].concat();
        assert!(differences.iter().all(|difference| difference.typed_kind().is_some()));
        assert!(differences.iter().any(|difference| difference.typed_kind() == Some(DifferenceKind::Tensor)));
    }
}
