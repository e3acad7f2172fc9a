//! One node, and the ways to point at it.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use super::ProblemKind;
use crate::base::error::{Result, bail, quoted};
use crate::base::limits;
use crate::base::scan::{self, ByteSet};
use crate::ops::{self, Attr, Attrs, Id, Op, OpKind, OpType, Origin};
use crate::proto::node_def::ExperimentalDebugInfo;
use crate::proto::unknown::Original;
use crate::proto::{DataType, Dims, FullTypeDef};
use crate::tensor::ValueShape;

/// A node's place in its graph or function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub(crate) fn new(index: usize) -> Self {
        Self(u32::try_from(index).expect("four billion nodes do not fit in memory"))
    }

    /// The nodes of one graph have the indexes from 0 on, so a side table can be a `Vec`.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The node's output at this port.
    pub fn output(self, port: u32) -> Output {
        Output { node: self, port }
    }
}

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Output {
    /// The node.
    pub node: NodeId,
    /// Which of its outputs, from 0.
    pub port: u32,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub op: Op,
    pub device: Option<Arc<str>>,
    /// As the file has them: without defaults. [`Self::attr`] adds those.
    pub attrs: Attrs,
    pub inputs: Vec<Output>,
    /// In the file's order, each once.
    pub controls: Vec<NodeId>,
    /// `DtInvalid` where a type is not known. Without a definition, as many as the graph uses.
    pub outputs: Arc<[DataType]>,
    /// Whether `experimental_debug_info` is written even if it is empty.
    pub has_debug_info: bool,
    pub extras: Option<Box<NodeExtras>>,
}

/// What few nodes have, kept apart so that the others stay small.
#[derive(Clone, Debug, Default)]
pub struct NodeExtras {
    pub debug_info: ExperimentalDebugInfo,
    pub full_type: Option<FullTypeDef>,
    /// For an argument: the shape that the user gave it, which holds whatever its attributes say.
    pub given_shape: Option<ValueShape>,
    /// In a function, where no definition names the outputs: `name:index` for each.
    pub port_names: Vec<String>,
    /// In a function: the inputs at which a reference `node:output` without an index begins.
    pub unindexed_inputs: Vec<u32>,
    /// Faults of the file that resolving the names has hidden.
    pub flaws: Vec<(ProblemKind, String)>,
    /// The NodeDef, if that has unknown fields.
    pub original: Option<Arc<Original>>,
}

impl Node {
    /// A node whose outputs follow from the op's definition. With none, it has no outputs yet.
    pub fn new(name: impl Into<String>, op: Op, attrs: Attrs, inputs: Vec<Output>) -> Self {
        let outputs = output_types(&op, &attrs).unwrap_or_default().into();
        Self { inputs, ..Self::with_outputs(name.into(), op, attrs, outputs) }
    }

    /// For a variable or a table: the name that all the nodes of one have.
    pub fn storage_name(&self) -> &str {
        let shared_name = self.attr("shared_name").and_then(Attr::text);
        shared_name.filter(|name| !["", ops::ANONYMOUS].contains(name)).unwrap_or(&self.name)
    }

    /// Tells variables or tables apart: [`Self::storage_name`], behind the node's `container` if it has one.
    pub fn storage(&self) -> Cow<'_, str> {
        match self.attr("container").and_then(Attr::text) {
            None | Some("" | "localhost") => self.storage_name().into(),
            Some(container) => format!("{container}//{}", self.storage_name()).into(),
        }
    }

    /// A node of one of TensorFlow's ops.
    pub fn builtin(
        name: impl Into<String>,
        op: &str,
        attrs: impl IntoIterator<Item = Attr>,
        inputs: Vec<Output>,
    ) -> Self {
        Self::new(name, ops::builtin(op).expect("a TensorFlow op"), attrs.into_iter().collect(), inputs)
    }

    /// An argument of a function.
    pub fn argument(name: impl Into<String>, dtype: DataType) -> Self {
        Self::with_outputs(
            name.into(),
            ops::builtin("_Arg").expect("a TensorFlow op"),
            Attrs::default(),
            [dtype].into(),
        )
    }

    pub fn with_outputs(name: String, op: Op, attrs: Attrs, outputs: Arc<[DataType]>) -> Self {
        let (inputs, controls) = (Vec::new(), Vec::new());
        Self { name, op, device: None, attrs, inputs, controls, outputs, has_debug_info: false, extras: None }
    }

    /// Whether its op is TensorFlow's of this name, and not a function or a custom op.
    pub fn is(&self, op: &str) -> bool {
        self.op.origin == Origin::TensorFlow && self.op.name == op
    }

    /// The op's name if it is TensorFlow's, else empty.
    pub fn builtin_op(&self) -> &str {
        if self.op.origin == Origin::TensorFlow { &self.op.name } else { "" }
    }

    pub fn kind(&self) -> OpKind {
        self.op.kind
    }

    /// The dtypes that the op's definition gives its inputs under these attributes. Empty if it cannot count them.
    pub fn declared_inputs(&self) -> Vec<DataType> {
        self.op.arg_types(self.op.input_args(), &self.attrs).unwrap_or_default()
    }

    /// As [`Self::declared_inputs`], for the outputs.
    pub fn declared_outputs(&self) -> Vec<DataType> {
        self.op.arg_types(self.op.output_args(), &self.attrs).unwrap_or_default()
    }

    /// Whether this only stands in for an input that names nothing. Its name is that input.
    pub fn is_missing(&self) -> bool {
        self.op.origin == Origin::Missing
    }

    pub fn device(&self) -> &str {
        self.device.as_deref().unwrap_or_default()
    }

    /// The attribute, or else its default.
    pub fn attr(&self, key: &str) -> Option<&Attr> {
        self.op.attr(&self.attrs, key)
    }

    pub fn extras_mut(&mut self) -> &mut NodeExtras {
        self.extras.get_or_insert_default()
    }

    pub fn given_shape(&self) -> Option<&ValueShape> {
        self.extras.as_ref()?.given_shape.as_ref()
    }

    /// The nodes before this one, by data edges and then by control edges.
    pub fn predecessors(&self) -> impl Iterator<Item = NodeId> {
        self.inputs.iter().map(|input| input.node).chain(self.controls.iter().copied())
    }

    /// The one at `position` among [`Self::predecessors`].
    pub fn predecessor(&self, position: usize) -> Option<NodeId> {
        let control = || self.controls.get(position - self.inputs.len()).copied();
        self.inputs.get(position).map(|input| input.node).or_else(control)
    }

    /// The shapes in `_output_shapes`, if it has one for each output.
    pub fn recorded_shapes(&self) -> Option<Vec<Dims>> {
        let shapes = &self.attrs.get("_output_shapes")?.list()?.shape;
        (shapes.len() == self.outputs.len()).then(|| shapes.iter().map(|shape| shape.dims()).collect())
    }

    /// The functions that the node calls or names, without those nested in a function attribute.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        let called = (self.op.origin == Origin::Function).then_some(&*self.op.name);
        let named = self.attrs.iter().flat_map(Attr::funcs).map(|func| &*func.name);
        called.into_iter().chain(named.filter(|name| !name.is_empty()))
    }

    /// The node names in `_class`.
    pub fn colocations(&self) -> impl Iterator<Item = &str> {
        let entries = self.attrs.get("_class").and_then(Attr::list).into_iter().flat_map(|list| &list.s);
        entries.filter_map(|entry| scan::as_text(entry.strip_prefix(b"loc:@")?))
    }

    /// The output argument that `port` belongs to: its name, the index within it, and its length.
    pub fn output_arg(&self, port: u32) -> Option<(&str, usize, usize)> {
        let mut index = port as usize;
        for arg in self.op.output_args() {
            let len = self.op.arg_len(arg, &self.attrs).ok()?;
            if index < len {
                return Some((&arg.name, index, len));
            }
            index -= len;
        }
        None
    }

    /// `node 'name'`, with the function if it is in one, to start a message with.
    pub fn label(&self, function: Option<&str>) -> String {
        match function {
            Some(function) => format!("node {} in function {}", quoted(&self.name), quoted(function)),
            None => format!("node {}", quoted(&self.name)),
        }
    }
}

