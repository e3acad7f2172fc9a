//! A valid graph to a module in the `tf_executor` dialect.

mod attrs;
mod body;
mod function;
mod locations;
mod node;

use foldhash::{HashMap, HashSet};
use prost::Message;

use self::attrs::AttrImporter;
use self::locations::Locator;
use self::node::Templates;
use crate::base::error::Result;
use crate::graph::traces::Traces;
use crate::graph::{Graph, Node};
use crate::ir::{Attr, Module, NewOp, OpKind, Values};
use crate::ops::Attrs;
use crate::proto::{FunctionDefLibrary, GraphDebugInfo, schema};
use crate::shapes::Shapes;
use crate::translate::attr::Renames;
use crate::translate::notes::{self, NoteWriter};

/// What to make of a graph, besides its nodes.
#[derive(Default)]
pub struct Plan<'a> {
    /// Whether to write notes, so that export can give back the same graph.
    pub keeps_everything: bool,
    /// The symbol of each function that is not to have its name.
    pub symbols: Renames,
    /// Result types. Without, they come from each node alone.
    pub shapes: Option<&'a Shapes>,
    pub entry: Option<Entry>,
    /// Where a node's stack trace is looked for, in order.
    pub traces: Vec<Traces>,
}

/// What `@main` says about its arguments and results.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub control_outputs: Vec<String>,
    /// Nodes whose devices and attributes the results get. Empty, or one for each.
    pub result_nodes: Vec<Node>,
    /// Attributes of `@main`, written without a prefix.
    pub attrs: Attrs,
}

/// The nodes of each body must be in topological order.
pub fn import(graph: &Graph, plan: &Plan) -> Result<Module> {
    let mut importer = Importer {
        module: module_with_room(graph),
        plan,
        producer: graph.producer(),
        attrs: AttrImporter::new(plan),
        templates: Templates::default(),
        locator: Locator::new(graph, plan),
    };
    let mut functions = vec![importer.main(&graph.main)?];
    let (gradients, unattached) = attach_gradients(graph);
    let mut symbols = crate::graph::UniqueNames::new(
        graph.functions.iter().map(|function| function.name()).chain(plan.symbols.values().map(String::as_str)),
    );
    let mut seen = HashSet::default();
    for (index, function) in graph.functions.iter().enumerate() {
        let symbol = plan.symbols.get(function.name()).map_or(function.name(), String::as_str);
        // A library may hold one function twice, and a module may not.
        let (symbol, gradient) = match seen.insert(symbol) {
            true => (symbol.to_owned(), gradients.get(function.name()).copied()),
            false => (symbols.claim(symbol), None),
        };
        functions.push(importer.function(index + 1, function, symbol, gradient)?);
    }
    let mut module = importer.module;
    let notes = if plan.keeps_everything { module_notes(&mut module, graph, unattached)? } else { None };
    let (attrs, loc) = (versions(&mut module, graph), locations::noted(&mut module, notes, &[]));
    let regions = &[module.new_region(Values::default(), &[], &functions)];
    module.root = module.add_op(NewOp { attrs, regions, loc, ..NewOp::of(OpKind::Module) });
    Ok(module)
}

fn module_with_room(graph: &Graph) -> Module {
    let (mut nodes, mut text_len) = (0, 0);
    for (function, body) in graph.bodies() {
        let suffix_len = function.map_or(0, |function| 1 + function.name().len());
        nodes += body.nodes.len();
        text_len += body.nodes.iter().map(|node| node.name.len() + suffix_len).sum::<usize>();
    }
    let mut module = Module::with_room(nodes);
    module.reserve_locations(2 * nodes + nodes / 16, text_len + text_len / 16);
    module
}

struct Importer<'a> {
    module: Module,
    plan: &'a Plan<'a>,
    producer: i32,
    attrs: AttrImporter<'a>,
    templates: Templates,
    locator: Locator<'a>,
}

/// Each function's gradient, and the part of the library that no function can carry.
fn attach_gradients(graph: &Graph) -> (HashMap<&str, &str>, FunctionDefLibrary) {
    let functions = graph.function_indexes();
    let mut attached = HashMap::default();
    let mut rest =
        FunctionDefLibrary { registered_gradients: graph.registered_gradients.clone(), ..Default::default() };
    for gradient in &graph.gradients {
        let (of, by) = (&*gradient.function_name, &*gradient.gradient_func);
        if functions.contains_key(of) && functions.contains_key(by) && !attached.contains_key(of) {
            attached.insert(of, by);
        } else {
            rest.gradient.push(gradient.clone());
        }
    }
    (attached, rest)
}

fn versions(module: &mut Module, graph: &Graph) -> Attr {
    let versions = graph.versions.clone().unwrap_or_default();
    let entries = [
        (
            "bad_consumers",
            module.array_attr(versions.bad_consumers, |module, version| module.int_attr(version.into(), 32)),
        ),
        ("min_consumer", module.int_attr(versions.min_consumer.into(), 32)),
        ("producer", module.int_attr(versions.producer.into(), 32)),
    ];
    let versions = module.named_dict(entries);
    module.named_dict([("tf.versions", versions)])
}

fn module_notes(module: &mut Module, graph: &Graph, library: FunctionDefLibrary) -> Result<Option<Attr>> {
    let mut writer = NoteWriter::default();
    writer.set(notes::FORMAT, module.int_attr(notes::CURRENT_FORMAT, 64));
    if graph.old_version != 0 {
        writer.set(notes::VERSION, module.int_attr(graph.old_version.into(), 64));
    }
    if library != FunctionDefLibrary::default() {
        writer.message(module, notes::LIBRARY, &schema::FUNCTION_DEF_LIBRARY, &library)?;
    }
    if !graph.debug_info.is_empty() {
        writer.message(
            module,
            notes::DEBUG_INFO,
            &schema::GRAPH_DEBUG_INFO,
            &GraphDebugInfo::decode(graph.debug_info.clone())?,
        )?;
    }
    Ok(writer.finish(module))
}
