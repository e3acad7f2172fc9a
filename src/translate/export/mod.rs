//! A verified module to a graph.
//!
//! [`lower`] turns ops into nodes and leaves their names and final attributes to its caller. The
//! rest of this module is the caller that keeps everything; `compat` has the other.

mod entry;
mod function;
pub mod lower;
pub mod names;
mod node;

use foldhash::HashSet;
use prost::Message;

pub use self::entry::entry_names;
use self::lower::Lowerer;
use crate::base::error::{Error, Result, Warning, bail, nearest, quoted, quoted_list};
use crate::base::parallel;
use crate::graph::{Function, Graph, Problem};
use crate::ir::{Module, Op, OpKind};
use crate::ops::{Origin, PRODUCER, Registry};
use crate::proto::{DataType, FunctionDefLibrary, GradientDef, GraphDebugInfo, VersionDef, schema};
use crate::translate::attr::{Reader, Renames, Strictness};
use crate::translate::notes::{self, Notes};

/// Every function must hold one graph of single-op islands. `entry` becomes the main graph.
pub fn export(
    module: &Module,
    entry: &str,
    registry: Registry,
    warnings: &mut Vec<Warning>,
) -> Result<(Graph, Exported)> {
    let mut graph = module_parts(module).map_err(|error| error.at(module[module.root].offset))?;
    let functions = functions(module)?;
    let Some(&main) = functions.iter().find(|&&function| module.function_name(function) == entry) else {
        let names = || functions.iter().map(|&function| module.function_name(function));
        let hint = if entry == "main" {
            Some(format!("--entry picks one of {}", quoted_list(names())))
        } else {
            nearest(entry, names())
        };
        return Err(Error::new(format!("the module has no function {}", quoted(entry)))
            .with_hint(hint.filter(|_| !functions.is_empty())));
    };
    let (names, producer) = (function_names(module, &functions)?, graph.producer());
    let new_exporter = || Exporter {
        module,
        lowerer: Lowerer::new(module, Reader::new(module, names.clone(), Strictness::Exact), registry.clone()),
        producer,
        warnings: Vec::new(),
        exported: Exported::default(),
    };
    let mut exporter = new_exporter();
    let mut library: Vec<Op> = functions.into_iter().filter(|&function| function != main).collect();
    let (first, second) = parallel::halves(
        lower::node_count(module, main),
        &library,
        |&function| lower::node_count(module, function),
        |part| {
            let body = exporter.entry(main).map_err(|error| error.at(module[main].offset))?;
            exporter.functions(part).map(|functions| (body, functions))
        },
        |part| {
            let mut other = new_exporter();
            other.functions(part).map(|functions| (functions, other))
        },
    );
    (graph.main, graph.functions) = first?;
    let mut is_entry_called = exporter.lowerer.is_called(entry);
    if let Some((functions, other)) = second.transpose()? {
        graph.functions.extend(functions);
        exporter.exported.bodies.extend(other.exported.bodies);
        exporter.warnings.extend(other.warnings);
        is_entry_called |= other.lowerer.is_called(entry);
    }
    // The entry function is in the library too if something calls it.
    if is_entry_called && graph.functions.iter().all(|function| function.name() != entry) {
        graph.functions.extend(exporter.functions(&[main])?);
        library.push(main);
    }
    let gradients = library.iter().zip(&graph.functions).filter_map(|(&op, function)| {
        let gradient_func = exporter.lowerer.reader.function_name(gradient(module, op)?).to_owned();
        Some(GradientDef { function_name: function.name().to_owned(), gradient_func })
    });
    graph.gradients.splice(..0, gradients);
    link_calls(&mut graph);
    let mut seen = HashSet::default();
    warnings.extend(exporter.warnings.into_iter().filter(|warning| seen.insert(warning.to_string())));
    Ok((graph, exporter.exported))
}

/// The symbol of the function's gradient.
pub fn gradient(module: &Module, function: Op) -> Option<&str> {
    module.referenced(module.attr(function, "tf.gradient")?)
}

/// Where the nodes of an exported graph are in the text.
#[derive(Default)]
pub struct Exported {
    /// For each body: its first node that is an op, and the offsets of the ops from there on.
    bodies: Vec<(usize, Vec<usize>)>,
}

impl Exported {
    pub fn offset_of(&self, graph: &Graph, problem: &Problem) -> Option<usize> {
        let mut bodies = graph.bodies().zip(&self.bodies);
        let ((_, body), (first, offsets)) =
            bodies.find(|((function, _), _)| function.map(Function::name) == problem.function.as_deref())?;
        let mut nodes = body.nodes[*first..].iter().zip(offsets);
        nodes.find(|(node, _)| Some(&node.name) == problem.node.as_ref()).map(|(_, &offset)| offset)
    }
}

