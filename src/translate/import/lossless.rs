//! The convention that loses nothing: what an operation cannot show, or export would get wrong, goes into notes.

use foldhash::HashMap;
use prost::Message;

use super::convention::{ArgumentShape, Convention, Sketch};
use super::scope::{Scope, executor_op, has_shape_invariant};
use crate::base::error::{Result, bail, quoted};
use crate::base::limits;
use crate::dialect::tf::{attr, types};
use crate::graph::traces::Traces;
use crate::graph::{BodyId, Function, Graph, Node, NodeId, stray_angle};
use crate::ir::{Attribute, Ir, Loc};
use crate::ops::{Attr, Attrs, DialectOp, OpKind, Origin, Source};
use crate::proto::{ArgDef, DataType, FunctionDef, FunctionDefLibrary, GraphDebugInfo, OpDef, schema};
use crate::tensor::ValueShape;
use crate::translate::derive::{self, Comparison, Side};
use crate::translate::encoding;
use crate::translate::notes::{self, NoteWriter};

pub struct Lossless;

impl Convention for Lossless {
    fn baseline(&self, node: &Node, producer: i32) -> Result<Vec<ValueShape>> {
        derive::baseline(node, producer)
    }

    /// Locations are printed inline, so each node repeats a trace that the file has once.
    fn trace_allowance(&self, traces: &[Traces]) -> usize {
        limits::TRACE_ALLOWANCE + limits::TRACE_RATIO * traces.iter().map(Traces::byte_size).sum::<usize>()
    }

    /// Only what export derives again is left out.
    fn underived_attrs(&self, ir: &mut Ir, sketch: &Sketch, notes: &mut NoteWriter) -> Result<Vec<Attr>> {
        let Sketch { node, dialect, segments, declared, surroundings } = *sketch;
        let count = surroundings.result_types.len();
        let (mut result_dtypes, mut shapes) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for &ty in surroundings.result_types {
            let (dtype, shape) = types::value_type(ir, ty)?;
            result_dtypes.push(dtype);
            shapes.push(shape);
        }
        let source = |key: &str| dialect.and_then(|dialect| dialect.source(key));
        let mut derived = Vec::new();
        if node.op.origin != Origin::Function && node.op.def.is_some() {
            let inputs = node.declared_inputs();
            let (operands, results) = (
                Side { dtypes: &inputs, segments: segments[0] },
                Side { dtypes: &result_dtypes, segments: segments[1] },
            );
            let shown: Attrs = node.attrs.filtered(|attr| source(attr.key()).is_none());
            derived = derive::signature_attrs(&node.op, &shown, operands, results);
            for &(key, source) in dialect.iter().flat_map(|dialect| &dialect.derived) {
                let is_derived = node.op.defaults.get(key).is_none() || has_shape_invariant(node);
                let is_exact = |derived: &Attr| {
                    source == Source::Subtype || node.attrs.get(key).is_none_or(|real| real.has_value_of(derived))
                };
                derived
                    .extend(derive::shape_attr(key, source, &shapes).filter(|derived| is_derived && is_exact(derived)));
            }
            let would_mislead =
                derived.iter().any(|derived| node.attr(derived.key()).is_none_or(|real| !real.has_value_of(derived)));
            if would_mislead
                || surroundings.has_untyped_input
                || inputs.contains(&DataType::DtInvalid)
                || node.outputs.contains(&DataType::DtInvalid)
                || node.attrs.iter().any(Attr::is_placeholder)
            {
                notes.flag(ir, notes::UNTYPED, true);
                derived.clear();
            }
        }
        let is_next_iteration = node.kind() == OpKind::NextIteration;
        // A NextIteration has its input's type, whatever its own attribute says.
        let is_in_types =
            declared.has_output_shapes && (!is_next_iteration || *declared.types == *surroundings.result_types);
        // What a node without inputs declares may grow with the op tables, so for those the note always tells.
        let is_telling = !is_next_iteration && !node.inputs.is_empty();
        let comparison = derive::compare(shapes.iter().zip(&declared.baseline));
        let says_more = is_telling && comparison == Comparison::SaysMore;
        if comparison == Comparison::Contradicts && !is_next_iteration {
            notes.flag(ir, notes::STALE_SHAPES, true);
        }
        let keeps_attr = !is_in_types && node.attrs.get("_output_shapes").is_some();
        if !says_more && !keeps_attr && !shapes.is_empty() && is_in_types != surroundings.has_output_shapes_by_default {
            notes.flag(ir, notes::OUTPUT_SHAPES, is_in_types);
        }
        let is_ref = result_dtypes.first().is_some_and(|dtype| dtype.is_ref());
        if executor_op(node.kind()).is_some()
            && (node.op.name == "_XlaMerge" || is_ref != node.op.name.starts_with("Ref"))
        {
            notes.set(notes::OP, ir.string_attr(&node.op.name));
        }
        let is_left_out = |attr: &Attr| match attr.key() {
            "_output_shapes" => is_in_types,
            key => source(key).is_some() && derived.iter().any(|derived| derived.key() == key),
        };
        let mut shown: Vec<Attr> = node.attrs.iter().filter(|attr| !is_left_out(attr)).cloned().collect();
        // Defaults that the op cannot do without are shown, and noted as absent like derived ones.
        let enter_keys = ["is_constant", "parallel_iterations"].into_iter().filter(|_| node.kind() == OpKind::Enter);
        let required = dialect.into_iter().flat_map(DialectOp::required_properties).chain(enter_keys);
        let added: Vec<&Attr> =
            required.filter(|key| node.attrs.get(key).is_none()).filter_map(|key| node.op.defaults.get(key)).collect();
        let absent: Vec<&str> = derived
            .iter()
            .chain(added.iter().copied())
            .map(Attr::key)
            .filter(|key| node.attrs.get(key).is_none())
            .collect();
        notes.strings(ir, notes::ABSENT, &absent);
        shown.extend(added.into_iter().cloned());
        Ok(shown)
    }

