//! Turns the operations of a `tf_executor.graph` into nodes and edges.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::base::error::{Error, Result, bail, quoted};
use crate::dialect::tf::attr::Reader;
use crate::dialect::tf::{self, types};
use crate::dialect::tf_executor::{self, ENTER, EXIT, FETCH, ISLAND, MERGE, SINK, SOURCE, SWITCH};
use crate::dialect::{arith, func};
use crate::graph::{Body, Node, NodeId, Output};
use crate::ir::{self, Ir, Operation, Source, Type, Value};
use crate::ops::{Attr, Attrs, Op, OpType, Origin, Registry};
use crate::proto::{DataType, OpDef};
use crate::tensor::ValueShape;
use crate::translate::derive::{self, Side};
use crate::translate::notes::{self, Notes};

/// An operation, read but not yet a node. Those that agree in all of this share the outcome.
pub struct Draft<'a> {
    /// Without `Stateless`, so that it has the dialect's tables.
    pub op: Op,
    pub is_stateless: bool,
    pub has_shape_invariant: bool,
    /// As written, apart from those that only MLIR has.
    pub attrs: Vec<Attr>,
    pub inputs: Vec<DataType>,
    pub outputs: Vec<DataType>,
    pub shapes: Vec<ValueShape>,
    segments: [Option<Vec<usize>>; 2],
    pub notes: Notes<'a>,
}

impl Draft<'_> {
    /// `T`, `N` and their like, from the types.
    pub fn signature_attrs(&self, written: &Attrs) -> Vec<Attr> {
        let side = |dtypes, index: usize| Side { dtypes, segments: self.segments[index].as_deref() };
        derive::signature_attrs(&self.op, written, side(&self.inputs, 0), side(&self.outputs, 1))
    }

    /// The op that the node has.
    pub fn final_op(&self) -> Op {
        self.is_stateless
            .then(|| crate::ops::builtin(&format!("Stateless{}", self.op.name)))
            .flatten()
            .unwrap_or_else(|| self.op.clone())
    }
}

/// A function's nodes, which have no names yet.
pub struct Lowered<'a> {
    pub body: Body,
    /// One for each node that is no argument.
    pub origins: Vec<NodeOrigin<'a>>,
}

/// The operation that a node was made from, which has its location.
pub struct NodeOrigin<'a> {
    pub operation: Operation,
    pub notes: Notes<'a>,
}

pub struct Lowerer<'a> {
    ir: &'a Ir,
    pub reader: Reader<'a>,
    registry: Registry,
    symbols: HashSet<&'a str>,
    /// Nodes without edges, by all that a draft is made from.
    prototypes: HashMap<Box<[u32]>, Node>,
    key: Vec<u32>,
    devices: HashMap<ir::Attribute, Arc<str>>,
    class_key: Option<ir::Symbol>,
    /// The node that an argument of each type starts as.
    arguments: HashMap<Type, Node>,
    /// By operation: the index of the node that its results are the outputs of.
    nodes: Vec<u32>,
}

