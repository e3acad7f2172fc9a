//! What a node's op looks like: its name, attributes, result types and notes. Nodes that agree in
//! op, attributes and device share one answer.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::Importer;
use crate::base::error::Result;
use crate::graph::{Memo, Node, ValueShape};
use crate::ir::{self, AttrData, Loc, Symbol, Type};
use crate::ops::{self, Attr, Attrs, DialectOp, OpKind, Origin, Source};
use crate::proto::{ArgDef, DataType};
use crate::translate::derive::{self, Comparison, Side};
use crate::translate::notes::{self, NoteWriter};
use crate::translate::types;

/// What a node's op and attributes say about its results.
pub struct Stated {
    /// Tells this from the others.
    id: usize,
    outputs: Arc<[DataType]>,
    pub types: Rc<[Type]>,
    /// Whether the types stand for an `_output_shapes` attribute.
    pub has_output_shapes: bool,
    baseline: Vec<ValueShape>,
}

pub struct Template {
    pub name: Symbol,
    pub properties: ir::Attr,
    pub attrs: ir::Attr,
    pub op_type: Loc,
    pub notes: NoteWriter,
    pub finished_notes: Option<ir::Attr>,
}

/// What else a node's op depends on.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub result_types: &'a [Type],
    /// Whether most nodes of the body have `_output_shapes`.
    pub has_output_shapes_by_default: bool,
    pub has_untyped_input: bool,
}

#[derive(Default)]
pub struct Templates {
    stated: Memo<Rc<Stated>>,
    stated_count: usize,
    made: HashMap<Box<[usize]>, Rc<Template>>,
    /// Dictionaries with a `_class` added, by the dictionary and the identity of the `_class`.
    colocated: HashMap<(ir::Attr, usize), ir::Attr>,
    key: Vec<usize>,
}

/// The shapes in `_output_shapes`, if result types can hold them exactly.
pub fn recorded_shapes(node: &Node) -> Option<impl Iterator<Item = crate::proto::Dims>> {
    let attr = node.attrs.get("_output_shapes").filter(|attr| crate::translate::attr::survives("", attr.value()))?;
    let shapes = &attr.list()?.shape;
    (shapes.len() == node.outputs.len() && !shapes.is_empty()).then(|| shapes.iter().map(|shape| shape.dims()))
}

/// The op that stands for a node of this kind, unless that is an island.
pub fn executor_kind(kind: OpKind) -> Option<ir::OpKind> {
    Some(match kind {
        OpKind::Switch => ir::OpKind::Switch,
        OpKind::SwitchN => ir::OpKind::SwitchN,
        OpKind::Merge => ir::OpKind::Merge,
        OpKind::Enter => ir::OpKind::Enter,
        OpKind::Exit => ir::OpKind::Exit,
        OpKind::NextIteration => ir::OpKind::Sink,
        OpKind::LoopCond => ir::OpKind::LoopCond,
        OpKind::ControlTrigger => ir::OpKind::ControlTrigger,
        OpKind::Arg | OpKind::Retval | OpKind::If | OpKind::Case | OpKind::While | OpKind::Other => return None,
    })
}