    fn retain_showable(
        &self,
        ir: &mut Ir,
        attrs: &mut Vec<&Attr>,
        reserved: &[&str],
        notes: &mut NoteWriter,
    ) -> Result<()> {
        let (mut exact, mut hidden, mut encodings) = (Vec::new(), Vec::new(), Vec::new());
        attrs.retain(|&attr| {
            let survives = attr::survives(attr.key(), attr.value());
            let has_place = !reserved.contains(&attr.key()) && attr::is_plain_key(attr.key());
            let is_shown = has_place && (survives || attr::read_back(attr).is_some());
            match (is_shown, survives) {
                (false, _) => hidden.push(attr.clone()),
                (true, false) => exact.push(attr.clone()),
                (true, true) => encodings.extend(encoding::unusual(attr).map(|encoding| (attr.key(), encoding))),
            }
            is_shown
        });
        notes.encodings(ir, &encodings);
        notes.attrs(ir, notes::EXACT, &exact)?;
        notes.attrs(ir, notes::HIDDEN, &hidden)
    }

    #[inline]
    fn own_notes(&self, ir: &mut Ir, scope: Scope, id: NodeId, shared: &NoteWriter) -> Result<Option<NoteWriter>> {
        let node = &scope.body[id];
        let waited_for = || node.controls.iter().filter(|control| scope.is_argument[control.index()]);
        let names_ports = scope.index > BodyId::MAIN && node.op.origin == Origin::Custom;
        if node.extras.is_none() && waited_for().next().is_none() && !names_ports {
            return Ok(None);
        }
        let (mut writer, extras) = (shared.clone(), node.extras.as_deref().cloned().unwrap_or_default());
        let mut ports = extras.port_names;
        // Export may not have the definition.
        if names_ports && ports.is_empty() {
            ports.extend(
                (0..).map_while(|port| node.output_arg(port)).map(|(name, index, _)| format!("{name}:{index}")),
            );
        }
        writer.strings(ir, notes::AFTER, &Vec::from_iter(waited_for().map(|&argument| &scope.body[argument].name)));
        writer.strings(ir, notes::PORTS, &ports);
        writer.numbers(ir, notes::UNINDEXED, &extras.unindexed_inputs);
        if let Some(full_type) = &extras.full_type {
            writer.message(ir, notes::FULL_TYPE, &schema::FULL_TYPE_DEF, full_type)?;
        }
        if extras.debug_info != Default::default() {
            writer.message(ir, notes::DEBUG_INFO, &schema::NODE_DEF__EXPERIMENTAL_DEBUG_INFO, &extras.debug_info)?;
        }
        Ok(Some(writer))
    }

    fn argument_location(
        &self,
        ir: &mut Ir,
        scope: Scope,
        node: &Node,
        shape: ArgumentShape,
        mut notes: NoteWriter,
    ) -> Loc {
        let ArgumentShape { shape, baseline, is_recorded } = shape;
        if derive::compare([(shape, baseline)]) != Comparison::SaysMore
            && is_recorded != scope.has_output_shapes_by_default
        {
            notes.flag(ir, notes::OUTPUT_SHAPES, is_recorded);
        }
        // The arguments of `@main` have their names in `tf.entry_function`.
        let name = (scope.index > BodyId::MAIN).then(|| ir.name_location(&[node.name.as_bytes()], Loc::UNKNOWN));
        let notes = notes.finish(ir);
        noted(ir, notes, name)
    }

    fn function_location(
        &self,
        ir: &mut Ir,
        scope: Scope,
        library_entry: Option<(&Function, &str)>,
        mut notes: NoteWriter,
    ) -> Result<Loc> {
        if let Some((function, symbol)) = library_entry {
            note_definition(ir, function, symbol, &mut notes)?;
        }
        if scope.has_output_shapes_by_default {
            notes.flag(ir, notes::OUTPUT_SHAPES, true);
        }
        let notes = notes.finish(ir);
        Ok(noted(ir, notes, None))
    }

