//! The values of one constant or variable.

use std::io::Write;

use serde::Serialize;
use serde_json::Value as Json;

use super::view::View;
use super::{Statistics, WeightsFormat, xla_modules};
use crate::base::error::{Error, Result, bail, nearest, quoted, quoted_list};
use crate::graph::{Body, Function, Node, NodeId, split_port};
use crate::model::Model;
use crate::model::variables::Variables;
use crate::ops::OpKind;
use crate::proto::DataType;
use crate::semantics::Trait;
use crate::tensor::{Element, EncodedTensor, Tensor, TensorType};

/// The tensor that a `Const` node or a variable holds. Its values are read with its methods, and do not serialize.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Constant {
    /// The node that holds it.
    pub name: String,
    /// The function that the node is in.
    pub function: Option<String>,
    /// For a variable, its key in the checkpoint.
    pub key: Option<String>,
    /// Its dtype and shape, both fully known.
    #[serde(flatten)]
    pub tensor_type: TensorType,
    /// The number of elements.
    pub elements: u64,
    /// The size in memory.
    pub bytes: u64,
    #[serde(skip)]
    tensor: Tensor,
    #[serde(skip)]
    is_module: bool,
}

/// The constant of the node `name` in `function`, or else in the main graph. `Identity` nodes, such
/// as the `weights/read` of a frozen graph, lead to the constant behind them.
///
/// If the model has a checkpoint, `name` may also be that of a variable, or a key.
pub fn constant(model: &Model, name: &str, function: Option<&str>) -> Result<Constant> {
    find(model, name, function, || model.checkpoint()?.map(|checkpoint| model.variables_in(checkpoint)).transpose())
}

pub(super) fn find(
    model: &Model,
    name: &str,
    function: Option<&str>,
    variables: impl FnOnce() -> Result<Option<Variables>>,
) -> Result<Constant> {
    let view = View::find(&model.graph, function)?;
    let node = view.node_named(name).map(|id| behind_identities(view.body, id));
    let has_value = node.as_ref().is_ok_and(|node| node.attrs.get("value").is_some());
    if !has_value
        && function.is_none()
        && let Some(variables) = variables()?
    {
        let variable_node = node.as_ref().ok().filter(|node| node.is_variable());
        let name = variable_node.map_or(name, |node| &node.name);
        if let Some(constant) = saved(&variables, name)? {
            return Ok(constant);
        } else if node.is_err() && View::with_node(model, None, None, name).is_err() {
            let nodes = model.graph.bodies().flat_map(|(_, body)| &body.nodes).map(|node| &*node.name);
            let names = nodes.chain(variables.checkpoint.entries().map(|(key, _)| key));
            return Err(Error::new(format!("no node, variable or key is named {}", quoted(name)))
                .not_found(nearest(name, names)));
        }
    }
    let (view, id) = View::with_node(model, None, function, name)?;
    let node = behind_identities(view.body, id);
    if let Some(function) = view.function.filter(|_| node.kind() == OpKind::Arg) {
        let mut outer = model.clone();
        let passed = outer.bring_to_main(None, &[&format!("{}@{}", node.name, function.name())])?;
        return constant(&outer, &passed[0], None);
    }
    let tensor = value_of(node).map_err(|error| error.context(node.label(view.function.map(Function::name))))?;
    let is_module = xla_modules::module_of(node).is_some();
    Ok(Constant { function: view.function_name(), is_module, ..Constant::new(&node.name, None, tensor) })
}

/// The value in the checkpoint for a variable or a key of this name.
fn saved(variables: &Variables, name: &str) -> Result<Option<Constant>> {
    if let Some(variable) = variables.get(split_port(name).0) {
        let key = variable.source.as_ref().map(|source| source.key.clone());
        return Ok(Some(Constant::new(&variable.name, key, variables.value(variable)?)));
    }
    let checkpoint = &variables.checkpoint;
    let mut keys = vec![name.to_owned()];
    if checkpoint.entry(name).is_none() {
        keys = checkpoint.variable_names()?.into_iter().filter(|(_, own)| own == name).map(|(key, _)| key).collect();
    }
    match &keys[..] {
        [] => Ok(None),
        [key] => Ok(Some(Constant::new(name, Some(key.clone()), checkpoint.read(key)?))),
        _ => bail!("several variables are named {}; their keys are {}", quoted(name), quoted_list(&keys)),
    }
}

pub(super) fn value_of(node: &Node) -> Result<Tensor> {
    if let Some(module) = xla_modules::module_of(node) {
        return Tensor::from_bytes(DataType::DtUint8, [module.len() as i64], module.clone());
    }
    node.attrs.get("value").and_then(EncodedTensor::of_attr).ok_or_else(|| no_constant(node))??.decode()
}

fn behind_identities(body: &Body, id: NodeId) -> &Node {
    let source = |node: &&Node| {
        let is_copy = (node.has(Trait::Forwards) && node.inputs.len() == 1) || node.is("ReadVariableOp");
        node.inputs.first().filter(|_| is_copy).map(|input| &body[input.node]).filter(|source| !source.is_missing())
    };
    // The count ends a cycle.
    std::iter::successors(Some(&body[id]), source).take(body.nodes.len()).last().unwrap_or(&body[id])
}

fn no_constant(node: &Node) -> Error {
    match &*node.op.name {
        _ if node.is_variable() => Error::new("it is a variable, and no checkpoint with its value is beside the graph")
            .with_option("checkpoint"),
        "Const" => Error::new("it has no tensor in the attribute 'value'"),
        op => Error::new(format!("it is no constant: its op is {}", quoted(op)))
            .with_hint("`graphdef weights` lists the variables or constants".to_owned()),
    }
}

impl Constant {
    fn new(name: &str, key: Option<String>, tensor: Tensor) -> Self {
        let tensor_type = TensorType::new(tensor.dtype(), Some(tensor.shape()));
        Self {
            name: name.to_owned(),
            function: None,
            key,
            tensor_type,
            elements: tensor.count(),
            bytes: tensor.byte_size(),
            tensor,
            is_module: false,
        }
    }

    /// Any tensor under a name, such as an output of a run.
    pub fn of_tensor(name: &str, tensor: Tensor) -> Self {
        Self::new(name, None, tensor)
    }

    /// The values.
    pub fn tensor(&self) -> &Tensor {
        &self.tensor
    }

    /// Every element in row-major order. NaN and the infinities are strings, a complex number is a
    /// pair, and a string that is not UTF-8 is `{"hex": ...}`.
    pub fn values(&self) -> impl Iterator<Item = Json> {
        self.tensor.elements().map(Element::to_json)
    }

    /// `None` for strings.
    pub fn statistics(&self) -> Option<Statistics> {
        Statistics::of(&self.tensor)
    }

    /// Writes the tensor in this format, under its key or name. Without a format it is a `.npy` file, or for an
    /// `XlaCallModule` its module as it is.
    pub fn write(&self, format: Option<WeightsFormat>, out: &mut dyn Write) -> Result<()> {
        if self.is_module && format.is_none() {
            return Ok(out.write_all(&self.tensor.to_bytes()?)?);
        }
        let key = self.key.as_ref().unwrap_or(&self.name);
        format.unwrap_or(WeightsFormat::Npy).write(&[(key, self.tensor.clone())], out)
    }
}
