//! Reads a GraphDef from the wire format. prost would build a map and several strings for each
//! node; this borrows the wire, and gives prost each distinct attribute once.

use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;

use super::resolve::{self, Written};
use super::{Body, Function, Graph, Node, ProblemKind, node};
use crate::base::error::{Error, Result, bail, quoted};
use crate::base::{limits, scan};
use crate::ops::{Attr, Attrs, Op, OpType, Origin, Registry};
use crate::proto::schema::{self, MessageType};
use crate::proto::unknown::UnknownFields;
use crate::proto::wire::{DELIMITED, Reader, Record, VARINT, delimited, spans};
use crate::proto::{DataType, OpDef};

/// Decodes a GraphDef, however broken the graph in it. Tensors stay slices of `wire`.
pub fn decode(wire: &Bytes, registry: Registry) -> Result<Graph> {
    let mut decoder = Decoder::new(wire, registry, limits::SPARE_RESULTS + wire.len());
    let mut graph = decoder.graph()?;
    if !decoder.unknown.is_empty() {
        graph.keep_originals(wire)?;
    }
    Ok(graph)
}

/// Longer attributes are weights, which cost time to hash and do not repeat.
const LONGEST_SHARED: usize = 1024;

struct Decoder<'a> {
    wire: &'a Bytes,
    registry: Registry,
    unknown: UnknownFields,
    attrs: HashMap<&'a [u8], Attr>,
    /// By the op's name and the bytes of the attributes before and after `_class`.
    node_types: HashMap<NodeKey<'a>, NodeType>,
    devices: HashMap<&'a [u8], Arc<str>>,
    spare_results: usize,
}

#[derive(Clone)]
struct NodeType {
    op: Op,
    attrs: Attrs,
    /// `None` if only the uses tell how many there are.
    outputs: Option<Arc<[DataType]>>,
    /// Whether `attrs` has a `_class` that was not set apart.
    has_class: bool,
}

/// A node's op, and its attributes before and after `_class`, as the wire has them.
#[derive(PartialEq, Eq)]
struct NodeKey<'a> {
    op_name: &'a [u8],
    fields: [&'a [u8]; 2],
}

/// A derived hash would add each part's length.
impl Hash for NodeKey<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.op_name);
        hasher.write(self.fields[0]);
        if !self.fields[1].is_empty() {
            hasher.write(self.fields[1]);
        }
    }
}

fn text(bytes: &[u8]) -> Result<&str> {
    scan::as_text(bytes).ok_or_else(|| Error::new("a name is not UTF-8"))
}

impl<'a> Decoder<'a> {
    fn new(wire: &'a Bytes, registry: Registry, spare_results: usize) -> Self {
        let (unknown, attrs, node_types, devices) = Default::default();
        Self { wire, registry, unknown, attrs, node_types, devices, spare_results }
    }

    fn graph(&mut self) -> Result<Graph> {
        let mut graph = Graph::default();
        let (mut nodes, mut functions) = (Vec::new(), Vec::new());
        let mut reader = Reader::new(self.wire);
        while let Some(record) = reader.next_record()? {
            match (record.number, record.wire_type) {
                (1, DELIMITED) => nodes.push(record.bytes),
                (2, DELIMITED) => self.library(record.bytes, &mut graph, &mut functions)?,
                (3, VARINT) => graph.old_version = record.bits as i32,
                (4, DELIMITED) => {
                    self.merge(graph.versions.get_or_insert_default(), &schema::VERSION_DEF, record.bytes)?
                }
                (5, DELIMITED) => {
                    self.unknown.scan(&schema::GRAPH_DEBUG_INFO, record.bytes)?;
                    graph.debug_info = [&graph.debug_info[..], record.bytes].concat().into();
                }
                _ => self.unknown.insert(&schema::GRAPH_DEF, record.number),
            }
        }
        // Any body may call any function, so all signatures come first.
        let calls = functions.iter().map(|function| self.signature(function)).collect::<Result<Vec<_>>>()?;
        for call in &calls {
            self.registry.add(call.clone());
        }
        for (function, call) in functions.into_iter().zip(calls) {
            let decoded = self.function(function, call.def.clone().unwrap_or_default());
            graph.functions.push(decoded.map_err(|error| error.context(format!("function {}", quoted(&call.name))))?);
        }
        let mut written = Written::default();
        self.nodes(&nodes, &mut graph.main, &mut written)?;
        resolve::main(&mut graph.main, &written, &mut self.spare_results)?;
        Ok(graph)
    }

    fn merge(&mut self, target: &mut impl Message, message: &MessageType, bytes: &[u8]) -> Result<()> {
        self.unknown.scan(message, bytes)?;
        Ok(target.merge(self.wire.slice_ref(bytes))?)
    }

    fn message<M: Message + Default>(&mut self, message: &MessageType, bytes: &[u8]) -> Result<M> {
        let mut value = M::default();
        self.merge(&mut value, message, bytes)?;
        Ok(value)
    }