/// Fails where no definition tells, or the attributes do not say how many outputs there are.
pub(super) fn output_types(op: &OpType, attrs: &Attrs) -> Result<Vec<DataType>> {
    let Some(def) = &op.def else { bail!("op {} has no definition", quoted(&op.name)) };
    let types = op.arg_types(&def.output_arg, attrs)?;
    if types.len() > limits::RESULTS_OF_ONE {
        bail!("it has {} outputs, and the limit is {}", types.len(), limits::RESULTS_OF_ONE);
    }
    Ok(types)
}

/// Splits `name:3`. Without a number after the last colon the port is 0.
pub fn split_port(tensor: &str) -> (&str, u32) {
    let (name, digits) =
        tensor.split_at(tensor.bytes().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1));
    name.strip_suffix(':').and_then(|node| Some((node, digits.parse().ok()?))).unwrap_or((tensor, 0))
}

/// The bytes of a node's name: letters, digits and `- . / > _`.
pub const IN_NAME: ByteSet<5> = ByteSet([b'a'..=b'z', b'A'..=b'Z', b'-'..=b'9', b'>'..=b'>', b'_'..=b'_']);

/// Whether TensorFlow takes this as a node's name.
pub fn is_valid_name(name: &str) -> bool {
    !matches!(name.as_bytes(), [] | [b'/' | b'-' | b'>', ..]) && IN_NAME.has_all(name.as_bytes())
}

/// The last `>` that no letter, digit or dot follows. TensorFlow refuses a name that has one.
#[inline]
pub fn stray_angle(name: &[u8]) -> Option<usize> {
    const NO_ANGLE: ByteSet<2> = ByteSet([0..=b'=', b'?'..=u8::MAX]);
    if NO_ANGLE.has_all(name) {
        return None;
    }
    let starts_part = |next: &u8| next.is_ascii_alphanumeric() || *next == b'.';
    memchr::memrchr_iter(b'>', name).find(|&position| !name.get(position + 1).is_some_and(starts_part))
}

/// Results of work that depends only on a node's op and attributes, which most nodes share. It
/// must not depend on [`Attrs::colocation`].
pub struct Memo<T>(HashMap<(Id, Id), T>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> Memo<T> {
    pub fn get(&mut self, node: &Node, work: impl FnOnce() -> T) -> &T {
        let Ok(value) = self.try_get(node, || Ok::<T, std::convert::Infallible>(work()));
        value
    }

    pub fn try_get<E>(&mut self, node: &Node, work: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        Ok(match self.0.entry((node.op.id(), node.attrs.id())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(work()?),
        })
    }
}

pub fn outputs_of(id: NodeId, node: &Node) -> impl Iterator<Item = Output> + use<> {
    (0..node.outputs.len() as u32).map(move |port| id.output(port))
}

/// What follows from the name of a node's op, worked out once for each op.
pub struct ByOp<T>(HashMap<Id, T>);

impl<T> Default for ByOp<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Copy> ByOp<T> {
    pub fn get(&mut self, node: &Node, work: impl FnOnce(&str) -> T) -> T {
        *self.0.entry(node.op.id()).or_insert_with(|| work(&node.op.name))
    }
}