struct Exporter<'a> {
    module: &'a Module,
    lowerer: Lowerer<'a>,
    producer: i32,
    warnings: Vec<Warning>,
    exported: Exported,
}

/// The module's functions, which must be all that it holds, and have bodies.
pub fn functions(module: &Module) -> Result<Vec<Op>> {
    for &op in module.body(module.root) {
        let name = &module[module[op].name];
        let cause = match module[op].kind() {
            OpKind::Func if module.body(op).is_empty() => {
                format!("External functions not supported: {} has no body", quoted(module.function_name(op)))
            }
            OpKind::Func => continue,
            _ if name.starts_with("tf_saved_model.") => format!(
                "{} has no GraphDef form; freeze the model first (tf-opt -tf-saved-model-freeze-global-tensors)",
                quoted(name)
            ),
            _ => format!("{} stands outside any function", quoted(name)),
        };
        return Err(Error::new(cause).at(module[op].offset));
    }
    Ok(module.functions().collect())
}

fn function_names(module: &Module, functions: &[Op]) -> Result<Renames> {
    let mut names = Renames::default();
    for &function in functions {
        let name = Notes::at(module, module[function].loc)
            .text(notes::NAME)
            .map_err(|error| error.at(module[function].offset))?;
        names.extend(name.map(|name| (module.function_name(function).to_owned(), name.to_owned())));
    }
    Ok(names)
}

/// `tf.versions`, or this release's version if the module has none.
pub fn versions(module: &Module) -> Result<VersionDef> {
    let Some(dict) = module.attr(module.root, "tf.versions") else {
        return Ok(VersionDef { producer: PRODUCER, ..VersionDef::default() });
    };
    let number = |attr| match module.int(attr).map(i32::try_from) {
        Some(Ok(number)) => Ok(number),
        _ => bail!("tf.versions must hold 32-bit integers"),
    };
    let field = |key| module.lookup(dict, key).map_or(Ok(0), number);
    let bad = module.lookup(dict, "bad_consumers").and_then(|array| module.items(array)).unwrap_or_default();
    Ok(VersionDef {
        producer: field("producer")?,
        min_consumer: field("min_consumer")?,
        bad_consumers: bad.iter().copied().map(number).collect::<Result<_>>()?,
    })
}

/// A graph with all that the module op says.
fn module_parts(module: &Module) -> Result<Graph> {
    let module_notes = Notes::at(module, module[module.root].loc);
    module_notes.check_format()?;
    let library: FunctionDefLibrary =
        module_notes.message(notes::LIBRARY, &schema::FUNCTION_DEF_LIBRARY)?.unwrap_or_default();
    let debug_info: GraphDebugInfo =
        module_notes.message(notes::DEBUG_INFO, &schema::GRAPH_DEBUG_INFO)?.unwrap_or_default();
    Ok(Graph {
        gradients: library.gradient,
        registered_gradients: library.registered_gradients,
        versions: Some(versions(module)?).filter(|versions| *versions != VersionDef::default()),
        old_version: module_notes.number(notes::VERSION)?.unwrap_or(0) as i32,
        debug_info: debug_info.encode_to_vec().into(),
        ..Graph::default()
    })
}

/// Gives each call the signature of its function, which was not known when the call was lowered.
pub fn link_calls(graph: &mut Graph) {
    let nodes = graph.bodies().flat_map(|(_, body)| &body.nodes);
    let called: HashSet<&str> =
        nodes.filter(|node| node.op.origin == Origin::Function).map(|node| &*node.op.name).collect();
    if called.is_empty() {
        return;
    }
    let mut registry = Registry::default();
    for function in graph.functions.iter().filter(|function| called.contains(function.name())) {
        registry.add_function(function.signature.clone());
    }
    for node in graph.bodies_mut().flat_map(|body| &mut body.nodes).filter(|node| node.op.origin == Origin::Function) {
        node.op = registry.get(&node.op.name);
        // Where the signature gives no type, a variant only stands for that.
        if node.outputs.contains(&DataType::DtVariant) {
            let declared = node.op.arg_types(node.op.output_args(), &node.attrs).unwrap_or_default();
            let is_unknown = |port: usize| {
                node.outputs[port] == DataType::DtVariant
                    && declared.get(port).is_none_or(|&dtype| dtype == DataType::DtInvalid)
            };
            node.outputs = (0..node.outputs.len())
                .map(|port| if is_unknown(port) { DataType::DtInvalid } else { node.outputs[port] })
                .collect();
        }
    }
}
