//! The nodes of one body as a `tf_executor.graph`.

use std::rc::Rc;

use foldhash::HashMap;

use super::Importer;
use super::node::{Setting, Stated, Template, executor_kind, recorded_shapes};
use crate::base::error::Result;
use crate::graph::{Body, Node, NodeId, ValueShape};
use crate::ir::{self, Loc, NewOp, Op, Type, Value, Values};
use crate::ops::{OpKind, Origin};
use crate::proto::{DataType, schema};
use crate::translate::{notes, types};

/// One body, and what its nodes need to know about it.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub body: &'a Body,
    /// As `Graph::bodies` counts.
    pub index: usize,
    /// Empty for the main graph.
    pub function: &'a str,
    pub has_output_shapes_by_default: bool,
}

impl<'a> Scope<'a> {
    pub fn new(body: &'a Body, index: usize, function: &'a str) -> Self {
        // A sample decides it. Any answer is right, since the other nodes get a note.
        let sample = body.nodes.iter().filter(|node| !node.outputs.is_empty()).step_by(body.nodes.len() / 200 + 1);
        let balance: isize = sample.map(|node| if recorded_shapes(node).is_some() { 1 } else { -1 }).sum();
        Self { body, index, function, has_output_shapes_by_default: balance > 0 }
    }

    pub fn label(&self, node: &Node) -> String {
        node.label((self.index > 0).then_some(self.function))
    }
}

/// The result types of all nodes, found first because a NextIteration's Source comes before its input.
struct Typing {
    stated: Vec<Option<Rc<Stated>>>,
    types: Vec<Type>,
    starts: Vec<usize>,
}

impl Typing {
    fn of(&self, id: NodeId) -> &[Type] {
        &self.types[self.starts[id.index()]..self.starts[id.index() + 1]]
    }
}