    fn library(&mut self, library: &'a [u8], graph: &mut Graph, functions: &mut Vec<&'a [u8]>) -> Result<()> {
        graph.has_library = true;
        let mut reader = Reader::new(library);
        while let Some(Record { number, wire_type, bytes, .. }) = reader.next_record()? {
            match (number, wire_type) {
                (1, DELIMITED) => functions.push(bytes),
                (2, DELIMITED) => graph.gradients.push(self.message(&schema::GRADIENT_DEF, bytes)?),
                (3, DELIMITED) => graph.registered_gradients.push(self.message(&schema::REGISTERED_GRADIENT, bytes)?),
                _ => self.unknown.insert(&schema::FUNCTION_DEF_LIBRARY, number),
            }
        }
        Ok(())
    }

    /// The op that calls the function.
    fn signature(&mut self, function: &[u8]) -> Result<Op> {
        let mut signature = OpDef::default();
        delimited(function, 1).try_for_each(|part| self.merge(&mut signature, &schema::OP_DEF, part))?;
        Ok(OpType::defined(signature, Origin::Function))
    }

    fn function(&mut self, wire: &'a [u8], signature: OpDef) -> Result<Function> {
        let mut function = Function { signature, ..Function::default() };
        let mut written = Written::default();
        for arg in &function.signature.input_arg {
            let dtype = if arg.is_ref { arg.r#type().to_ref() } else { arg.r#type() };
            let id = function.body.push(Node::argument(&arg.name, dtype));
            function.body.arguments.push(id);
            written.end_node();
        }
        let (mut nodes, mut attrs) = (Vec::new(), Vec::new());
        let mut reader = Reader::new(wire);
        while let Some(Record { number, wire_type, bytes, .. }) = reader.next_record()? {
            match (number, wire_type) {
                (1, DELIMITED) => {}
                (3, DELIMITED) => nodes.push(bytes),
                (5, DELIMITED) => attrs.push(self.attr(bytes)?),
                (4 | 6, DELIMITED) => {
                    let (key, value) = map_entry(bytes, [DELIMITED; 2])?;
                    let map = if number == 4 { &mut written.results } else { &mut written.control_results };
                    map.insert(text(key.bytes)?, text(value.bytes)?);
                }
                (7, DELIMITED) => {
                    let (key, value) = map_entry(bytes, [VARINT, DELIMITED])?;
                    let Some(&argument) = function.body.arguments.get(key.bits as usize) else {
                        function.stray_arg_attrs.push(key.bits as u32);
                        continue;
                    };
                    for (record, span) in spans(value.bytes) {
                        if (record.number, record.wire_type) != (1, DELIMITED) {
                            self.unknown.scan(&schema::FUNCTION_DEF__ARG_ATTRS, span)?;
                        }
                    }
                    function.body[argument].attrs = self.attrs(&[value.bytes], 1)?;
                    function
                        .empty_arg_attrs
                        .extend(function.body[argument].attrs.is_empty().then_some(key.bits as u32));
                }
                (8, DELIMITED) => {
                    let (key, value) = map_entry(bytes, [VARINT; 2])?;
                    function.resource_ids.push((key.bits as u32, value.bits as u32));
                }
                _ => self.unknown.insert(&schema::FUNCTION_DEF, number),
            }
        }
        function.attrs = attrs.into_iter().collect();
        function.empty_arg_attrs.sort_unstable();
        function.resource_ids = std::collections::BTreeMap::from_iter(function.resource_ids).into_iter().collect();
        self.nodes(&nodes, &mut function.body, &mut written)?;
        resolve::function(&mut function, &written, &mut self.spare_results)?;
        Ok(function)
    }

    fn nodes(&mut self, nodes: &[&'a [u8]], body: &mut Body, written: &mut Written<'a>) -> Result<()> {
        body.nodes.reserve(nodes.len());
        written.reserve(nodes.len());
        for (index, &wire) in nodes.iter().enumerate() {
            let node = self.node(wire, written).map_err(|error| {
                error.context(match delimited(wire, 1).next() {
                    Some(name) => format!("node {}", quoted(&String::from_utf8_lossy(name))),
                    None => format!("node number {}", index + 1),
                })
            })?;
            body.push(node);
            written.end_node();
        }
        Ok(())
    }

    fn node(&mut self, wire: &'a [u8], written: &mut Written<'a>) -> Result<Node> {
        let (mut name, mut op, mut device): (&[u8], &[u8], &[u8]) = Default::default();
        let (mut attrs_start, mut attrs_end) = (None, 0);
        let (mut class, mut debug_info, mut full_type) = (None, None, None);
        let mut reader = Reader::new(wire);
        let mut start = 0;
        while let Some(Record { number, wire_type, bytes, .. }) = reader.next_record()? {
            let end = wire.len() - reader.rest().len();
            match (number, wire_type) {
                (1, DELIMITED) => name = bytes,
                (2, DELIMITED) => op = bytes,
                (3, DELIMITED) => written.inputs.push(text(bytes)?),
                (4, DELIMITED) => device = bytes,
                (5, DELIMITED) => {
                    (attrs_start, attrs_end) = (attrs_start.or(Some(start)), end);
                    if bytes.starts_with(b"\x0A\x06_class") {
                        class = Some(self.attr(bytes)?).filter(Attr::is_colocation).map(|attr| (attr, start, end));
                    }
                }
                (6, DELIMITED) => {
                    self.merge(debug_info.get_or_insert_default(), &schema::NODE_DEF__EXPERIMENTAL_DEBUG_INFO, bytes)?;
                }
                (7, DELIMITED) => self.merge(full_type.get_or_insert_default(), &schema::FULL_TYPE_DEF, bytes)?,
                _ => self.unknown.insert(&schema::NODE_DEF, number),
            }
            start = end;
        }
        let (gap_start, gap_end) = class.as_ref().map_or((attrs_end, attrs_end), |&(_, start, end)| (start, end));
        let fields = [&wire[attrs_start.unwrap_or(0)..gap_start], &wire[gap_end..attrs_end]];
        let mut node_type = self.node_type(op, fields)?;
        // Of two entries for `_class` the later counts, which only reading all of them in order tells.
        if node_type.has_class && class.take().is_some() {
            node_type = self.node_type(op, [&wire[attrs_start.unwrap_or(0)..attrs_end], &[]])?;
        }
        let NodeType { op, attrs, outputs, .. } = node_type;
        let attrs = class.map(|(class, ..)| attrs.colocated(Some(class))).unwrap_or(attrs);
        if outputs.is_none() {
            written.mark_open();
        }
        let mut node = Node::with_outputs(text(name)?.to_owned(), op, attrs, outputs.unwrap_or_default());
        resolve::spend_results(&mut self.spare_results, node.outputs.len())?;
        if !device.is_empty() {
            node.device = Some(match self.devices.entry(device) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new.insert(text(device)?.into()).clone(),
            });
        }
        node.has_debug_info = debug_info.is_some();
        if let Some(debug_info) = debug_info.filter(|info| *info != Default::default()) {
            node.extras_mut().debug_info = debug_info;
        }
        if full_type.is_some() {
            node.extras_mut().full_type = full_type;
        }
        if node.op.name.is_empty() {
            node.extras_mut().flaws.push((ProblemKind::BadName, "it names no op".into()));
        }
        Ok(node)
    }

    /// `fields` run from the node's first attribute to its last.
    fn node_type(&mut self, op_name: &'a [u8], fields: [&'a [u8]; 2]) -> Result<NodeType> {
        let is_shared = fields[0].len() + fields[1].len() <= LONGEST_SHARED;
        if is_shared && let Some(known) = self.node_types.get(&NodeKey { op_name, fields }) {
            return Ok(known.clone());
        }
        let (op, attrs) = (self.registry.get(text(op_name)?), self.attrs(&fields, 5)?);
        let node_type = NodeType {
            outputs: node::output_types(&op, &attrs).ok().map(Arc::from),
            has_class: attrs.get("_class").is_some(),
            op,
            attrs,
        };
        if is_shared {
            self.node_types.insert(NodeKey { op_name, fields }, node_type.clone());
        }
        Ok(node_type)
    }

