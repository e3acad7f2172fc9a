//! A node's attributes as TensorFlow exports them.

use foldhash::HashMap;

use super::full_type;
use crate::base::content::Content;
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::float::FloatFormat;
use crate::graph::Node;
use crate::ops::{self, Attr, Attrs, Id, OpKind, Origin};
use crate::proto::{DataType, Number, TensorProto, Value};
use crate::tensor::{EncodedTensor, Values, empty_proto, list_values};
use crate::translate::derive;
use crate::translate::export::lower::Draft;

pub struct Finisher {
    /// What spelling out complex splats may still take.
    spare_bytes: u64,
    /// By their attributes, the nodes that have more operands than their op takes.
    input_limits: HashMap<Id, usize>,
}

impl Finisher {
    pub fn new(spare_bytes: u64) -> Self {
        Self { spare_bytes, input_limits: HashMap::default() }
    }

    pub fn input_limit(&self, node: &Node) -> Option<usize> {
        self.input_limits.get(&node.attrs.id()).copied()
    }

    pub fn node(&mut self, mut draft: Draft) -> Result<Node> {
        if draft.op.origin == Origin::Unknown {
            let hint = "`graphdef export` writes graphs with custom ops".to_owned();
            return Err(Error::new(format!("Op type not registered {}", quoted(&draft.op.name))).with_hint(hint));
        }
        let written: Attrs =
            std::mem::take(&mut draft.attrs).into_iter().map(|attr| self.list_values(attr)).collect::<Result<_>>()?;
        let mut op = draft.final_op();
        // Later entries win: defaults, then what is written, then what the dialect derives.
        let mut attrs: Vec<Attr> = op.defaults.iter().cloned().collect();
        if op.name == "StringFormat" {
            attrs.push(Attr::of_text("strtemplate", "%s"));
        }
        if !draft.shapes.is_empty() && op.kind != OpKind::NextIteration {
            attrs.push(Attr::of_shapes("_output_shapes", draft.shapes.iter().map(|shape| shape.dims.as_deref())));
        }
        attrs.extend(written.iter().cloned());
        // TensorFlow fails where an op outside the dialect lacks `T`, so deriving it changes nothing that worked.
        let source = |key: &str| draft.op.dialect.as_ref()?.source(key);
        let is_wanted = |attr: &Attr| source(attr.key()).is_some() || op.attr(&written, attr.key()).is_none();
        attrs.extend(
            draft.signature_attrs(&written.filtered(|attr| source(attr.key()).is_none())).into_iter().filter(is_wanted),
        );
        attrs.extend(
            draft
                .op
                .dialect
                .iter()
                .flat_map(|dialect| &dialect.derived)
                .filter_map(|&(key, source)| derive::shape_attr(key, source, &draft.shapes)),
        );
        let mut attrs = derive::with_shape_inference_graph(&op, attrs.into_iter().collect());
        if op.name == "Cast"
            && draft.inputs.iter().map(|dtype| dtype.base()).eq(draft.outputs.iter().copied())
            && attrs.get("Truncate").and_then(Attr::bool) == Some(false)
        {
            op = ops::builtin("Identity").expect("a TensorFlow op");
            attrs = attrs
                .without("SrcT")
                .without("DstT")
                .with(draft.outputs.iter().map(|&dtype| Attr::of_dtype("T", dtype)));
        }
        if op.origin != Origin::Function {
            let expected = op.arg_types(op.input_args(), &attrs)?.len();
            if expected > draft.inputs.len() {
                bail!("{} expects {expected} operands, got {}", quoted(&op.name), draft.inputs.len());
            } else if expected < draft.inputs.len() {
                self.input_limits.insert(attrs.id(), expected);
            }
        }
        let mut node =
            Node { has_debug_info: true, ..Node::with_outputs(String::new(), op, attrs, draft.outputs.into()) };
        if let Some(full_type) = full_type::of(&node) {
            node.extras_mut().full_type = Some(full_type);
        }
        Ok(node)
    }

    /// TensorFlow uses `tensor_content` only for integers, floats and doubles that are not all
    /// equal, and spells out a complex splat.
    fn list_values(&mut self, attr: Attr) -> Result<Attr> {
        if let Some((proto, content)) = attr.tensor() {
            let listed = EncodedTensor::of_attr(&attr)
                .and_then(Result::ok)
                .map(|tensor| self.listed(&tensor, proto, &content))
                .transpose()?
                .flatten();
            return Ok(listed.map_or_else(|| attr.clone(), |proto| Attr::of(attr.key(), Value::Tensor(proto.into()))));
        }
        let Some(mut list) = attr.list().filter(|list| !list.tensor.is_empty()).cloned() else { return Ok(attr) };
        for proto in &mut list.tensor {
            let listed = EncodedTensor::new(proto)
                .ok()
                .map(|tensor| self.listed(&tensor, proto, &Content::raw(proto.tensor_content.clone())));
            if let Some(listed) = listed.transpose()?.flatten() {
                *proto = listed;
            }
        }
        Ok(Attr::of_list(attr.key(), list))
    }

    fn listed(
        &mut self,
        tensor: &EncodedTensor,
        proto: &TensorProto,
        content: &Content,
    ) -> Result<Option<TensorProto>> {
        let is_wide_float = matches!(tensor.dtype, DataType::DtFloat | DataType::DtDouble);
        let bytes = match (tensor.dtype.number(), tensor.values()?) {
            (Some(Number::Complex(_)), Values::Splat(one)) => {
                let Some(spare) = self.spare_bytes.checked_sub(tensor.byte_size()) else {
                    bail!(
                        "spelling out complex splats would take more than {} bytes",
                        crate::base::limits::TENSOR_EXPANSION
                    );
                };
                self.spare_bytes = spare;
                one.repeat(tensor.count as usize).into()
            }
            (Some(Number::Float(FloatFormat::F32 | FloatFormat::F64)), Values::Splat(one))
                if !content.is_empty() && one.iter().any(|&byte| byte != 0) =>
            {
                one
            }
            (Some(Number::Float(format)), Values::Splat(one)) if format.bits() <= 8 && proto.float8_val.is_empty() => {
                one
            }
            (Some(Number::Bool | Number::Float(_) | Number::Complex(_)), Values::Dense(all)) if !is_wide_float => {
                all.to_bytes()
            }
            (Some(Number::Int { .. }), Values::Dense(all)) if content.is_empty() && !tensor.dtype.is_quantized() => {
                return Ok(Some(TensorProto {
                    tensor_content: all.to_bytes(),
                    ..empty_proto(tensor.dtype, &tensor.dims)
                }));
            }
            _ => return Ok(None),
        };
        let mut listed = empty_proto(tensor.dtype, &tensor.dims);
        list_values(&mut listed, &bytes);
        Ok(Some(listed))
    }
}