/// Makes the node for a draft; without a name, a device and edges.
pub type Finish<'a, 'b> = dyn FnMut(Draft<'a>) -> Result<Node> + 'b;

impl<'a> Lowerer<'a> {
    pub fn new(ir: &'a Ir, reader: Reader<'a>, registry: Registry) -> Self {
        // `tf.main` is a custom op of that name, not a call of the graph itself.
        let symbols =
            func::functions(ir).map(|function| ir.symbol_name(function)).filter(|&name| name != "main").collect();
        let (class_key, nodes) = (ir.find_symbol("_class"), vec![0; ir.operation_count()]);
        let (prototypes, key, devices, arguments) = Default::default();
        Self { ir, reader, registry, symbols, prototypes, key, devices, class_key, arguments, nodes }
    }

    /// Whether a node that was lowered calls or names this function.
    pub fn is_called(&self, name: &str) -> bool {
        self.prototypes.values().any(|node| node.functions().any(|function| function == name))
    }

    /// `variant` tells apart the calls of `finish` that can answer differently for one draft.
    pub fn lower(&mut self, function: Operation, variant: u32, finish: &mut Finish<'a, '_>) -> Result<Lowered<'a>> {
        let ir = self.ir;
        let graph = ir.body(function).next().expect("the function holds a graph");
        let (arguments, fetch) = (ir.entry_arguments(function), tf_executor::end_of(ir, graph));
        let items = self.number_nodes(graph, arguments.len());
        let mut body = Body::default();
        // The main graph gets a node for each result.
        body.nodes.reserve(arguments.len() + items.len() + ir.operands(fetch).len());
        for &argument in arguments {
            let id = body.push(match self.arguments.entry(ir.type_of(argument)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let dtype = types::value_type(ir, *new.key())?.0;
                    new.insert(Node::argument("", dtype)).clone()
                }
            });
            body.arguments.push(id);
        }
        let mut origins = Vec::with_capacity(items.len());
        for item in items {
            let operation = if ir[item].name == ISLAND { ir.body(item).next().unwrap_or(item) } else { item };
            let origin = NodeOrigin { operation, notes: Notes::at(ir, ir[operation].loc) };
            body.push(self.node(item, &origin, variant, finish).map_err(|error| error.at(ir[operation].offset))?);
            origins.push(origin);
        }
        let (data, controls) = ir.split_operands(fetch);
        body.results = data.iter().map(|&value| self.output(value)).collect();
        body.control_results = controls.iter().map(|&value| (String::new(), self.output(value).node)).collect();
        Ok(Lowered { body, origins })
    }

    /// The graph's operations that become nodes. A Source's results belong to its Sink's node, which comes
    /// later, so all get their numbers first.
    fn number_nodes(&mut self, graph: Operation, first: usize) -> Vec<Operation> {
        let (ir, mut items) = (self.ir, Vec::new());
        for item in ir.body(graph).filter(|&item| !matches!(ir[item].name, SOURCE | FETCH)) {
            let source = (ir[item].name == SINK).then(|| ir.producer(ir.operands(item)[0])).flatten();
            self.nodes[source.unwrap_or(item).index()] = (first + items.len()) as u32;
            items.push(item);
        }
        items
    }

    #[inline]
    fn output(&self, value: Value) -> Output {
        match self.ir.source(value) {
            Source::Result(item, port) => NodeId::new(self.nodes[item.index()] as usize).output(port as u32),
            Source::Argument(_, position) => NodeId::new(position).output(0),
        }
    }

    fn node(
        &mut self,
        item: Operation,
        origin: &NodeOrigin<'a>,
        variant: u32,
        finish: &mut Finish<'a, '_>,
    ) -> Result<Node> {
        let (ir, operation) = (self.ir, origin.operation);
        let ((mut data, controls), mut results) = (ir.split_operands(item), ir.result_types(operation));
        match ir[item].name {
            ISLAND => data = ir.operands(operation),
            SINK => (data, results) = (&data[1..], ir.types_of(data[1].into())),
            _ => results = &results[..results.len() - 1],
        }
        // A note may have more of `_class` than the operation shows.
        let class = self.colocation(ir[operation].attrs)?.filter(|_| origin.notes.get(notes::EXACT).is_none());
        self.make_key(origin, variant, data, results, class.is_some());
        let prototype = match self.prototypes.get(&*self.key) {
            Some(prototype) => prototype,
            None => {
                let prototype = self.prototype(origin, data, results, class.is_some(), finish)?;
                self.prototypes.entry(self.key.as_slice().into()).or_insert(prototype)
            }
        };
        let mut node = Node {
            device: prototype.device.clone(),
            has_debug_info: prototype.has_debug_info,
            extras: prototype.extras.clone(),
            ..Node::with_outputs(
                String::new(),
                prototype.op.clone(),
                prototype.attrs.colocated(class),
                prototype.outputs.clone(),
            )
        };
        node.inputs = data.iter().map(|&value| self.output(value)).collect();
        if !controls.is_empty() {
            node.controls = controls.iter().map(|&value| self.output(value).node).collect();
        }
        Ok(node)
    }

    /// Puts into `self.key` all that a prototype is made from.
    #[inline]
    fn make_key(&mut self, origin: &NodeOrigin, variant: u32, data: &[Value], results: &[Type], is_colocated: bool) {
        let (ir, operation, key) = (self.ir, &self.ir[origin.operation], &mut self.key);
        let attrs = if is_colocated { usize::MAX } else { operation.attrs.index() };
        let (name, properties, notes) =
            (operation.name.index(), operation.properties.index(), origin.notes.dict.index());
        let (regions, counts) = (ir.regions(origin.operation).len(), (data.len(), results.len()));
        key.clear();
        key.extend(
            [variant as usize, name, properties, attrs, notes, regions, counts.0, counts.1].map(|part| part as u32),
        );
        key.extend(data.iter().map(|&value| ir.type_of(value).index() as u32));
        key.extend(results.iter().map(|ty| ty.index() as u32));
        if is_colocated {
            let others = ir.entries(operation.attrs).iter().filter(|&&(name, _)| Some(name) != self.class_key);
            for (name, value) in others {
                key.extend([name.index() as u32, value.index() as u32]);
            }
        }
    }

    /// The op's `_class`, if that can be added to a prototype afterwards.
    fn colocation(&mut self, dict: ir::Attribute) -> Result<Option<Attr>> {
        let class = self.ir.entries(dict).iter().find(|&&(name, _)| Some(name) == self.class_key);
        Ok(class.map(|&(name, value)| self.reader.attr(name, value)).transpose()?.filter(Attr::is_colocation))
    }

    fn prototype(
        &mut self,
        &NodeOrigin { operation, notes }: &NodeOrigin<'a>,
        operands: &[Value],
        results: &[Type],
        is_colocated: bool,
        finish: &mut Finish<'a, '_>,
    ) -> Result<Node> {
        let (ir, data) = (self.ir, &self.ir[operation]);
        if !ir.regions(operation).is_empty() {
            return Err(no_graph_form(&ir[data.name]));
        }
        let inputs =
            operands.iter().map(|&value| Ok(types::value_type(ir, ir.type_of(value))?.0)).collect::<Result<_>>()?;
        let (outputs, shapes): (Vec<_>, _) =
            results.iter().map(|&ty| types::value_type(ir, ty)).collect::<Result<_>>()?;
        let (node_op, callee_key) = self.op_of(operation, outputs.first().is_some_and(|dtype| dtype.is_ref()))?;
        let is_composite = matches!(&*node_op.name, "If" | "Case" | "While") && node_op.origin == Origin::TensorFlow;
        let is_set_aside = |key: &str| match key {
            "device"
            | "name"
            | "operandSegmentSizes"
            | "resultSegmentSizes"
            | "operand_segment_sizes"
            | "result_segment_sizes" => true,
            "is_stateless" | "shape_invariant" => is_composite,
            "_class" => is_colocated,
            _ => Some(key) == callee_key,
        };
        let entries = ir.entries(data.attrs).iter().chain(ir.entries(data.properties));
        let segments = |keys: [&str; 2]| ir.sizes(keys.into_iter().find_map(|key| ir.attr(operation, key))?);
        let mut node = finish(Draft {
            is_stateless: is_composite && ir.flag_attr(operation, "is_stateless") == Some(true),
            has_shape_invariant: is_composite && ir.attr(operation, "shape_invariant").is_some(),
            attrs: self.reader.attrs(entries.copied().filter(|&(key, _)| !is_set_aside(&ir[key])))?,
            segments: [
                ["operandSegmentSizes", "operand_segment_sizes"],
                ["resultSegmentSizes", "result_segment_sizes"],
            ]
            .map(segments),
            notes,
            op: node_op,
            inputs,
            outputs,
            shapes,
        })?;
        node.device = self.device(ir.attr(operation, "device"))?;
        Ok(node)
    }

    pub fn device(&mut self, attr: Option<ir::Attribute>) -> Result<Option<Arc<str>>> {
        let Some(attr) = attr else { return Ok(None) };
        let Some(name) = self.ir.text(attr) else { bail!("attribute 'device' must be a string") };
        Ok((!name.is_empty()).then(|| self.devices.entry(attr).or_insert_with(|| name.into()).clone()))
    }

    /// The node's op and, for a call, the attribute that names the function.
    fn op_of(&mut self, operation: Operation, is_ref: bool) -> Result<(Op, Option<&'static str>)> {
        let (ir, name) = (self.ir, &self.ir[self.ir[operation].name]);
        let call = |symbol| {
            OpType::defined(
                OpDef { name: self.reader.function_name(symbol).to_owned(), ..OpDef::default() },
                Origin::Function,
            )
        };
        let callee = |key| match ir.attr(operation, key).and_then(|callee| ir.referenced(callee)) {
            Some(symbol) => Ok((call(symbol), Some(key))),
            None => bail!("attribute '{key}' must name a function, as @name"),
        };
        let name = match ir[operation].name {
            func::CALL => return callee("callee"),
            tf::LEGACY_CALL => return callee("f"),
            arith::CONSTANT => "Const".to_owned(),
            symbol if tf_executor::is_own(ir, operation) => {
                let has_ref_twin = matches!(symbol, SWITCH | MERGE | ENTER | EXIT | SINK);
                let plain = name.split('.').nth(1).unwrap_or_default();
                format!("{}{plain}", if is_ref && has_ref_twin { "Ref" } else { "" })
            }
            _ => match name.strip_prefix("tf.") {
                Some(name) if self.symbols.contains(name) && self.registry.get(name).origin == Origin::Unknown => {
                    return Ok((call(name), None));
                }
                Some(name) => name.to_owned(),
                None => bail!("op node {} was not a TF operation, so no graph can hold it", quoted(name)),
            },
        };
        Ok((self.registry.get(&name), None))
    }
}

fn no_graph_form(name: &str) -> Error {
    let error = Error::new(format!("{} has regions, which a GraphDef has no form for", quoted(name)));
    let is_lowered = name.starts_with("tf_device.") || (name.starts_with("tf.") && name.ends_with("Region"));
    error.with_hint(
        if is_lowered { "`graphdef export` lowers it" } else { "lower it to tf ops and functions first" }.to_owned(),
    )
}
