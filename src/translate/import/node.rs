//! What a node's operation looks like: its name, attributes, result types and notes. Nodes that agree in
//! op, attributes and device share one answer.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::Importer;
use super::convention::{DeclaredResults, Sketch, Surroundings};
use super::scope::{executor_op, has_shape_invariant, recorded_shapes};
use crate::base::error::Result;
use crate::dialect::tf::types;
use crate::dialect::tf_executor::ENTER_PROPERTIES;
use crate::graph::Node;
use crate::ir::{Attribute, AttributeData, Loc, Symbol};
use crate::ops::{DialectOp, Id, OpKind, Origin};
use crate::proto::{ArgDef, DataType};
use crate::translate::notes::NoteWriter;

/// The results that one op with one set of attributes declares.
pub struct Declaration {
    /// Tells this from the others.
    number: usize,
    outputs: Arc<[DataType]>,
    pub results: DeclaredResults,
}

pub struct Template {
    pub name: Symbol,
    pub properties: Attribute,
    pub attrs: Attribute,
    pub op_type: Loc,
    pub notes: NoteWriter,
    pub finished_notes: Option<Attribute>,
}

#[derive(Default)]
pub struct Templates {
    /// By op and attributes.
    declarations: HashMap<(Id, Id), Rc<Declaration>>,
    declaration_count: usize,
    devices: IndexSet<Arc<str>, RandomState>,
    made: HashMap<Box<[usize]>, Rc<Template>>,
    /// Dictionaries with a `_class` added, by the dictionary and the `_class`.
    colocated: HashMap<(Attribute, Id), Attribute>,
    key: Vec<usize>,
}

impl Importer<'_> {
    pub(super) fn declaration(&mut self, node: &Node) -> Result<Rc<Declaration>> {
        let key = (node.op.id(), node.attrs.id());
        match self.templates.declarations.get(&key) {
            // An op without a definition has as many outputs as are used, whatever its attributes.
            Some(known) if known.outputs == node.outputs => Ok(known.clone()),
            _ => {
                let new = self.declare(node)?;
                self.templates.declarations.insert(key, new.clone());
                Ok(new)
            }
        }
    }

    fn declare(&mut self, node: &Node) -> Result<Rc<Declaration>> {
        let baseline = self.plan.convention.baseline(node, self.producer)?;
        let mut shapes = baseline.clone();
        let recorded = recorded_shapes(node);
        let has_output_shapes = recorded.is_some();
        for (shape, dims) in shapes.iter_mut().zip(recorded.into_iter().flatten()) {
            shape.dims = dims;
        }
        let types =
            node.outputs.iter().zip(&shapes).map(|(&dtype, shape)| types::tensor_type(&mut self.ir, dtype, shape));
        let results = DeclaredResults { types: types.collect::<Result<_>>()?, has_output_shapes, baseline };
        self.templates.declaration_count += 1;
        Ok(Rc::new(Declaration { number: self.templates.declaration_count, outputs: node.outputs.clone(), results }))
    }

    pub(super) fn template(
        &mut self,
        node: &Node,
        declaration: &Declaration,
        surroundings: Surroundings,
    ) -> Result<Rc<Template>> {
        let Surroundings { result_types, has_output_shapes_by_default, has_untyped_input } = surroundings;
        let device = node.device.as_ref().map_or(0, |device| 1 + self.templates.devices.insert_full(device.clone()).0);
        let mut key = std::mem::take(&mut self.templates.key);
        key.clear();
        key.extend([declaration.number, device, has_output_shapes_by_default.into(), has_untyped_input.into()]);
        key.extend(result_types.iter().map(|ty| ty.index()));
        let template = match self.templates.made.get(&*key) {
            Some(template) => template.clone(),
            None => {
                let general = Node { attrs: node.attrs.general(), ..node.clone() };
                let template = Rc::new(self.make_template(&general, &declaration.results, surroundings)?);
                self.templates.made.entry(key.as_slice().into()).or_insert(template).clone()
            }
        };
        self.templates.key = key;
        Ok(template)
    }

    /// A template's dictionary with the `_class` that the node has of its own.
    pub(super) fn with_colocation(&mut self, dict: Attribute, node: &Node) -> Result<Attribute> {
        let Some(class) = node.attrs.colocation() else { return Ok(dict) };
        if let Some(&known) = self.templates.colocated.get(&(dict, class.id())) {
            return Ok(known);
        }
        let mut entries = self.entries([class], "", &[], &mut NoteWriter::default())?;
        entries.extend_from_slice(self.ir.entries(dict));
        Ok(*self.templates.colocated.entry((dict, class.id())).or_insert(self.ir.dict_attr(entries)))
    }

    fn make_template(
        &mut self,
        node: &Node,
        declared: &DeclaredResults,
        surroundings: Surroundings,
    ) -> Result<Template> {
        let kind = node.kind();
        let mut notes = NoteWriter::default();
        let mut own = vec![("device", self.ir.string_attr(node.device()))];
        let mut reserved = vec!["device", "name", "operandSegmentSizes", "resultSegmentSizes"];
        let plain_name = match kind {
            _ if node.op.origin == Origin::Function => {
                own.push(("f", self.reference_to(&node.op.name)));
                reserved.push("f");
                "LegacyCall"
            }
            OpKind::If | OpKind::Case | OpKind::While => {
                own.push(("is_stateless", self.ir.bool_attr(node.op.name.starts_with("Stateless"))));
                if has_shape_invariant(node) {
                    own.push(("shape_invariant", self.ir.intern_attr(AttributeData::Unit)));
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
        own.extend(segments.iter().flatten().map(|(key, sizes)| (*key, self.ir.sizes_attr(sizes))));
        let segments = segments.each_ref().map(|side| side.as_ref().map(|(_, sizes)| &sizes[..]));
        let sketch = Sketch { node, dialect, segments, declared, surroundings };
        let shown = self.plan.convention.underived_attrs(&mut self.ir, &sketch, &mut notes)?;
        let mut entries: Vec<_> = own.into_iter().map(|(key, value)| (self.ir.symbol(key), value)).collect();
        entries.extend(self.entries(&shown, "", &reserved, &mut notes)?);
        let (properties, attrs) = entries.into_iter().partition(|&(key, _)| match kind {
            OpKind::Enter => ENTER_PROPERTIES.contains(&&self.ir[key]),
            OpKind::SwitchN => &self.ir[key] == "num_outs",
            _ => dialect.is_some_and(|dialect| dialect.is_property(&self.ir[key])),
        });
        Ok(Template {
            name: executor_op(kind).unwrap_or_else(|| self.ir.symbol(&["tf.", plain_name].concat())),
            properties: self.ir.dict_attr(properties),
            attrs: self.ir.dict_attr(attrs),
            op_type: self.locator.op_type(&mut self.ir, &node.op.name),
            finished_notes: notes.finish(&mut self.ir),
            notes,
        })
    }
}

fn segment_sizes(node: &Node, args: &[ArgDef]) -> Option<Vec<usize>> {
    node.op.def.as_ref()?;
    args.iter().map(|arg| node.op.arg_len(arg, &node.attrs).ok()).collect()
}