impl Importer<'_> {
    pub(super) fn stated(&mut self, node: &Node) -> Result<Rc<Stated>> {
        let mut memo = std::mem::take(&mut self.templates.stated);
        let stated = memo.try_get(node, || self.state(node)).cloned();
        self.templates.stated = memo;
        // An op without a definition has as many outputs as are used, whatever its attributes.
        stated.and_then(|stated| if stated.outputs == node.outputs { Ok(stated) } else { self.state(node) })
    }

    fn state(&mut self, node: &Node) -> Result<Rc<Stated>> {
        let baseline = if self.plan.keeps_everything {
            derive::baseline(node, self.producer)
        } else {
            crate::shapes::declared(node, self.producer)
        }?;
        let mut shapes = baseline.clone();
        let has_output_shapes = recorded_shapes(node)
            .map(|recorded| shapes.iter_mut().zip(recorded).for_each(|(shape, dims)| shape.dims = dims))
            .is_some();
        let types =
            node.outputs.iter().zip(&shapes).map(|(&dtype, shape)| types::tensor_type(&mut self.module, dtype, shape));
        let types = types.collect::<Result<_>>()?;
        self.templates.stated_count += 1;
        Ok(Rc::new(Stated {
            id: self.templates.stated_count,
            outputs: node.outputs.clone(),
            types,
            has_output_shapes,
            baseline,
        }))
    }

    pub(super) fn template(&mut self, node: &Node, stated: &Stated, setting: Setting) -> Result<Rc<Template>> {
        let mut key = std::mem::take(&mut self.templates.key);
        key.clear();
        key.extend([
            stated.id,
            node.device().as_ptr() as usize,
            usize::from(setting.has_output_shapes_by_default) + 2 * usize::from(setting.has_untyped_input),
        ]);
        key.extend(setting.result_types.iter().map(|ty| ty.index()));
        let template = match self.templates.made.get(&*key) {
            Some(template) => template.clone(),
            None => {
                let general = Node { attrs: node.attrs.general(), ..node.clone() };
                let template = Rc::new(self.make_template(&general, stated, setting)?);
                self.templates.made.entry(key.as_slice().into()).or_insert(template).clone()
            }
        };
        self.templates.key = key;
        Ok(template)
    }

    /// A template's dictionary with the `_class` that the node has of its own.
    pub(super) fn with_colocation(&mut self, dict: ir::Attr, node: &Node) -> Result<ir::Attr> {
        let Some(class) = node.attrs.colocation() else { return Ok(dict) };
        if let Some(&known) = self.templates.colocated.get(&(dict, class.identity())) {
            return Ok(known);
        }
        let mut entries = self.attrs.entries(&mut self.module, [class], "", &[], &mut NoteWriter::default())?;
        entries.extend_from_slice(self.module.entries(dict));
        Ok(*self.templates.colocated.entry((dict, class.identity())).or_insert(self.module.dict_attr(entries)))
    }

    fn make_template(&mut self, node: &Node, stated: &Stated, setting: Setting) -> Result<Template> {
        let kind = node.kind();
        let mut notes = NoteWriter::default();
        let mut own = vec![("device", self.module.string_attr(node.device()))];
        let mut reserved = vec!["device", "name", "operandSegmentSizes", "resultSegmentSizes"];
        let plain_name = match kind {
            _ if node.op.origin == Origin::Function => {
                own.push(("f", self.attrs.function(&mut self.module, &node.op.name)));
                reserved.push("f");
                "LegacyCall"
            }
            OpKind::If | OpKind::Case | OpKind::While => {
                own.push((
                    "is_stateless",
                    self.module.intern_attr(AttrData::Bool(node.op.name.starts_with("Stateless"))),
                ));
                if has_shape_invariant(node) {
                    own.push(("shape_invariant", self.module.intern_attr(AttrData::Unit)));
                }
                reserved.extend(["is_stateless", "shape_invariant"]);
                node.op.name.trim_start_matches("Stateless")
            }
            _ => &node.op.name,
        };
        let renamed = (plain_name != node.op.name).then(|| DialectOp::find(plain_name)).flatten();
        let dialect = renamed.as_ref().or(node.op.dialect.as_ref());
        let segments = [("operandSegmentSizes", node.op.input_args()), ("resultSegmentSizes", node.op.output_args())]
            .map(|(key, args)| {
                dialect.filter(|dialect| dialect.is_property(key)).and_then(|_| Some((key, segment_sizes(node, args)?)))
            });
        for (key, sizes) in segments.iter().flatten() {
            let items = sizes.iter().map(|&size| self.module.int_attr(size as i64, 32)).collect();
            let array = AttrData::DenseArray(self.module.int_type(32), items);
            own.push((key, self.module.intern_attr(array)));
        }
        let shown = if self.plan.keeps_everything {
            let segments = segments.each_ref().map(|side| side.as_ref().map(|(_, sizes)| &sizes[..]));
            self.underivable_attrs(node, dialect, segments, stated, setting, &mut notes)?
        } else {
            let is_derived = |key| node.op.dialect.as_ref().is_some_and(|dialect| dialect.source(key).is_some());
            node.attrs
                .iter()
                .filter(|attr| !is_derived(attr.key()) && (attr.key() != "_output_shapes" || attr.list().is_none()))
                .cloned()
                .collect()
        };
        let mut entries: Vec<_> = own.into_iter().map(|(key, value)| (self.module.symbol(key), value)).collect();
        entries.extend(self.attrs.entries(&mut self.module, &shown, "", &reserved, &mut notes)?);
        let (properties, attrs) = entries.into_iter().partition(|&(key, _)| match kind {
            OpKind::Enter => ["frame_name", "is_constant", "parallel_iterations"].contains(&&self.module[key]),
            OpKind::SwitchN => &self.module[key] == "num_outs",
            _ => dialect.is_some_and(|dialect| dialect.is_property(&self.module[key])),
        });
        Ok(Template {
            name: executor_kind(kind)
                .map_or_else(|| self.module.symbol(&format!("tf.{plain_name}")), ir::OpKind::symbol),
            properties: self.module.dict_attr(properties),
            attrs: self.module.dict_attr(attrs),
            op_type: self.locator.op_type(&mut self.module, &node.op.name),
            finished_notes: notes.finish(&mut self.module),
            notes,
        })
    }

    /// The attributes that the op must show for export to give back the node, and the notes for
    /// what export would otherwise get wrong.
    fn underivable_attrs(
        &mut self,
        node: &Node,
        dialect: Option<&DialectOp>,
        segments: [Option<&[usize]>; 2],
        stated: &Stated,
        setting: Setting,
        notes: &mut NoteWriter,
    ) -> Result<Vec<Attr>> {
        let module = &mut self.module;
        let (result_dtypes, shapes): (Vec<_>, Vec<_>) =
            setting.result_types.iter().map(|&ty| types::value_type(module, ty)).collect::<Result<_>>()?;
        let source = |key: &str| dialect.and_then(|dialect| dialect.source(key));
        let mut derived = Vec::new();
        if node.op.origin != Origin::Function && node.op.def.is_some() {
            let inputs = node.op.arg_types(node.op.input_args(), &node.attrs).unwrap_or_default();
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
                || setting.has_untyped_input
                || node.outputs.contains(&DataType::DtInvalid)
                || node.attrs.iter().any(Attr::is_placeholder)
            {
                notes.flag(module, notes::UNTYPED, true);
                derived.clear();
            }
        }
        let is_next_iteration = node.kind() == OpKind::NextIteration;
        // A NextIteration has its input's type, whatever its own attribute says.
        let is_in_types = stated.has_output_shapes && (!is_next_iteration || *stated.types == *setting.result_types);
        // What a node without inputs declares may grow with the op tables, so for those the note always tells.
        let is_telling = !is_next_iteration && !node.inputs.is_empty();
        let says_more = is_telling && derive::compare(shapes.iter().zip(&stated.baseline)) == Comparison::SaysMore;
        let keeps_attr = !is_in_types && node.attrs.get("_output_shapes").is_some();
        if !says_more && !keeps_attr && !shapes.is_empty() && is_in_types != setting.has_output_shapes_by_default {
            notes.flag(module, notes::OUTPUT_SHAPES, is_in_types);
        }
        let is_ref = result_dtypes.first().is_some_and(|dtype| dtype.is_ref());
        if executor_kind(node.kind()).is_some()
            && (node.op.name == "_XlaMerge" || is_ref != node.op.name.starts_with("Ref"))
        {
            notes.set(notes::OP, module.string_attr(&node.op.name));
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
        notes.strings(module, notes::ABSENT, &absent);
        shown.extend(added.into_iter().cloned());
        Ok(shown)
    }
}

fn has_shape_invariant(node: &Node) -> bool {
    node.kind() == OpKind::While
        && node.attr("output_shapes").and_then(ops::Attr::list).is_some_and(|list| !list.shape.is_empty())
}

fn segment_sizes(node: &Node, args: &[ArgDef]) -> Option<Vec<usize>> {
    node.op.def.as_ref()?;
    args.iter().map(|arg| node.op.arg_len(arg, &node.attrs).ok()).collect()
}
