//! Makes a signature from tensors of the graph, and compares those that there are with it.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashMap;

use super::meta::Meta;
use crate::base::error::{Error, Result, bail, nearest, quoted};
use crate::graph::{Body, Graph, NodeId, Output, split_port};
use crate::proto::{DataType, SignatureDef, TensorInfo, TensorShapeProto, tensor_info};
use crate::shapes;

/// A tensor whose dtype is not the one that a signature states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    signature: String,
    tensor: String,
    in_signature: DataType,
    in_graph: DataType,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (signature, tensor) = (quoted(&self.signature), quoted(&self.tensor));
        write!(
            f,
            "signature {signature} says that {tensor} is {}, and it is {}",
            self.in_signature.name(),
            self.in_graph.name()
        )
    }
}

pub fn mismatches(meta: &Meta, body: &Body) -> Vec<Mismatch> {
    let nodes = std::cell::LazyCell::new(|| body.by_name());
    let mut found = Vec::new();
    for (key, signature) in meta.public_signatures() {
        for info in signature.inputs.values().chain(signature.outputs.values()) {
            let Some(tensor_info::Encoding::Name(name)) = &info.encoding else { continue };
            let Some(tensor) = find(body, &nodes, name) else { continue };
            let (in_signature, in_graph) = (info.dtype().base(), body.dtype(tensor).base());
            if in_signature != in_graph && ![in_signature, in_graph].contains(&DataType::DtInvalid) {
                found.push(Mismatch { signature: key.clone(), tensor: name.clone(), in_signature, in_graph });
            }
        }
    }
    found
}

fn find(body: &Body, nodes: &HashMap<&str, NodeId>, tensor: &str) -> Option<Output> {
    let (name, port) = split_port(tensor);
    nodes.get(name).filter(|&&id| (port as usize) < body[id].outputs.len()).map(|id| id.output(port))
}

pub fn tensor_info(name: String, dtype: DataType, dims: Option<&[i64]>) -> TensorInfo {
    let (encoding, tensor_shape) = (Some(tensor_info::Encoding::Name(name)), Some(TensorShapeProto::from_dims(dims)));
    TensorInfo { encoding, dtype: dtype.base().into(), tensor_shape }
}

/// A signature for prediction whose keys are the names of the tensors. Every placeholder that the
/// outputs still need becomes an input too.
pub fn of_tensors(graph: &Graph, inputs: &[String], outputs: &[String]) -> Result<SignatureDef> {
    let (body, shapes) = (&graph.main, shapes::infer(graph));
    let nodes = body.by_name();
    let resolve = |names: &[String]| -> Result<Vec<Output>> {
        let one = |name: &String| {
            find(body, &nodes, name).ok_or_else(|| {
                Error::new(format!("the graph has no tensor {}", quoted(name)))
                    .not_found(nearest(name, nodes.keys().copied()))
            })
        };
        names.iter().map(one).collect()
    };
    let (mut inputs, outputs) = (resolve(inputs)?, resolve(outputs)?);
    inputs.extend(unfed_placeholders(body, &inputs, &outputs));
    let side = |tensors: &[Output]| -> Result<BTreeMap<String, TensorInfo>> {
        let mut infos = BTreeMap::new();
        for &tensor in tensors {
            let name = format!("{}:{}", body[tensor.node].name, tensor.port);
            let info = tensor_info(name, body.dtype(tensor), shapes.of(0, tensor).dims.as_deref());
            let key = body.tensor_name(tensor).replace(':', "_");
            if infos.insert(key.clone(), info.clone()).is_some_and(|other| other != info) {
                bail!("two tensors would have the key {}", quoted(&key));
            }
        }
        Ok(infos)
    };
    let method_name = "tensorflow/serving/predict".to_owned();
    Ok(SignatureDef { inputs: side(&inputs)?, outputs: side(&outputs)?, method_name, ..SignatureDef::default() })
}

fn unfed_placeholders(body: &Body, inputs: &[Output], outputs: &[Output]) -> Vec<Output> {
    let mut is_seen = vec![false; body.nodes.len()];
    inputs.iter().for_each(|input| is_seen[input.node.index()] = true);
    let (mut pending, mut found) = (Vec::from_iter(outputs.iter().map(|output| output.node)), Vec::new());
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_seen[id.index()], true) {
            found.extend(matches!(body[id].builtin_op(), "Placeholder" | "PlaceholderV2").then_some(id.output(0)));
            pending.extend(body[id].predecessors());
        }
    }
    found
}
