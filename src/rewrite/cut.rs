//! Cuts the part between chosen tensors out of the main graph.

use std::str::FromStr;

use foldhash::{HashMap, HashSet};

use crate::base::error::{Error, Result, bail, nearest, quoted};
use crate::graph::{Body, Graph, Node, NodeId, Output, UniqueNames, ValueShape, order, split_port};
use crate::proto::{DataType, Dims, NameAttrList, Value};
use crate::shapes;

/// A tensor that becomes an argument of `@main`.
///
/// It is parsed from `NAME[:PORT][=TYPE]`, where the type is `f32`, `f32[1,?,3]`, `[1,?,3]`,
/// `f32[]` for a scalar or `f32[*]` for any rank. What is not given comes from the graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    tensor: String,
    dtype: Option<DataType>,
    dims: Option<Dims>,
}

impl Input {
    pub(crate) fn named(tensor: &str) -> Self {
        Self { tensor: tensor.to_owned(), dtype: None, dims: None }
    }

    pub(crate) fn tensor(&self) -> &str {
        &self.tensor
    }
}

impl FromStr for Input {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((tensor, ty)) = text.split_once('=') else { return Ok(Self::named(text)) };
        let (dtype, shape) = ty.split_at(ty.find('[').unwrap_or(ty.len()));
        let dim = |text: &str| match text.trim() {
            "?" | "-1" | "None" => Some(-1),
            size => size.parse().ok().filter(|&size: &i64| size >= 0),
        };
        let dims = match shape.strip_prefix('[').and_then(|shape| shape.strip_suffix(']')).map(str::trim) {
            None if shape.is_empty() && !dtype.is_empty() => None,
            Some("*") => Some(None),
            Some(list) if let Some(dims) = list.split_terminator(',').map(dim).collect() => Some(Some(dims)),
            _ => bail!("expected a type such as f32[1,?,3] after '='"),
        };
        Ok(Self {
            tensor: tensor.to_owned(),
            dtype: (!dtype.is_empty()).then(|| dtype_named(dtype)).transpose()?,
            dims,
        })
    }
}

/// By MLIR's name, Python's or the enum's.
fn dtype_named(name: &str) -> Result<DataType> {
    let short = |dtype: DataType| match &*dtype.name() {
        "bool" => "i1".to_owned(),
        long if dtype.is_quantized() => long.to_owned(),
        long => long.replace("float", "f").replace("int", "i"),
    };
    let found =
        DataType::all().find(|&dtype| short(dtype) == name || dtype.name() == name || dtype.as_str_name() == name);
    found
        .ok_or_else(|| Error::new(format!("{} is no dtype; try f32, f16, i32, i64, ui8, bool or string", quoted(name))))
}

/// The tensors at which a graph was cut, as `tf.entry_function` lists them.
pub struct Boundary {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub control_outputs: Vec<String>,
}

/// Makes `inputs` the main body's arguments and `outputs` its results, and removes the nodes and
/// functions that those do not need. An output that names a node without outputs must run.
/// Without outputs, all that the graph computed at its ends stays.
pub fn cut(graph: &mut Graph, inputs: &[Input], outputs: &[String]) -> Result<Boundary> {
    let (producer, body) = (graph.producer(), &mut graph.main);
    let names = body.by_name();
    let fed = inputs.iter().map(|input| find(body, &names, &input.tensor, "input")).collect::<Result<Vec<_>>>()?;
    let is_effect = |tensor: &&String| {
        names
            .get(tensor.trim_start_matches('^'))
            .is_some_and(|&id| body[id].outputs.is_empty() || tensor.starts_with('^'))
    };
    let (effects, outputs): (Vec<&String>, Vec<&String>) = outputs.iter().partition(is_effect);
    let results = outputs.iter().map(|output| find(body, &names, output, "output")).collect::<Result<Vec<_>>>()?;
    let effects: Vec<_> =
        effects.iter().map(|name| name.trim_start_matches('^')).map(|name| (name.to_owned(), names[name])).collect();
    let boundary = Boundary {
        inputs: fed.iter().map(|&tensor| body.tensor_name(tensor)).collect(),
        outputs: results.iter().map(|&tensor| body.tensor_name(tensor)).collect(),
        control_outputs: effects.iter().map(|(name, _)| name.clone()).collect(),
    };
    let mut roots: Vec<NodeId> = Vec::new();
    if results.is_empty() && effects.is_empty() {
        let consumers = order::Adjacency::consumers(body);
        roots.extend(body.ids().filter(|&id| consumers.of(id).is_empty()));
    }
    (body.results, body.control_results) = (results, effects);
    feed(body, inputs, &fed, producer)?;
    roots.extend(
        body.arguments
            .iter()
            .chain(body.results.iter().map(|result| &result.node))
            .chain(body.control_results.iter().map(|(_, id)| id)),
    );
    body.retain(&order::needed_by(body, roots));
    body.drop_dangling_colocations();
    drop_unused_functions(graph);
    Ok(boundary)
}

fn find(body: &Body, names: &HashMap<&str, NodeId>, tensor: &str, role: &str) -> Result<Output> {
    let (name, port) = split_port(tensor);
    let Some(&id) = names.get(name) else {
        return Err(Error::new(format!("{role} {} names no node", quoted(tensor)))
            .with_hint(nearest(name, names.keys().copied())));
    };
    if port as usize >= body[id].outputs.len() {
        bail!("{role} {}: node {} has {} outputs", quoted(tensor), quoted(name), body[id].outputs.len());
    }
    Ok(id.output(port))
}