impl Importer<'_> {
    /// The graph op, whose region reads `arguments`.
    pub(super) fn graph(&mut self, scope: Scope, arguments: Values) -> Result<Op> {
        let body = scope.body;
        let mut values = vec![Values::default(); body.nodes.len()];
        body.arguments
            .iter()
            .enumerate()
            .for_each(|(index, id)| values[id.index()] = arguments.slice(index..index + 1));
        let typing = self.typing(scope, &values)?;
        let mut ops = Vec::with_capacity(body.nodes.len() + 1);
        let mut sinks = HashMap::default();
        for (id, _) in body.iter().rev().filter(|(_, node)| node.kind() == OpKind::NextIteration) {
            let sink = self.node_op(scope, id, &typing)?;
            let result_types = &[typing.of(id)[0], Type::TOKEN, Type::CONTROL];
            ops.push(self.module.add_op(NewOp { name: ir::OpKind::Source.symbol(), result_types, ..sink }));
            values[id.index()] = self.module[ops[ops.len() - 1]].results;
            sinks.insert(id, sink);
        }
        let (mut operands, mut result_types) = (Vec::new(), Vec::new());
        for (id, node) in body.iter().filter(|(id, _)| typing.stated[id.index()].is_some()) {
            let is_sink = node.kind() == OpKind::NextIteration;
            operands.clear();
            operands.extend(is_sink.then(|| values[id.index()].at(1)));
            operands.extend(node.inputs.iter().map(|input| values[input.node.index()].at(input.port as usize)));
            let data_len = operands.len();
            // An argument has no control result.
            let controls = node.controls.iter().filter(|control| typing.stated[control.index()].is_some());
            operands.extend(controls.filter_map(|control| values[control.index()].last()));
            let new = if is_sink { sinks[&id] } else { self.node_op(scope, id, &typing)? };
            let op = if executor_kind(node.kind()).is_some() {
                result_types.clear();
                result_types.extend(typing.of(id).iter().copied().chain([Type::CONTROL]).filter(|_| !is_sink));
                self.module.add_op(NewOp { operands: &operands, result_types: &result_types, ..new })
            } else {
                let inner =
                    self.module.add_op(NewOp { operands: &operands[..data_len], result_types: typing.of(id), ..new });
                self.module.wrap(inner, &operands[data_len..])
            };
            if !is_sink {
                values[id.index()] = self.module[op].results;
            }
            ops.push(op);
        }
        let mut fetched: Vec<Value> =
            body.results.iter().map(|result| values[result.node.index()].at(result.port as usize)).collect();
        let result_types: Vec<Type> = fetched.iter().map(|&value| self.module.type_of(value)).collect();
        let controls = body.control_results.iter().filter(|(_, id)| typing.stated[id.index()].is_some());
        fetched.extend(controls.filter_map(|(_, id)| values[id.index()].last()));
        ops.push(self.module.add_op(NewOp { operands: &fetched, ..NewOp::of(ir::OpKind::Fetch) }));
        let regions = &[self.module.new_region(Values::default(), &[], &ops)];
        Ok(self.module.add_op(NewOp { result_types: &result_types, regions, ..NewOp::of(ir::OpKind::Graph) }))
    }

    /// `values` has the arguments so far.
    fn typing(&mut self, scope: Scope, values: &[Values]) -> Result<Typing> {
        let count = scope.body.nodes.len();
        let mut typing =
            Typing { stated: Vec::with_capacity(count), types: Vec::with_capacity(count), starts: vec![0] };
        // Inference shares equal shapes, so their addresses find their types.
        let mut inferred: HashMap<(*const ValueShape, DataType), Type> = HashMap::default();
        for (id, node) in scope.body.iter() {
            let in_node = |error: crate::Error| error.context(scope.label(node));
            let stated = if values[id.index()].is_empty() { Some(self.stated(node).map_err(in_node)?) } else { None };
            match (&stated, self.plan.shapes) {
                (None, _) => typing.types.extend(self.module.types_of(values[id.index()])),
                _ if node.kind() == OpKind::NextIteration => {
                    typing.types.push(typing.of(node.inputs[0].node)[node.inputs[0].port as usize])
                }
                (Some(stated), None) => typing.types.extend(stated.types.iter()),
                (_, Some(shapes)) => {
                    for (port, &dtype) in (0..).zip(node.outputs.iter()) {
                        let shape = shapes.of(scope.index, id.output(port));
                        let ty = match inferred.get(&(std::ptr::from_ref(shape), dtype)) {
                            Some(&ty) => ty,
                            None => types::tensor_type(&mut self.module, dtype, shape).map_err(in_node)?,
                        };
                        inferred.insert((std::ptr::from_ref(shape), dtype), ty);
                        typing.types.push(ty);
                    }
                }
            }
            typing.stated.push(stated);
            typing.starts.push(typing.types.len());
        }
        Ok(typing)
    }

    /// The node's op without its operands and results.
    fn node_op(&mut self, scope: Scope, id: NodeId, typing: &Typing) -> Result<NewOp<'static>> {
        let (body, node) = (scope.body, &scope.body[id]);
        let in_node = |error: crate::Error| error.context(scope.label(node));
        let keeps_everything = self.plan.keeps_everything;
        let setting = Setting {
            result_types: typing.of(id),
            has_output_shapes_by_default: scope.has_output_shapes_by_default,
            has_untyped_input: keeps_everything
                && node.inputs.iter().any(|&input| body.dtype(input) == DataType::DtInvalid),
        };
        let stated = typing.stated[id.index()].as_deref().expect("the node is no argument");
        let template = self.template(node, stated, setting).map_err(in_node)?;
        let Template { name, properties, attrs, op_type, mut finished_notes, .. } = *template;
        let attrs = self.with_colocation(attrs, node)?;
        let after: Vec<&str> =
            node.controls.iter().filter(|id| typing.stated[id.index()].is_none()).map(|&id| &*body[id].name).collect();
        let names_ports = scope.index > 0 && node.op.origin == Origin::Custom;
        if keeps_everything && (node.rare.is_some() || !after.is_empty() || names_ports) {
            let (mut writer, module) = (template.notes.clone(), &mut self.module);
            let rare = node.rare.as_deref().cloned().unwrap_or_default();
            let mut ports = rare.port_names;
            // Export may not have the definition.
            if names_ports && ports.is_empty() {
                ports.extend(
                    (0..).map_while(|port| node.output_arg(port)).map(|(name, index, _)| format!("{name}:{index}")),
                );
            }
            writer.strings(module, notes::AFTER, &after);
            writer.strings(module, notes::PORTS, &ports);
            writer.numbers(module, notes::UNINDEXED, &rare.unindexed_inputs);
            if let Some(full_type) = &rare.full_type {
                writer.message(module, notes::FULL_TYPE, &schema::FULL_TYPE_DEF, full_type).map_err(in_node)?;
            }
            if rare.debug_info != Default::default() {
                writer.message(
                    module,
                    notes::DEBUG_INFO,
                    &schema::NODE_DEF__EXPERIMENTAL_DEBUG_INFO,
                    &rare.debug_info,
                )?;
            }
            finished_notes = writer.finish(module);
        }
        let loc: Loc = self.locator.node(&mut self.module, node, scope.function, op_type, finished_notes);
        Ok(NewOp { name, properties, attrs, loc, ..NewOp::default() })
    }
}
