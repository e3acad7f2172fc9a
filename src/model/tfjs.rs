//! TensorFlow.js graph models: `model.json` has a GraphDef whose constants are empty, and lists the
//! shards that hold their values.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bytes::Bytes;
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::fused;
use crate::base::content::little_endian;
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::float::FloatFormat;
use crate::files::Folder;
use crate::proto::wire::Reader;
use crate::proto::{AttrValue, DataType, GraphDef, MetaGraphDef, NodeDef, Number, SignatureDef, Value, json, schema};
use crate::tensor::{Tensor, element_count, empty_proto};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelJson<'a> {
    format: Option<String>,
    #[serde(borrow)]
    model_topology: &'a RawValue,
    #[serde(default)]
    weights_manifest: Vec<Group>,
    signature: Option<&'a RawValue>,
    /// Older converters put the signature here.
    user_defined_metadata: Option<BTreeMap<String, &'a RawValue>>,
    /// A second graph, which fills the tables.
    model_initializer: Option<&'a RawValue>,
}

/// Weights whose bytes follow one another through the shards.
#[derive(Deserialize)]
struct Group {
    paths: Vec<String>,
    weights: Vec<Weight>,
}

#[derive(Deserialize)]
struct Weight {
    name: String,
    shape: Vec<i64>,
    dtype: String,
    quantization: Option<Quantization>,
}

/// A stored integer stands for `min + scale * integer`. A float16 stands for itself.
#[derive(Deserialize)]
struct Quantization {
    dtype: String,
    min: Option<f64>,
    scale: Option<f64>,
}

/// A graph model, as an encoded MetaGraphDef.
pub struct GraphModel {
    pub wire: Bytes,
    pub has_initializer: bool,
}

/// Whether `json` has the key `modelTopology`. It need not be valid, so that reading it can say why not.
pub fn is_model(json: &[u8]) -> bool {
    memchr::memmem::find(json, b"\"modelTopology\"").is_some()
}

fn keys_of(object: &[u8]) -> Vec<String> {
    serde_json::from_slice::<BTreeMap<String, &RawValue>>(object).unwrap_or_default().into_keys().collect()
}

/// `folder` is where the shards are.
pub fn read(text: &[u8], folder: Option<&Folder>) -> Result<GraphModel> {
    let model: ModelJson = serde_json::from_slice(text).map_err(|cause| json::error_in(text, text, &cause))?;
    let is_keras = |key: &String| matches!(&**key, "model_config" | "class_name" | "keras_version");
    if model.format.as_deref() == Some("layers-model")
        || keys_of(model.model_topology.get().as_bytes()).iter().any(is_keras)
    {
        return Err(Error::new("this is a TensorFlow.js layers model, which describes Keras layers and has no graph")
            .with_hint("tensorflowjs_converter makes a graph model of it (tfjs_graph_model)".to_owned()));
    }
    let part = |message, part: &RawValue| json::parse_part(message, text, part.get().as_bytes());
    let mut graph = GraphDef::decode(part(&schema::GRAPH_DEF, model.model_topology)?)?;
    check_distinct_shards(&model.weights_manifest)?;
    let mut weights = BTreeMap::new();
    for group in &model.weights_manifest {
        read_group(group, folder, &mut weights)?;
    }
    for node in &mut graph.node {
        fill_constant(node, &weights).map_err(|error| error.context(format!("node {}", quoted(&node.name))))?;
    }
    let functions = graph.library.iter_mut().flat_map(|library| &mut library.function);
    graph.node.iter_mut().chain(functions.flat_map(|function| &mut function.node_def)).for_each(add_fused_types);
    let mut meta_graph = MetaGraphDef { graph_def: Some(graph), ..MetaGraphDef::default() };
    if let Some(signature) = model.signature.or_else(|| model.user_defined_metadata?.get("signature").copied()) {
        let signature = SignatureDef::decode(part(&schema::SIGNATURE_DEF, signature)?)?;
        meta_graph.signature_def.insert("serving_default".to_owned(), signature);
    }
    Ok(GraphModel { wire: meta_graph.encode_to_vec().into(), has_initializer: model.model_initializer.is_some() })
}

/// Otherwise a small manifest could stand for any amount of data.
fn check_distinct_shards(groups: &[Group]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for path in groups.iter().flat_map(|group| &group.paths) {
        if !seen.insert(Path::new(".").join(path)) {
            bail!("the manifest lists the shard {} twice", quoted(path));
        }
    }
    Ok(())
}