    fn module_location(&self, ir: &mut Ir, graph: &Graph, rest: FunctionDefLibrary) -> Result<Loc> {
        let mut writer = NoteWriter::default();
        writer.set(notes::FORMAT, ir.int_attr(notes::CURRENT_FORMAT, 64));
        if graph.old_version != 0 {
            writer.set(notes::VERSION, ir.int_attr(graph.old_version.into(), 64));
        }
        if graph.versions == Some(Default::default()) {
            writer.flag(ir, notes::EMPTY_VERSIONS, true);
        }
        let names = graph.bodies().flat_map(|(_, body)| &body.nodes).map(|node| &node.name);
        let stray_names = Vec::from_iter(names.filter(|name| stray_angle(name.as_bytes()).is_some()));
        writer.strings(ir, notes::STRAY_NAMES, &stray_names);
        if rest != FunctionDefLibrary::default() {
            writer.message(ir, notes::LIBRARY, &schema::FUNCTION_DEF_LIBRARY, &rest)?;
        }
        if !graph.debug_info.is_empty() {
            writer.message(
                ir,
                notes::DEBUG_INFO,
                &schema::GRAPH_DEBUG_INFO,
                &GraphDebugInfo::decode(graph.debug_info.clone())?,
            )?;
        }
        let notes = writer.finish(ir);
        Ok(noted(ir, notes, None))
    }
}

/// The name with notes, if there are any.
fn noted(ir: &mut Ir, notes: Option<Attribute>, name: Option<Loc>) -> Loc {
    if notes.is_some() { ir.fused_location(notes, name.as_slice()) } else { name.unwrap_or_default() }
}

/// Export finds the note of a result by its name.
fn check_result_names(function: &Function) -> Result<()> {
    let mut by_name = HashMap::default();
    for arg in &function.signature.output_arg {
        if by_name.insert(&arg.name, arg).is_some_and(|earlier| earlier != arg) {
            bail!("two different results are named {}", quoted(&arg.name));
        }
    }
    Ok(())
}

/// Notes what the function's OpDef has beyond the names of its arguments and the types of its values.
fn note_definition(ir: &mut Ir, function: &Function, symbol: &str, writer: &mut NoteWriter) -> Result<()> {
    let (signature, body) = (&function.signature, &function.body);
    check_result_names(function)?;
    if symbol != function.name() {
        writer.set(notes::NAME, ir.string_attr(function.name()));
    }
    writer.strings(ir, notes::RESULTS, &signature.output_arg.iter().map(|arg| &arg.name).collect::<Vec<_>>());
    writer.numbers(ir, notes::UNINDEXED, &function.unindexed_results);
    writer.numbers(ir, notes::EMPTY_ARG_ATTRS, &function.empty_arg_attrs);
    let stray = function.resource_ids.iter().filter(|&&(index, _)| index as usize >= body.arguments.len());
    let stray = FunctionDef { resource_arg_unique_id: stray.copied().collect(), ..FunctionDef::default() };
    if !stray.resource_arg_unique_id.is_empty() {
        writer.message(ir, notes::STRAY_IDS, &schema::FUNCTION_DEF, &stray)?;
    }
    let control_names: Vec<&String> = body.control_results.iter().map(|(name, _)| name).collect();
    writer.strings(ir, notes::CONTROL_RESULTS, &control_names);
    let is_argument = body.argument_mask();
    let argument_name = |&(_, id): &(String, NodeId)| if is_argument[id.index()] { &*body[id].name } else { "" };
    let control_arguments = Vec::from_iter(body.control_results.iter().map(argument_name));
    if control_arguments.iter().any(|name| !name.is_empty()) {
        writer.strings(ir, notes::CONTROL_ARGUMENTS, &control_arguments);
    }
    if !signature.control_output.iter().eq(control_names) {
        writer.set(notes::CONTROL_OUTPUT, ir.array_attr(&signature.control_output, |ir, name| ir.string_attr(name)));
    }
    // Only the arguments that say more than a name and the type of their value.
    let unusual = |args: &[ArgDef], dtypes: Vec<DataType>| {
        let is_usual = |arg: &ArgDef, dtype: DataType| {
            dtype != DataType::DtInvalid
                && *arg == ArgDef { name: arg.name.clone(), r#type: dtype.into(), ..ArgDef::default() }
        };
        args.iter().zip(dtypes).filter(|&(arg, dtype)| !is_usual(arg, dtype)).map(|(arg, _)| arg.clone()).collect()
    };
    let rest = OpDef {
        name: String::new(),
        input_arg: unusual(&signature.input_arg, body.arguments.iter().map(|&id| body[id].outputs[0]).collect()),
        output_arg: unusual(
            &signature.output_arg,
            body.results.iter().map(|&result| body.dtype(result).base()).collect(),
        ),
        control_output: Vec::new(),
        is_stateful: false,
        ..signature.clone()
    };
    if rest == OpDef::default() { Ok(()) } else { writer.message(ir, notes::SIGNATURE, &schema::OP_DEF, &rest) }
}
