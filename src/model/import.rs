//! From a model to MLIR.

use std::collections::BTreeSet;

use super::Model;
use super::meta::Meta;
use super::module::Module;
use crate::base::error::{Error, Result, Warning, nearest, quoted, quoted_list};
use crate::graph::traces::Traces;
use crate::graph::{self, Graph, Problem, UniqueNames, order};
use crate::ops::Origin;
use crate::passes::flatten;
use crate::proto::{TensorInfo, tensor_info};
use crate::rewrite::cut::{self, Input};
use crate::rewrite::lift;
use crate::shapes::{self, Conflict};
use crate::translate::import::{self, Entry, Plan};

/// How to translate a model to MLIR. The default keeps the whole graph as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Tensors that become the arguments of `@main`.
    pub inputs: Vec<Input>,
    /// Tensors that become its results, as `NAME` or `NAME:PORT`. What they do not need is left out.
    pub outputs: Vec<String>,
    /// Takes inputs and outputs from this signature. `inputs` may then give some of them a type.
    pub signature: Option<String>,
    /// Gives plain functions with `tf.If`, `tf.Case` and `tf.While`, and no `tf_executor` op.
    pub functional: bool,
    /// Infers the shapes in result types.
    pub infer_shapes: bool,
}

impl Model {
    /// Translates the graph to MLIR from which [`Module::export`] gives it back.
    pub fn import(self, options: &ImportOptions) -> Result<Module> {
        let Self { mut graph, meta, .. } = self;
        let (inputs, outputs) = boundary(&meta, options)?;
        let is_cut = !inputs.is_empty() || !outputs.is_empty();
        let mut entry = is_cut.then(|| cut::cut(&mut graph, &inputs, &outputs)).transpose()?;
        let mut warnings = entry.as_mut().map(|cut| std::mem::take(&mut cut.warnings)).unwrap_or_default();
        let entry = entry.map(|cut| Entry {
            inputs: cut.inputs,
            outputs: cut.outputs,
            control_outputs: cut.control_outputs,
            ..Entry::default()
        });
        warnings.extend(check(&graph, |problem| problem.to_error(&graph))?);
        warnings.extend(variables_warning(&graph));
        if options.functional {
            lift::lift_control_flow(&mut graph)?;
        }
        for body in graph.bodies_mut() {
            let order = order::topological(body);
            if !order.is_sorted() {
                body.rearrange(&order);
            }
        }
        let shapes = options.infer_shapes.then(|| shapes::infer(&graph));
        if let Some(conflict) = shapes.iter().flat_map(|shapes| &shapes.conflicts).next() {
            return Err(conflict_error(conflict));
        }
        // The main graph has the symbol `main`, so a function of that name needs another.
        let main =
            UniqueNames::new(graph.functions.iter().map(|function| function.name()).chain(["main"])).claim("main");
        let (symbols, traces) =
            ([("main".to_owned(), main)].into_iter().collect(), vec![Traces::decode(&graph.debug_info)?]);
        let mut ir =
            import::import(&graph, &Plan { keeps_everything: true, symbols, shapes: shapes.as_ref(), entry, traces })?;
        if options.functional {
            flatten::flatten(&mut ir)?;
        }
        Ok(Module { ir, text: Default::default(), warnings, _graph: graph })
    }
}

/// The inputs and outputs that the options ask for.
fn boundary(meta: &Meta, options: &ImportOptions) -> Result<(Vec<Input>, Vec<String>)> {
    let Some(key) = &options.signature else { return Ok((options.inputs.clone(), options.outputs.clone())) };
    let Some(signature) = meta.signatures.get(key) else {
        let hint = nearest(key, meta.signatures.keys().map(String::as_str));
        return Err(Error::new(format!("the model has no signature {}", quoted(key)))
            .with_hint(hint.unwrap_or_else(|| "it has none at all; use --input and --output".to_owned())));
    };
    let given =
        |tensor| options.inputs.iter().find(|input| graph::split_port(input.tensor()) == graph::split_port(tensor));
    let mut seen = BTreeSet::new();
    let own = signature.inputs.values().flat_map(tensors).chain(options.inputs.iter().map(Input::tensor));
    let inputs = own
        .filter(|tensor| seen.insert(graph::split_port(tensor)))
        .map(|tensor| given(tensor).cloned().unwrap_or_else(|| Input::named(tensor)));
    let outputs =
        signature.outputs.values().flat_map(tensors).map(str::to_owned).chain(options.outputs.iter().cloned());
    Ok((inputs.collect(), outputs.collect()))
}

/// The dense tensors that make up an input or output of a signature.
fn tensors(info: &TensorInfo) -> Vec<&str> {
    match &info.encoding {
        Some(tensor_info::Encoding::Name(name)) => vec![name],
        Some(tensor_info::Encoding::CooSparse(sparse)) => {
            vec![&sparse.indices_tensor_name, &sparse.values_tensor_name, &sparse.dense_shape_tensor_name]
        }
        Some(tensor_info::Encoding::CompositeTensor(composite)) => {
            composite.components.iter().flat_map(tensors).collect()
        }
        None => Vec::new(),
    }
}

/// Fails on the first problem that stands in the way of translating, and warns of the others.
pub(super) fn check(graph: &Graph, to_error: impl Fn(&Problem) -> Error) -> Result<Vec<Warning>> {
    const MOST_WARNINGS: usize = 8;
    let problems = graph::validate(graph);
    if let Some(fatal) = problems.iter().find(|problem| problem.is_fatal) {
        return Err(to_error(fatal));
    }
    let mut warnings: Vec<Warning> =
        problems.iter().take(MOST_WARNINGS).map(|problem| Warning::new(problem.to_error(graph).message())).collect();
    if problems.len() > MOST_WARNINGS {
        warnings.push(Warning::new(format!(
            "and {} more; `graphdef check` lists them all",
            problems.len() - MOST_WARNINGS
        )));
    }
    let nodes = graph.bodies().flat_map(|(_, body)| &body.nodes);
    let unknown: BTreeSet<&str> =
        nodes.filter(|node| node.op.origin == Origin::Unknown).map(|node| &*node.op.name).collect();
    if !unknown.is_empty() {
        let names = unknown.into_iter().map(quoted).collect::<Vec<_>>().join(", ");
        warnings.push(Warning::new(format!(
            "ops without a definition are translated as they are (--op-defs can define them): {names}"
        )));
    }
    if let Some(versions) = graph.versions.as_ref().filter(|versions| versions.min_consumer > crate::ops::PRODUCER) {
        warnings.push(Warning::new(format!(
            "the graph asks for GraphDef version {} or later, and the op tables are of {}",
            versions.min_consumer,
            crate::ops::PRODUCER
        )));
    }
    Ok(warnings)
}

fn variables_warning(graph: &Graph) -> Option<Warning> {
    let mut variables = graph.main.nodes.iter().filter(|node| node.is_variable()).peekable();
    let names = variables.peek().is_some().then(|| quoted_list(variables.map(|node| &node.name)))?;
    Some(Warning::new(format!(
        "the values of these variables live in a checkpoint and are not part of the graph: {names}"
    )))
}

pub(crate) fn conflict_error(conflict: &Conflict) -> Error {
    let function = conflict.function.as_ref().map(|name| format!(" in function {}", quoted(name))).unwrap_or_default();
    Error::new(format!("node {}{function}: {}", quoted(&conflict.node), conflict.message))
}
