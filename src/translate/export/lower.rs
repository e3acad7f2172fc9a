//! Turns the ops of a `tf_executor.graph` into nodes and edges.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::base::error::{Error, Result, bail, quoted};
use crate::graph::{Body, Node, NodeId, Output, ValueShape};
use crate::ir::{self, Module, OpKind, Type, Value};
use crate::ops::{Attr, Attrs, Op, OpType, Origin, Registry};
use crate::proto::{DataType, OpDef};
use crate::translate::attr::Reader;
use crate::translate::derive::{self, Side};
use crate::translate::notes::Notes;
use crate::translate::types;

/// An op, read but not yet a node. Ops that agree in all of this share the outcome.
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

/// The ops of the function's graph, and its fetch.
fn items(module: &Module, function: ir::Op) -> (&[ir::Op], ir::Op) {
    let (&fetch, items) = module.body(module.body(function)[0]).split_last().expect("a graph ends in a fetch");
    (items, fetch)
}

/// About how many nodes the function has, with its arguments and results.
pub fn node_count(module: &Module, function: ir::Op) -> usize {
    let (items, fetch) = items(module, function);
    1 + module.regions(function)[0].arguments.len() + items.len() + module.operands(fetch).len()
}

/// For each node that is no argument, in order: its op, which has the location.
pub fn node_ops(module: &Module, function: ir::Op) -> Vec<ir::Op> {
    let items = items(module, function).0;
    let mut ops = Vec::with_capacity(items.len());
    let nodes = items.iter().filter(|&&item| module[item].kind() != OpKind::Source);
    ops.extend(nodes.map(|&item| node_op(module, item)));
    ops
}

fn node_op(module: &Module, item: ir::Op) -> ir::Op {
    module.body(item).first().copied().unwrap_or(item)
}

pub struct Lowerer<'a> {
    module: &'a Module,
    pub reader: Reader<'a>,
    registry: Registry,
    symbols: HashSet<&'a str>,
    /// Nodes without edges, by all that a draft is made from.
    prototypes: HashMap<Box<[u32]>, Node>,
    devices: HashMap<ir::Attr, Arc<str>>,
    class_key: Option<ir::Symbol>,
    /// The node that an argument of each type starts as.
    arguments: HashMap<Type, Node>,
    /// Which output each value is. Shared by all functions.
    outputs: Vec<Output>,
}