/// Puts a Placeholder in the place of each fed tensor.
fn feed(body: &mut Body, inputs: &[Input], fed: &[Output], producer: i32) -> Result<()> {
    let mut names = UniqueNames::new(body.nodes.iter().map(|node| &*node.name));
    let (mut replacements, mut reshaped) = (HashMap::default(), Vec::new());
    for (input, &tensor) in inputs.iter().zip(fed) {
        let (node, port) = (&body[tensor.node], tensor.port as usize);
        let mut shape: ValueShape =
            shapes::declared(node, producer).map_or_else(|_| Default::default(), |mut shapes| shapes.swap_remove(port));
        shape.dims = shape.dims.or_else(|| node.recorded_shapes()?.swap_remove(port));
        let dtype = input.dtype.unwrap_or(body.dtype(tensor).base());
        if dtype == DataType::DtInvalid {
            bail!("the type of input {} is not known; give it as {}=f32", quoted(&input.tensor), input.tensor);
        }
        let is_whole = node.outputs.len() == 1;
        let name = if is_whole { node.name.clone() } else { names.claim(&format!("{}_{port}", node.name)) };
        let mut placeholder = Node { outputs: [dtype].into(), ..Node::builtin(name, "Placeholder", [], Vec::new()) };
        if node.op.name.starts_with("Placeholder") {
            let is_kept = |key: &str| key.starts_with('_') && (key != "_output_shapes" || input.dims.is_none());
            (placeholder.device, placeholder.attrs) =
                (node.device.clone(), node.attrs.filtered(|attr| is_kept(attr.key())));
        }
        let is_reshaped = input.dims.as_ref().is_some_and(|dims| !refines(dims, &shape.dims));
        shape.dims = input.dims.clone().unwrap_or(shape.dims);
        placeholder.rare_mut().given_shape = Some(shape);
        let id = if is_whole { tensor.node } else { body.push(placeholder.clone()) };
        body[id] = placeholder;
        if replacements.insert(tensor, id.output(0)).is_some() {
            bail!("input {} is given twice", quoted(&input.tensor));
        }
        body.arguments.push(id);
        reshaped.extend(is_reshaped.then_some(id));
    }
    body.replace_uses(&replacements);
    forget_shapes_after(body, reshaped);
    Ok(())
}

fn refines(new: &Dims, old: &Dims) -> bool {
    match (new, old) {
        (Some(new), Some(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(&new, &old)| old == -1 || new == old)
        }
        (_, old) => old.is_none(),
    }
}

/// The `_output_shapes` after an input with another shape no longer hold.
fn forget_shapes_after(body: &mut Body, mut pending: Vec<NodeId>) {
    let (consumers, mut is_seen) = (order::Adjacency::consumers(body), vec![false; body.nodes.len()]);
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_seen[id.index()], true) {
            body[id].attrs = body[id].attrs.without("_output_shapes");
            pending.extend(consumers.of(id));
        }
    }
}

/// Keeps each function that anything kept mentions, even as a string, its gradient, and the other
/// implementations of its interface.
fn drop_unused_functions(graph: &mut Graph) {
    fn mentions<'a>(value: Option<&'a Value>, found: &mut Vec<&'a str>) {
        let funcs: &[NameAttrList] = match value {
            Some(Value::S(string)) => return found.extend(str::from_utf8(string)),
            Some(Value::Func(func)) => std::slice::from_ref(func),
            Some(Value::List(list)) => &list.func,
            _ => &[],
        };
        for func in funcs {
            found.push(&func.name);
            func.attr.values().for_each(|inner| mentions(inner.value.as_ref(), found));
        }
    }
    fn body_mentions<'a>(body: &'a Body, found: &mut Vec<&'a str>) {
        for node in &body.nodes {
            found.push(&node.op.name);
            node.attrs.iter().for_each(|attr| mentions(attr.value(), found));
        }
    }
    // What mentioning a function, or an interface, brings along.
    let mut brings: HashMap<&str, Vec<&str>> = HashMap::default();
    for function in &graph.functions {
        let found = brings.entry(function.name()).or_default();
        body_mentions(&function.body, found);
        function.attrs.iter().for_each(|attr| mentions(attr.value(), found));
        if let Some(interface) = function.attrs.get("api_implements").and_then(|attr| attr.text()) {
            brings.entry(interface).or_default().push(function.name());
        }
    }
    graph
        .gradients
        .iter()
        .for_each(|gradient| brings.entry(&gradient.function_name).or_default().push(&gradient.gradient_func));
    graph
        .registered_gradients
        .iter()
        .for_each(|gradient| brings.entry(&gradient.registered_op_type).or_default().push(&gradient.gradient_func));
    let (mut pending, mut kept) = (Vec::new(), HashSet::default());
    body_mentions(&graph.main, &mut pending);
    while let Some(name) = pending.pop() {
        if let Some(more) = brings.remove(name) {
            kept.insert(name.to_owned());
            pending.extend(more);
        }
    }
    graph.functions.retain(|function| kept.contains(function.name()));
    graph.gradients.retain(|gradient| kept.contains(&gradient.function_name));
    graph.registered_gradients.retain(|gradient| kept.contains(&gradient.registered_op_type));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_has_any_part_of_a_type() {
        let parts = |text: &str| text.parse::<Input>().map(|input| (input.dtype, input.dims)).ok();
        assert_eq!(parts("x:1=f32[1,?,3]"), Some((Some(DataType::DtFloat), Some(Some(vec![1, -1, 3])))));
        assert_eq!(parts("x=ui8"), Some((Some(DataType::DtUint8), None)));
        assert_eq!(parts("x=[]"), Some((None, Some(Some(vec![])))));
        assert_eq!(parts("x=bfloat16[*]"), Some((Some(DataType::DtBfloat16), Some(None))));
        assert!(["x=", "x=f33", "x=f32[1", "x=f32[-2]"].into_iter().all(|text| parts(text).is_none()));
    }
}
