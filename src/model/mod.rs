//! A model file, opened: its graph, and what the file holds around it.

mod foreign;
pub(crate) mod import;
pub(crate) mod meta;
pub(crate) mod module;
pub(crate) mod source;
pub(crate) mod write;

use bytes::Bytes;
use prost::Message as _;

use self::meta::Meta;
use self::module::{ExportOptions, Module};
use self::source::{Message, Source};
use crate::base::error::{Error, Result, Warning, bail};
use crate::graph::{self, Graph};
use crate::ops::Registry;
use crate::proto::container::{Container, Encoding};
use crate::proto::unknown::UnknownFields;
use crate::proto::{OpDef, OpList, schema};

/// A TensorFlow graph with its functions, as a file holds it. The graph may be broken.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) graph: Graph,
    pub(crate) meta: Meta,
    /// `None` for a model that was exported from MLIR.
    pub(crate) stored_as: Option<(Container, Encoding)>,
    pub(crate) warnings: Vec<Warning>,
}

/// Definitions of ops that TensorFlow does not have.
#[derive(Clone, Debug, Default)]
pub struct OpDefs(Vec<OpDef>);

impl OpDefs {
    /// Adds the definitions in an `OpList` message, binary or text.
    pub fn add(&mut self, op_list: impl Into<Bytes>) -> Result<()> {
        self.0.extend(OpList::decode(source::wire_of(&schema::OP_LIST, op_list.into())?)?.op);
        Ok(())
    }

    pub(crate) fn add_to(&self, registry: &mut Registry) {
        self.0.iter().for_each(|def| registry.add_custom(def.clone()));
    }
}

/// How to open a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Picks the MetaGraphDef with exactly these tags. The default is `serve`, or else the first.
    pub tags: Option<Vec<String>>,
    /// Used for ops that neither TensorFlow nor the file's `stripped_op_list` defines.
    pub op_defs: OpDefs,
    /// Makes MLIR an error. Otherwise it is exported, and the model is the graph that this gives.
    pub refuse_mlir: bool,
}

impl Model {
    /// Opens a GraphDef, MetaGraphDef or SavedModel; binary, text or JSON; gzipped or not.
    ///
    /// Weights are not copied: pass a mapped file (`Bytes::from_owner`) and they are not even read.
    pub fn read(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Self> {
        match Source::detect(bytes.into())? {
            Source::Protobuf(message) => Self::from_message(message, options),
            Source::Mlir(_) if options.refuse_mlir => Err(mlir_refusal()),
            Source::Mlir(text) => {
                let options = ExportOptions { entry: None, op_defs: options.op_defs.clone() };
                Ok(Module::from_text(text)?.export_unchecked(&options)?.0)
            }
        }
    }

    pub(crate) fn from_message(message: Message, options: &ReadOptions) -> Result<Self> {
        // Decoding a bare graph reads all of its many fields, so there the check only has to explain a failure.
        if message.container != Container::GraphDef {
            message.check_framing()?;
        }
        Self::decode(&message, options).or_else(|error| message.check_framing().and(Err(error)))
    }

    fn decode(message: &Message, options: &ReadOptions) -> Result<Self> {
        let (wire, mut meta) = meta::unpack(message.container, &message.wire, options.tags.as_deref())?;
        let mut registry = Registry::default();
        meta.op_defs.drain(..).for_each(|def| registry.add_custom(def));
        options.op_defs.add_to(&mut registry);
        let mut unknown = UnknownFields::default();
        let graph = graph::decode(&wire, registry, &mut unknown)?;
        if graph.main.nodes.is_empty() && graph.functions.is_empty() && graph.versions.is_none() && !graph.has_library {
            bail!("the file holds no nodes and no functions");
        }
        let mut warnings = Vec::from_iter(unknown.warning());
        warnings.extend(meta.choice_warning().filter(|_| options.tags.is_none()));
        Ok(Self { graph, meta, stored_as: Some((message.container, message.encoding)), warnings })
    }

    /// What the user should know about how the model was read or exported.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

fn mlir_refusal() -> Error {
    Error::new("this is MLIR, not a TensorFlow graph").with_hint("`graphdef export` makes a GraphDef of it".to_owned())
}