fn read_group<'a>(group: &'a Group, folder: Option<&Folder>, weights: &mut BTreeMap<&'a str, Tensor>) -> Result<()> {
    let Some(folder) = folder else {
        return Err(Error::new("this is a TensorFlow.js model, whose weights are in files beside it")
            .with_hint("give its path or its folder".to_owned()));
    };
    let shards = group.paths.iter().map(|path| folder.read(path)).collect::<Result<Vec<_>>>()?;
    let data = Bytes::from(shards.concat());
    let mut reader = Reader::new(&data);
    for weight in &group.weights {
        let context = |error: Error| error.context(format!("weight {}", quoted(&weight.name)));
        weights.insert(&weight.name, weight.read(&data, &mut reader).map_err(context)?);
    }
    if !reader.rest().is_empty() {
        bail!("the shards have {} bytes more than the manifest lists", reader.rest().len());
    }
    Ok(())
}

fn dtype_named(name: &str) -> Result<DataType> {
    DataType::all()
        .find(|dtype| dtype.name() == name)
        .ok_or_else(|| Error::new(format!("{} is no dtype", quoted(name))))
}

impl Weight {
    /// `reader` is at the weight's place in `data`.
    fn read(&self, data: &Bytes, reader: &mut Reader) -> Result<Tensor> {
        let mut take = |len: u64| match reader.take(len) {
            Ok(bytes) => Ok(data.slice_ref(bytes)),
            Err(_) => bail!("the shards are cut short: they end inside it, after {} bytes", data.len()),
        };
        let count = element_count(&self.shape)?;
        let stored = dtype_named(self.quantization.as_ref().map_or(&self.dtype, |quantization| &quantization.dtype))?;
        if stored == DataType::DtString {
            let strings = (0..count).map(|_| take(4).and_then(|len| take(little_endian(&len))));
            return Tensor::from_strings(&*self.shape, strings.collect::<Result<Vec<_>>>()?);
        }
        let bytes = take(count.saturating_mul(stored.size().unwrap_or(0) as u64))?;
        let tensor = Tensor::from_bytes(stored, &*self.shape, bytes)?;
        let (min, scale) = match &self.quantization {
            None => return Ok(tensor),
            Some(_) if stored == DataType::DtHalf => (-0.0, 1.0),
            Some(Quantization { min: Some(min), scale: Some(scale), .. }) => (*min, *scale),
            Some(_) => bail!("its quantization lacks min or scale"),
        };
        let values = tensor.elements().filter_map(|element| element.real());
        from_reals(dtype_named(&self.dtype)?, &self.shape, values.map(|value| value * scale + min))
    }
}

/// Integers are rounded.
fn from_reals(dtype: DataType, shape: &[i64], values: impl Iterator<Item = f64>) -> Result<Tensor> {
    let (mut bytes, size) = (Vec::new(), dtype.size().unwrap_or(0));
    for value in values {
        let bits = match dtype.number() {
            Some(Number::Float(FloatFormat::F32)) => (value as f32).to_bits().into(),
            Some(Number::Float(format)) => format.encode(value),
            Some(Number::Int { .. }) => value.round() as i64 as u64,
            Some(Number::Bool) => u64::from(value != 0.0),
            Some(Number::Complex(_)) | None => bail!("its values cannot become {}", dtype.name()),
        };
        bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
    }
    Tensor::from_bytes(dtype, shape, bytes)
}

/// The converter narrows what JavaScript lacks, such as int64, and leaves the node's dtype as it was.
fn fill_constant(node: &mut NodeDef, weights: &BTreeMap<&str, Tensor>) -> Result<()> {
    let value = node.attr.get_mut("value").filter(|_| node.op == "Const").and_then(|attr| attr.value.as_mut());
    let Some(Value::Tensor(proto)) = value else { return Ok(()) };
    let Some(weight) = weights.get(&*node.name) else {
        let shape = proto.tensor_shape.as_ref().and_then(|shape| shape.dims()).unwrap_or_default();
        if **proto == empty_proto(proto.dtype(), &shape) && !shape.contains(&0) {
            bail!("the manifest has no weight for this constant");
        }
        return Ok(());
    };
    **proto = if weight.dtype() == proto.dtype() {
        weight.to_proto()
    } else {
        from_reals(proto.dtype(), weight.shape(), weight.elements().filter_map(|element| element.real()))?.to_proto()
    };
    Ok(())
}

fn add_fused_types(node: &mut NodeDef) {
    if node.op == fused::OP
        && let Some(types) = fused::missing_types(|key| node.attr.get(key)?.value.as_ref(), node.input.len())
    {
        node.attr.insert(fused::TYPES_KEY.to_owned(), AttrValue { value: Some(types) });
    }
}