/// Makes the node for a draft; without a name, a device and edges.
pub type Finish<'a, 'b> = dyn FnMut(Draft<'a>) -> Result<Node> + 'b;

impl<'a> Lowerer<'a> {
    pub fn new(module: &'a Module, reader: Reader<'a>, registry: Registry) -> Self {
        // `tf.main` is a custom op of that name, not a call of the graph itself.
        let symbols =
            module.functions().map(|function| module.function_name(function)).filter(|&name| name != "main").collect();
        let outputs = vec![NodeId::new(0).output(0); module.value_count()];
        let (class_key, (prototypes, devices, arguments)) = (module.find_symbol("_class"), Default::default());
        Self { module, reader, registry, symbols, prototypes, devices, class_key, arguments, outputs }
    }

    /// Whether a node that was lowered has a function as its op.
    pub fn has_calls(&self) -> bool {
        self.prototypes.values().any(|node| node.op.origin == Origin::Function)
    }

    /// Whether a node that was lowered calls or names this function.
    pub fn is_called(&self, name: &str) -> bool {
        self.prototypes.values().any(|node| node.functions().any(|function| function == name))
    }

    /// The nodes have no names yet. `variant` tells apart the calls of `finish` that can answer differently for one draft.
    pub fn lower(&mut self, function: ir::Op, variant: u32, finish: &mut Finish<'a, '_>) -> Result<Body> {
        let module = self.module;
        let ((items, fetch), arguments) = (items(module, function), module.regions(function)[0].arguments);
        let mut body = Body::default();
        // The main graph gets a node for each result.
        let results = if module.function_name(function) == "main" { module.operands(fetch).len() } else { 0 };
        body.nodes.reserve(arguments.len() + items.len() + results);
        for argument in arguments.iter() {
            let id = body.push(match self.arguments.entry(module.type_of(argument)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let dtype = types::value_type(module, *new.key())?.0;
                    new.insert(Node::argument("", dtype)).clone()
                }
            });
            self.outputs[argument.index()] = id.output(0);
            body.arguments.push(id);
        }
        // A Source's results belong to its Sink's node, which comes later, so all values get their node first.
        let mut sources = HashMap::default();
        let mut nodes = Vec::with_capacity(items.len());
        for &item in items {
            let (id, mut results) = (NodeId::new(body.nodes.len() + nodes.len()), module[item].results);
            match module[item].kind() {
                OpKind::Source => {
                    sources.insert(results.at(1), results);
                    continue;
                }
                OpKind::Sink => results = sources[&module.operands(item)[0]],
                _ => {}
            }
            (0..).zip(results.iter()).for_each(|(port, value)| self.outputs[value.index()] = id.output(port));
            nodes.push(item);
        }
        let mut key = Vec::new();
        for item in nodes {
            let inner = node_op(module, item);
            let (mut data, controls) = module.split_operands(item);
            let mut results = module.types_of(module[inner].results);
            match module[item].kind() {
                OpKind::Island => data = module.operands(inner),
                OpKind::Sink => (data, results) = (&data[1..], module.types_of(sources[&data[0]].slice(0..1))),
                _ => results = &results[..results.len() - 1],
            }
            let op = &module[inner];
            let class = self.colocation(op.attrs).map_err(|error| error.at(op.offset))?;
            let metadata = module.location_metadata(op.loc).index();
            key.clear();
            key.extend(
                [
                    variant as usize,
                    op.name.index(),
                    op.properties.index(),
                    if class.is_some() { usize::MAX } else { op.attrs.index() },
                    metadata,
                    module.regions(inner).len(),
                    data.len(),
                    results.len(),
                ]
                .map(|index| index as u32),
            );
            key.extend(data.iter().map(|&value| module.type_of(value).index() as u32));
            key.extend(results.iter().map(|ty| ty.index() as u32));
            if class.is_some() {
                let others = module.entries(op.attrs).iter().filter(|&&(name, _)| Some(name) != self.class_key);
                others.for_each(|(name, value)| key.extend([name.index() as u32, value.index() as u32]));
            }
            let prototype = match self.prototypes.get(&*key) {
                Some(prototype) => prototype,
                None => {
                    let prototype = self
                        .prototype(inner, data, results, class.is_some(), finish)
                        .map_err(|error| error.at(op.offset))?;
                    self.prototypes.entry(key.as_slice().into()).or_insert(prototype)
                }
            };
            body.push(Node {
                name: String::new(),
                op: prototype.op.clone(),
                device: prototype.device.clone(),
                attrs: prototype.attrs.colocated(class),
                inputs: data.iter().map(|value| self.outputs[value.index()]).collect(),
                controls: controls.iter().map(|value| self.outputs[value.index()].node).collect(),
                outputs: prototype.outputs.clone(),
                has_debug_info: prototype.has_debug_info,
                rare: prototype.rare.clone(),
            });
        }
        let (data, controls) = module.split_operands(fetch);
        body.results = data.iter().map(|value| self.outputs[value.index()]).collect();
        body.control_results = controls.iter().map(|value| (String::new(), self.outputs[value.index()].node)).collect();
        Ok(body)
    }

    /// The op's `_class`, if that can be added to a prototype afterwards.
    fn colocation(&mut self, dict: ir::Attr) -> Result<Option<Attr>> {
        let class = self.module.entries(dict).iter().find(|&&(name, _)| Some(name) == self.class_key);
        Ok(class.map(|&(name, value)| self.reader.attr(name, value)).transpose()?.filter(Attr::is_colocation))
    }

    fn prototype(
        &mut self,
        op: ir::Op,
        operands: &[Value],
        results: &[Type],
        is_colocated: bool,
        finish: &mut Finish<'a, '_>,
    ) -> Result<Node> {
        let (module, data) = (self.module, &self.module[op]);
        if !module.regions(op).is_empty() {
            return Err(no_graph_form(&module[data.name]));
        }
        let inputs = operands
            .iter()
            .map(|&value| Ok(types::value_type(module, module.type_of(value))?.0))
            .collect::<Result<_>>()?;
        let (outputs, shapes): (Vec<_>, _) =
            results.iter().map(|&ty| types::value_type(module, ty)).collect::<Result<_>>()?;
        let (node_op, callee_key) = self.op_of(op, outputs.first().is_some_and(|dtype| dtype.is_ref()))?;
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
        let entries = module.entries(data.attrs).iter().chain(module.entries(data.properties));
        let segments = |keys: [&str; 2]| {
            let sizes = module.items(keys.into_iter().find_map(|key| module.attr(op, key))?)?;
            sizes.iter().map(|&size| u32::try_from(module.int(size)?).ok().map(|size| size as usize)).collect()
        };
        let mut node = finish(Draft {
            is_stateless: is_composite
                && module.attr(op, "is_stateless").and_then(|flag| module.bool(flag)) == Some(true),
            has_shape_invariant: is_composite && module.attr(op, "shape_invariant").is_some(),
            attrs: self.reader.attrs(entries.copied().filter(|&(key, _)| !is_set_aside(&module[key])))?,
            segments: [
                ["operandSegmentSizes", "operand_segment_sizes"],
                ["resultSegmentSizes", "result_segment_sizes"],
            ]
            .map(segments),
            notes: Notes::at(module, data.loc),
            op: node_op,
            inputs,
            outputs,
            shapes,
        })?;
        node.device = self.device(module.attr(op, "device"))?;
        Ok(node)
    }

    pub fn device(&mut self, attr: Option<ir::Attr>) -> Result<Option<Arc<str>>> {
        let Some(attr) = attr else { return Ok(None) };
        let Some(name) = self.module.text(attr) else { bail!("attribute 'device' must be a string") };
        Ok((!name.is_empty()).then(|| self.devices.entry(attr).or_insert_with(|| name.into()).clone()))
    }

    /// The node's op and, for a call, the attribute that names the function.
    fn op_of(&mut self, op: ir::Op, is_ref: bool) -> Result<(Op, Option<&'static str>)> {
        let (module, name) = (self.module, &self.module[self.module[op].name]);
        let call = |symbol| {
            OpType::defined(
                OpDef { name: self.reader.function_name(symbol).to_owned(), ..OpDef::default() },
                Origin::Function,
            )
        };
        let callee = |key| match module.attr(op, key).and_then(|callee| module.referenced(callee)) {
            Some(symbol) => Ok((call(symbol), Some(key))),
            None => bail!("attribute '{key}' must name a function, as @name"),
        };
        let name = match module[op].kind() {
            OpKind::Call => return callee("callee"),
            OpKind::Constant => "Const".to_owned(),
            OpKind::Other if name == "tf.LegacyCall" => return callee("f"),
            OpKind::Other => match name.strip_prefix("tf.") {
                Some(name) if self.symbols.contains(name) && self.registry.get(name).origin == Origin::Unknown => {
                    return Ok((call(name), None));
                }
                Some(name) => name.to_owned(),
                None => bail!("op node {} was not a TF op, so no graph can hold it", quoted(name)),
            },
            kind => {
                let has_ref_twin =
                    matches!(kind, OpKind::Switch | OpKind::Merge | OpKind::Enter | OpKind::Exit | OpKind::Sink);
                let plain = name.split('.').nth(1).unwrap_or_default();
                format!("{}{plain}", if is_ref && has_ref_twin { "Ref" } else { "" })
            }
        };
        Ok((self.registry.get(&name), None))
    }
}

fn no_graph_form(name: &str) -> Error {
    let pass = match name {
        "tf.IfRegion" | "tf.WhileRegion" | "tf.CaseRegion" | "tf.GeneratorDatasetRegion" => {
            "tf-opt -tf-region-control-flow-to-functional lowers it"
        }
        "tf_device.cluster" => {
            "tf-opt -tf-device-cluster-outlining, then -tf-tpu-rewrite or -tf-xla-rewrite, lowers it"
        }
        "tf_device.replicate" => "tf-opt -tf-replicate-to-island lowers it",
        "tf_device.launch" => "tf-opt -tf-launch-to-device-attribute lowers it",
        "tf_device.parallel_execute" => "tf-opt -tf-parallel-execute-to-islands lowers it",
        _ => "lower it to tf ops and functions first",
    };
    Error::new(format!("{} has regions, which a GraphDef has no form for; {pass}", quoted(name)))
}
