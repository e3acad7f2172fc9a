//! `@main` and the library's functions: their signatures, around a body's graph.

use super::Importer;
use super::attrs::Entries;
use super::body::Scope;
use super::locations::noted;
use super::node::recorded_shapes;
use crate::base::error::{Result, quoted};
use crate::graph::{Body, Function, Node, ValueShape};
use crate::ir::{self, AttrData, Loc, NewOp, Op, OpKind, Signature, Type};
use crate::proto::{ArgDef, DataType, FunctionDef, OpDef, schema};
use crate::translate::derive::{self, Comparison};
use crate::translate::notes::{self, NoteWriter};
use crate::translate::types;

/// A function before its body is there.
#[derive(Default)]
struct Head {
    symbol: String,
    arguments: Vec<(Type, ir::Attr, Loc)>,
    result_attrs: Vec<ir::Attr>,
    attrs: Entries,
    notes: NoteWriter,
}

const RESOURCE_ID: &str = "_resource_arg_unique_id";

impl Importer<'_> {
    pub(super) fn main(&mut self, body: &Body) -> Result<Op> {
        let scope = Scope::new(body, 0, "");
        let mut head = Head { symbol: "main".to_owned(), ..Head::default() };
        for &id in &body.arguments {
            let shape = body[id].given_shape().cloned().unwrap_or_default();
            head.arguments.push(self.argument(scope, id, shape, None)?);
        }
        if let Some(entry) = &self.plan.entry {
            let lists =
                [("inputs", &entry.inputs), ("outputs", &entry.outputs), ("control_outputs", &entry.control_outputs)];
            let lists = lists.map(|(key, names)| (key, self.module.string_attr(names.join(","))));
            head.attrs = self.attrs.entries(&mut self.module, entry.attrs.iter(), "", &[], &mut head.notes)?;
            head.attrs.push((self.module.symbol("tf.entry_function"), self.module.named_dict(lists)));
            for node in &entry.result_nodes {
                let entries = self.boundary_attrs(node, &mut NoteWriter::default())?;
                head.result_attrs.push(self.module.dict_attr(entries));
            }
        }
        self.finish(scope, head)
    }

    /// `index` counts as `Graph::bodies` does.
    pub(super) fn function(
        &mut self,
        index: usize,
        function: &Function,
        symbol: String,
        gradient: Option<&str>,
    ) -> Result<Op> {
        let scope = Scope::new(&function.body, index, function.name());
        let in_function = |error: crate::Error| error.context(format!("function {}", quoted(function.name())));
        let mut head = Head { symbol, ..Head::default() };
        for (position, &id) in function.body.arguments.iter().enumerate() {
            let resource_id =
                function.resource_ids.binary_search_by_key(&(position as u32), |&(argument, _)| argument).ok();
            let baseline = derive::input_shape(&function.attrs, position);
            head.arguments.push(self.argument(
                scope,
                id,
                baseline,
                resource_id.map(|found| function.resource_ids[found].1),
            )?);
        }
        let reserved = ["gradient", "entry_function"];
        head.attrs = self
            .attrs
            .entries(&mut self.module, function.attrs.iter(), "tf.", &reserved, &mut head.notes)
            .map_err(in_function)?;
        if function.signature.is_stateful {
            head.attrs.push((self.module.symbol("tf.signature.is_stateful"), self.module.intern_attr(AttrData::Unit)));
        }
        if let Some(gradient) = gradient {
            head.attrs.push((self.module.symbol("tf.gradient"), self.attrs.function(&mut self.module, gradient)));
        }
        if self.plan.keeps_everything {
            self.signature_notes(function, &head.symbol, &mut head.notes).map_err(in_function)?;
        }
        self.finish(scope, head)
    }

    fn signature_notes(&mut self, function: &Function, symbol: &str, writer: &mut NoteWriter) -> Result<()> {
        let (module, signature, body) = (&mut self.module, &function.signature, &function.body);
        if symbol != function.name() {
            writer.set(notes::NAME, module.string_attr(function.name()));
        }
        writer.strings(module, notes::RESULTS, &signature.output_arg.iter().map(|arg| &arg.name).collect::<Vec<_>>());
        writer.numbers(module, notes::UNINDEXED, &function.unindexed_results);
        writer.numbers(module, notes::EMPTY_ARG_ATTRS, &function.empty_arg_attrs);
        let stray = function.resource_ids.iter().filter(|&&(index, _)| index as usize >= body.arguments.len());
        let stray = FunctionDef { resource_arg_unique_id: stray.copied().collect(), ..FunctionDef::default() };
        if !stray.resource_arg_unique_id.is_empty() {
            writer.message(module, notes::STRAY_IDS, &schema::FUNCTION_DEF, &stray)?;
        }
        let control_names: Vec<&String> = body.control_results.iter().map(|(name, _)| name).collect();
        writer.strings(module, notes::CONTROL_RESULTS, &control_names);
        if !signature.control_output.iter().eq(control_names) {
            writer.set(
                notes::CONTROL_OUTPUT,
                module.array_attr(&signature.control_output, |module, name| module.string_attr(name)),
            );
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
        if rest == OpDef::default() { Ok(()) } else { writer.message(module, notes::SIGNATURE, &schema::OP_DEF, &rest) }
    }

    /// `baseline` is the argument's shape if it has no `_output_shapes`.
    fn argument(
        &mut self,
        scope: Scope,
        id: crate::graph::NodeId,
        baseline: ValueShape,
        resource_id: Option<u32>,
    ) -> Result<(Type, ir::Attr, Loc)> {
        let node = &scope.body[id];
        let in_node = |error: crate::Error| error.context(scope.label(node));
        let recorded: Option<ValueShape> = recorded_shapes(node).and_then(|mut shapes| shapes.next()).map(Into::into);
        let inferred = self.plan.shapes.map(|shapes| shapes.of(scope.index, id.output(0)));
        let shape = node.given_shape().or(inferred).or(recorded.as_ref()).unwrap_or(&baseline);
        let ty = types::tensor_type(&mut self.module, node.outputs[0], shape).map_err(in_node)?;
        let mut writer = NoteWriter::default();
        let mut entries = self.boundary_attrs(node, &mut writer).map_err(in_node)?;
        if let Some(resource_id) = resource_id {
            entries.insert(
                0,
                (self.module.symbol(&format!("tf.{RESOURCE_ID}")), self.module.int_attr(resource_id.into(), 64)),
            );
        }
        let mut loc = Loc::UNKNOWN;
        if self.plan.keeps_everything {
            if derive::compare([(shape, &baseline)]) != Comparison::SaysMore
                && recorded.is_some() != scope.has_output_shapes_by_default
            {
                writer.flag(&mut self.module, notes::OUTPUT_SHAPES, recorded.is_some());
            }
            // The arguments of `@main` have their names in `tf.entry_function`.
            let name = (scope.index > 0).then(|| self.module.name_location(&[node.name.as_bytes()], Loc::UNKNOWN));
            let notes = writer.finish(&mut self.module);
            loc = noted(&mut self.module, notes, name.as_slice());
        }
        Ok((ty, self.module.dict_attr(entries), loc))
    }

    /// The device and attributes of a node that becomes an argument or a result.
    fn boundary_attrs(&mut self, node: &Node, writer: &mut NoteWriter) -> Result<Entries> {
        let is_in_type = recorded_shapes(node).is_some();
        let attrs = node.attrs.iter().filter(|attr| !is_in_type || attr.key() != "_output_shapes");
        let mut entries = self.attrs.entries(&mut self.module, attrs, "tf.", &["device", RESOURCE_ID], writer)?;
        if !node.device().is_empty() {
            entries.push((self.module.symbol("tf.device"), self.module.string_attr(node.device())));
        }
        Ok(entries)
    }

    fn finish(&mut self, scope: Scope, mut head: Head) -> Result<Op> {
        let arguments = self.module.new_values(head.arguments.iter().map(|&(ty, ..)| ty));
        let graph = self.graph(scope, arguments)?;
        let module = &mut self.module;
        let returned: Vec<_> = module[graph].results.iter().collect();
        let terminator = module.add_op(NewOp { operands: &returned, ..NewOp::of(OpKind::Return) });
        let locations: Vec<Loc> = head.arguments.iter().map(|&(.., loc)| loc).collect();
        let regions = &[module.new_region(arguments, &locations, &[graph, terminator])];
        head.result_attrs.resize(returned.len(), ir::Attr::default());
        let signature = Signature {
            name: head.symbol,
            visibility: (scope.index > 0).then(|| "private".to_owned()),
            inputs: head.arguments.iter().map(|&(ty, attrs, _)| (ty, attrs)).collect(),
            results: returned.iter().map(|&value| module.type_of(value)).zip(head.result_attrs).collect(),
        };
        if scope.has_output_shapes_by_default {
            head.notes.flag(module, notes::OUTPUT_SHAPES, true);
        }
        let notes = self.plan.keeps_everything.then(|| head.notes.finish(module)).flatten();
        let (properties, attrs, loc) =
            (module.signature_properties(&signature), module.dict_attr(head.attrs), noted(module, notes, &[]));
        Ok(module.add_op(NewOp { properties, attrs, regions, loc, ..NewOp::of(OpKind::Func) }))
    }
}