    /// The attribute map in field `number` of `fields`.
    fn attrs(&mut self, fields: &[&'a [u8]], number: u32) -> Result<Attrs> {
        let mut attrs = Vec::with_capacity(8);
        for mut reader in fields.iter().map(|fields| Reader::new(fields)) {
            while let Some(record) = reader.next_record()? {
                if (record.number, record.wire_type) == (number, DELIMITED) {
                    attrs.push(self.attr(record.bytes)?);
                }
            }
        }
        Ok(attrs.into_iter().collect())
    }

    fn attr(&mut self, entry: &'a [u8]) -> Result<Attr> {
        let is_shared = entry.len() <= LONGEST_SHARED;
        if is_shared && let Some(known) = self.attrs.get(entry) {
            return Ok(known.clone());
        }
        let (key, value) = map_entry(entry, [DELIMITED; 2])?;
        let key = text(key.bytes)?;
        let value = self.message(&schema::ATTR_VALUE, value.bytes);
        let attr = Attr::new(key, value.map_err(|error| error.context(format!("attribute {}", quoted(key))))?);
        if is_shared {
            self.attrs.insert(entry, attr.clone());
        }
        Ok(attr)
    }
}

/// The key and the value of an entry of a map. One that is left out reads as zero or empty.
fn map_entry(entry: &[u8], wire_types: [u8; 2]) -> Result<(Record<'_>, Record<'_>)> {
    let mut pair = [Record { number: 0, wire_type: VARINT, bits: 0, bytes: &[] }; 2];
    let mut reader = Reader::new(entry);
    while let Some(record) = reader.next_record()? {
        let index = record.number as usize - 1;
        if let Some(slot) = pair.get_mut(index) {
            // Protobuf would merge two values, and skip a field of another type. No writer makes either.
            if record.wire_type != wire_types[index] {
                bail!("an entry of a map has a {} of the wrong type", ["key", "value"][index]);
            } else if slot.number == 2 {
                bail!("an entry of a map has two values");
            }
            *slot = record;
        }
    }
    Ok(pair.into())
}
