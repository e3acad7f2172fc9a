//! The tensors through which an exported function is called, and the signature that names them.

use std::collections::BTreeMap;

use prost::Message;

use super::builder::Builder;
use crate::base::error::{Result, bail, quoted};
use crate::base::limits;
use crate::graph::{Body, NodeId, Output, UniqueNames};
use crate::model::saved_model::{METHOD_ATTR, PREDICT, SPARSE_PARTS};
use crate::model::signatures::tensor_info;
use crate::ops::Attr;
use crate::proto::tensor_info::{CooSparse, Encoding};
use crate::proto::{DataType, SignatureDef, TensorInfo};
use crate::shapes::Shapes;
use crate::translate::saved_model::{Exported, Leaf, Step};

pub struct Endpoint<'a> {
    exported: &'a Exported,
    inputs: Vec<Output>,
    outputs: Vec<Output>,
    /// Waits for its effects.
    done: Option<NodeId>,
    method: String,
}

impl Builder<'_> {
    pub fn add_endpoint<'a>(&mut self, exported: &'a Exported) -> Result<Endpoint<'a>> {
        let function = self.function(exported);
        let scope = &match &exported.names[0] {
            name if name.len() <= limits::SCOPE_OF_COPIES => name.clone(),
            _ => format!("signature_{}", self.main.body.nodes.len()),
        };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (leaf, arg) in exported.inputs.iter().zip(&function.signature.input_arg) {
            let name = format!("{scope}_{}", key_of(&leaf.path, "input"));
            inputs.push(self.main.add_placeholder(&name, arg.r#type().base(), leaf.dims.as_deref()));
        }
        let spliced = self.splice(exported, scope, inputs.clone(), None, None)?;
        let needs_no_op = !spliced.effects.is_empty() || spliced.results.is_empty();
        let done = needs_no_op.then(|| self.main.add_no_op(&format!("{scope}/done"), spliced.effects));
        for (leaf, result) in exported.outputs.iter().zip(spliced.results) {
            let name = format!("{scope}/{}", key_of(&leaf.path, "output"));
            outputs.push(self.main.add_identity(&name, result, Vec::from_iter(done)));
        }
        let method = function.attrs.get(METHOD_ATTR).and_then(Attr::text).unwrap_or(PREDICT).to_owned();
        Ok(Endpoint { exported, inputs, outputs, done, method })
    }
}

/// By exported name.
pub fn signatures(endpoints: &[Endpoint], body: &Body, shapes: &Shapes) -> Result<BTreeMap<String, SignatureDef>> {
    let (mut signatures, mut repeated) = (BTreeMap::new(), 0);
    for endpoint in endpoints {
        let (names, signature) = (&endpoint.exported.names, endpoint.signature(body, shapes));
        repeated += (names.len() - 1) * signature.encoded_len();
        if repeated > limits::REPEATED_SIGNATURES {
            let (function, limit) = (quoted(&endpoint.exported.function), limits::REPEATED_SIGNATURES);
            bail!("{function} has too many exported names: the repeated signatures may take {limit} bytes in all");
        }
        signatures.extend(names.iter().map(|name| (name.clone(), signature.clone())));
    }
    Ok(signatures)
}

impl Endpoint<'_> {
    fn signature(&self, body: &Body, shapes: &Shapes) -> SignatureDef {
        let info = |(leaf, &tensor): (&Leaf, &Output)| {
            let dims = shapes.of(0, tensor).dims.as_deref().or(leaf.dims.as_deref());
            tensor_info(format!("{}:0", body[tensor.node].name), body.dtype(tensor), dims)
        };
        let side = |leaves: &[Leaf], tensors, stem| keyed(leaves, leaves.iter().zip(tensors).map(info).collect(), stem);
        let inputs = side(&self.exported.inputs, &self.inputs, "input");
        let mut outputs = side(&self.exported.outputs, &self.outputs, "output");
        // A signature runs only what its outputs need.
        if let Some(done) = self.done.filter(|_| outputs.is_empty()) {
            outputs.insert("done".to_owned(), tensor_info(body[done].name.clone(), DataType::DtInvalid, None));
        }
        SignatureDef { inputs, outputs, method_name: self.method.clone(), ..SignatureDef::default() }
    }
}

/// The steps of the path joined by underscores, after `stem` unless the first is a name.
fn key_of(path: &[Step], stem: &str) -> String {
    let stem = (!matches!(path.first(), Some(Step::Key(_)))).then(|| stem.to_owned());
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => key.clone(),
        Step::Index(index) => index.to_string(),
    });
    Vec::from_iter(stem.into_iter().chain(steps)).join("_")
}

/// One side of a signature. The three parts of a sparse tensor become one entry.
fn keyed(leaves: &[Leaf], infos: Vec<TensorInfo>, stem: &str) -> BTreeMap<String, TensorInfo> {
    let (mut keys, mut entries, mut position) = (UniqueNames::default(), BTreeMap::new(), 0);
    while position < leaves.len() {
        let (path, info, len) = match sparse_path(&leaves[position..]) {
            Some(path) => {
                let [indices_tensor_name, values_tensor_name, dense_shape_tensor_name] =
                    [0, 1, 2].map(|part| infos[position + part].tensor_names().concat());
                let encoding =
                    Encoding::CooSparse(CooSparse { indices_tensor_name, values_tensor_name, dense_shape_tensor_name });
                (path, TensorInfo { encoding: Some(encoding), dtype: infos[position + 1].dtype, tensor_shape: None }, 3)
            }
            None => (&leaves[position].path[..], infos[position].clone(), 1),
        };
        entries.insert(keys.claim(&key_of(path, stem)), info);
        position += len;
    }
    entries
}

/// The path of the sparse tensor whose parts the first three leaves are.
fn sparse_path(leaves: &[Leaf]) -> Option<&[Step]> {
    let (_, whole) = leaves.first()?.path.split_last()?;
    let is_part = |(leaf, part): (&Leaf, &str)| leaf.path.split_last() == Some((&Step::Key(part.to_owned()), whole));
    leaves.get(..3)?.iter().zip(SPARSE_PARTS).all(is_part).then_some(whole)
}
