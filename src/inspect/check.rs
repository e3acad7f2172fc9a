//! Finds every problem of a graph, and says how to cure it.

use std::cell::LazyCell;

use foldhash::HashSet;
use serde::Serialize;

use super::attrs::{self, sharding_bytes};
use super::view::{View, outputs_of};
use crate::Model;
use crate::base::error::{quoted, quoted_list};
use crate::graph::device::Device;
use crate::graph::{CallGraph, Graph, Memo, Node, NodeId, ProblemKind, sharding, validate};
use crate::ops::PRODUCER;
use crate::ops::{Attr, Origin};
use crate::proto::xla::op_sharding::Type as ShardingType;
use crate::proto::{AttrDef, ListValue, Value};
use crate::shapes::{self, Shapes};

/// How bad a problem is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// TensorFlow refuses the graph, or a function that the graph calls.
    Error,
    /// TensorFlow may well load the graph, but something in it is ignored or can fail later.
    Warning,
}

/// One problem.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// Names the kind of problem, the same in every release, such as `dangling-input`.
    pub code: &'static str,
    /// The function that it is in.
    pub function: Option<String>,
    /// The node, unless the problem is with the graph or the function as a whole.
    pub node: Option<String>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub cure: String,
}

/// A kind of problem: its code, its severity in the main graph, and its usual cure.
#[derive(Clone, Copy)]
struct Rule(&'static str, Severity, &'static str);

impl Rule {
    fn of(kind: ProblemKind) -> Self {
        let error = |code, cure| Self(code, Severity::Error, cure);
        match kind {
            ProblemKind::BadName => error("bad-name", "give the node a valid name and an op"),
            ProblemKind::DuplicateName => error("duplicate-name", "rename or delete one of the nodes"),
            ProblemKind::DuplicateFunction => error("duplicate-function", "rename one function, and its calls"),
            ProblemKind::DanglingInput => error("dangling-input", "add the node, or name another"),
            ProblemKind::BadPort => error("bad-port", "name an output that the node has; ports count from 0"),
            ProblemKind::ControlBeforeData => {
                error("control-before-data", "move the inputs that start with ^ to the end")
            }
            ProblemKind::InputCount => {
                error("input-count", "give the op its inputs, or correct the attribute that counts them")
            }
            ProblemKind::MissingAttribute => error("missing-attribute", "add the attribute; it has no default"),
            ProblemKind::BadAttribute => BAD_ATTRIBUTE,
            ProblemKind::TypeMismatch => error("type-mismatch", "insert a Cast, or correct the type attribute"),
            ProblemKind::NotAReference => error(
                "not-a-reference",
                "freezing made a variable a constant: cut the graph to outputs that do not need this node, or turn \
                 RefSwitch into Switch, AssignSub into Sub and AssignAdd into Add",
            ),
            ProblemKind::Cycle => error("cycle", "remove an edge; a loop must pass from a NextIteration to a Merge"),
            ProblemKind::MissingFunction => {
                error("missing-function", "add the function to the library, or correct the name")
            }
            ProblemKind::BadTensor => error("bad-tensor", "make the tensor's dtype, shape and values agree"),
            ProblemKind::OddTensor => Self("odd-tensor", Severity::Warning, "store exactly the values that are meant"),
        }
    }

    fn finding(self, function: Option<String>, node: Option<String>, message: String) -> Finding {
        Finding { severity: self.1, code: self.0, function, node, message, cure: self.2.to_owned() }
    }

    /// For what TensorFlow checks in the main graph only.
    fn tolerated_if(self, is_tolerated: bool) -> Self {
        if is_tolerated { Self(self.0, Severity::Warning, self.2) } else { self }
    }
}

const BAD_ATTRIBUTE: Rule = Rule("bad-attribute", Severity::Error, "give the attribute a value that the op allows");
const UNKNOWN_OP: Rule = Rule(
    "unknown-op",
    Severity::Error,
    "correct the name, or load the op's library in TensorFlow and pass its definition here with --op-defs",
);
const CUSTOM_OP: Rule = Rule("custom-op", Severity::Warning, "load the op's library before the graph");
const UNKNOWN_ATTRIBUTE: Rule = Rule(
    "unknown-attribute",
    Severity::Warning,
    "remove it, or use the TensorFlow that wrote the graph; others ignore or refuse it",
);
const REMOVED_OP: Rule = Rule("removed-op", Severity::Error, "replace the op");
const BAD_DEVICE: Rule =
    Rule("bad-device", Severity::Error, "write it like /job:worker/task:0/device:GPU:0, or clear it");
const DANGLING_COLOCATION: Rule = Rule("dangling-colocation", Severity::Error, "remove the entry from _class");
const OUTPUT_SHAPES: Rule =
    Rule("output-shapes", Severity::Error, "list a shape for each output, or remove _output_shapes");
const BAD_SHARDING: Rule =
    Rule("bad-sharding", Severity::Warning, "store a serialized xla.OpSharding, or XLA cannot compile the node");
const SHARDING_RANK: Rule =
    Rule("sharding-rank", Severity::Warning, "give the sharding one tile dimension for each of the tensor's");
const SHAPE_CONFLICT: Rule =
    Rule("shape-conflict", Severity::Warning, "correct the shape of an input, or a stale _output_shapes");
const TOO_NEW: Rule = Rule("too-new", Severity::Error, "use a newer TensorFlow, or export the model with an older one");

/// The search for a name like a missing one takes a pass over the graph, so only this many get one.
const SEARCHES: usize = 20;

/// Every problem of the model, errors first. It reads no weights.
pub fn check(model: &Model) -> Vec<Finding> {
    let graph = &model.graph;
    let mut findings = Vec::from_iter(version(graph));
    let mut searches = 0..SEARCHES;
    for problem in validate(graph) {
        let is_searched = problem.kind == ProblemKind::DanglingInput && searches.next().is_some();
        let similar = is_searched.then(|| problem.to_error(graph).hint().map(|hint| format!("; {hint}"))).flatten();
        let mut finding = Rule::of(problem.kind).finding(problem.function, problem.node, problem.message);
        finding.cure.extend(similar);
        findings.push(finding);
    }
    let shapes = shapes::infer(graph);
    View::all(graph).for_each(|view| check_nodes(view, graph.producer(), &shapes, &mut findings));
    findings.extend(shape_conflicts(&shapes));
    // TensorFlow looks into a function only to call it.
    let unused = unused_functions(graph);
    for finding in findings.iter_mut().filter(|finding| finding.code != Rule::of(ProblemKind::DuplicateFunction).0) {
        if finding.function.as_deref().is_some_and(|function| unused.contains(function)) {
            finding.severity = Severity::Warning;
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

pub(super) fn shape_conflicts(shapes: &Shapes) -> impl Iterator<Item = Finding> {
    shapes
        .conflicts
        .iter()
        .cloned()
        .map(|found| SHAPE_CONFLICT.finding(found.function, Some(found.node), found.message))
}

fn version(graph: &Graph) -> Option<Finding> {
    let versions = graph.versions.as_ref()?;
    let message = match versions.min_consumer {
        least if least > PRODUCER => {
            format!("the graph needs GraphDef version {least}, and TensorFlow 2.22 has {PRODUCER}")
        }
        _ if versions.bad_consumers.contains(&PRODUCER) => {
            format!("the graph bars TensorFlow 2.22's GraphDef version, {PRODUCER}")
        }
        _ => return None,
    };
    Some(TOO_NEW.finding(None, None, message))
}

fn unused_functions(graph: &Graph) -> HashSet<&str> {
    let is_used = CallGraph::new(graph).reached_from([0]);
    graph.function_indexes().into_iter().filter(|&(_, index)| !is_used[index + 1]).map(|(name, _)| name).collect()
}

fn check_nodes(view: View, producer: i32, shapes: &Shapes, findings: &mut Vec<Finding>) {
    let in_function = view.function.is_some();
    let names = LazyCell::new(|| view.body.by_name());
    let mut of_definition = Memo::default();
    for (id, node) in view.nodes() {
        let mut report =
            |rule: Rule, message| findings.push(rule.finding(view.function_name(), Some(node.name.clone()), message));
        for (rule, message) in of_definition.get(node, || against_definition(node, producer)) {
            report(rule.tolerated_if(in_function && rule.0 != BAD_ATTRIBUTE.0), message.clone());
        }
        if Device::parse(node.device()).is_none() {
            report(BAD_DEVICE, format!("{} is no valid device name", quoted(node.device())));
        }
        // A function's `_class` keeps names from the graph that it was traced in, which mean nothing.
        for name in node.colocations().filter(|name| !in_function && !names.contains_key(name)) {
            report(DANGLING_COLOCATION, format!("_class names {}, which is no node", quoted(name)));
        }
        for attr in node.attrs.iter() {
            sharding_problem(view, id, attr, shapes).into_iter().for_each(|(rule, message)| report(rule, message));
        }
    }
}

/// What is wrong with a node's op and attributes, whatever its inputs are.
fn against_definition(node: &Node, producer: i32) -> Vec<(Rule, String)> {
    let op = quoted(&node.op.name);
    let Some(def) = &node.op.def else {
        return Vec::from_iter((!node.op.name.is_empty()).then(|| (UNKNOWN_OP, format!("TensorFlow has no op {op}"))));
    };
    let mut problems = Vec::new();
    if node.op.origin == Origin::Custom {
        problems.push((CUSTOM_OP, format!("op {op} is not part of TensorFlow")));
    }
    if let Some(removal) = def.deprecation.as_ref().filter(|removal| producer >= removal.version) {
        let (version, advice) = (removal.version, removal.explanation.escape_debug());
        problems.push((
            REMOVED_OP,
            format!("op {op} was removed at GraphDef version {version}, and the graph has {producer}: {advice}"),
        ));
    }
    let mut unknown = Vec::new();
    for attr in node.attrs.iter().filter(|attr| !attr.key().starts_with('_')) {
        match def.attr.iter().find(|def| def.name == attr.key()) {
            None => unknown.push(attr.key()),
            Some(def) => problems.extend(
                bad_value(node, def, attr)
                    .map(|cause| (BAD_ATTRIBUTE, format!("attribute {} {cause}", quoted(attr.key())))),
            ),
        }
    }
    if !unknown.is_empty() && node.op.origin != Origin::Function {
        problems.push((UNKNOWN_ATTRIBUTE, format!("op {op} has no attribute {}", quoted_list(unknown))));
    }
    let listed = node.attrs.get("_output_shapes").and_then(Attr::list).map(|list| list.shape.len());
    if let Some(listed) = listed.filter(|&listed| listed < node.outputs.len()) {
        problems.push((OUTPUT_SHAPES, format!("_output_shapes covers {listed} of {} outputs", node.outputs.len())));
    }
    problems
}

/// The kinds of item that a list has, as an op's definition spells them, with their counts.
fn item_kinds(list: &ListValue) -> impl Iterator<Item = (&'static str, usize)> {
    let ListValue { s, i, f, b, r#type, shape, tensor, func } = list;
    let counts = [s.len(), i.len(), f.len(), b.len(), r#type.len(), shape.len(), tensor.len(), func.len()];
    ["string", "int", "float", "bool", "type", "shape", "tensor", "func"]
        .into_iter()
        .zip(counts)
        .filter(|kind| kind.1 > 0)
}

fn bad_value(node: &Node, def: &AttrDef, attr: &Attr) -> Option<String> {
    let wanted = &def.r#type;
    let kind = match attr.value() {
        Some(Value::Placeholder(_)) => return None,
        Some(Value::List(list)) => {
            let mut kinds = item_kinds(list).map(|(kind, _)| format!("list({kind})"));
            kinds.find(|kind| kind != wanted).unwrap_or(if wanted.starts_with("list") { wanted } else { "list" }.into())
        }
        // Old writers left an empty list unset.
        None => if wanted.starts_with("list") { wanted } else { "empty" }.into(),
        Some(Value::S(_)) => "string".into(),
        Some(Value::I(_)) => "int".into(),
        Some(Value::F(_)) => "float".into(),
        Some(Value::B(_)) => "bool".into(),
        Some(Value::Type(_)) => "type".into(),
        Some(Value::Shape(_)) => "shape".into(),
        Some(Value::Tensor(_)) => "tensor".into(),
        Some(Value::Func(_)) => "func".into(),
    };
    // `validate` reports an attribute that gives no valid type or length to an input or output.
    let mut args = node.op.input_args().iter().chain(node.op.output_args());
    let shapes_signature = args.any(|arg| [&arg.type_attr, &arg.number_attr, &arg.type_list_attr].contains(&&def.name));
    if kind != *wanted {
        return (!shapes_signature).then(|| format!("must be {}, not {kind}", wanted.escape_debug()));
    }
    let len = attr.list().map_or(0, |list| item_kinds(list).map(|kind| kind.1).sum::<usize>() as i64);
    if def.has_minimum && attr.int().unwrap_or(len) < def.minimum {
        let what = attr.int().map_or(format!("has {len} items"), |value| format!("is {value}"));
        return Some(format!("{what}, and the least allowed is {}", def.minimum));
    }
    let Some(Value::List(allowed)) = def.allowed_values.as_ref()?.value.as_ref() else { return None };
    let is_allowed = match attr.value()? {
        Value::S(text) => allowed.s.contains(text),
        Value::Type(dtype) => allowed.r#type.contains(dtype) || *dtype == 0,
        Value::List(list) => {
            list.s.iter().all(|text| allowed.s.contains(text))
                && list.r#type.iter().all(|dtype| allowed.r#type.contains(dtype))
        }
        _ => true,
    };
    let choices = || attrs::to_json(&Attr::of_list("", (**allowed).clone()));
    (!is_allowed).then(|| format!("is {}, and the op allows {}", attrs::to_json(attr), choices()))
}

fn sharding_problem(view: View, id: NodeId, attr: &Attr, shapes: &Shapes) -> Option<(Rule, String)> {
    let node = &view.body[id];
    let (bytes, key) = (sharding_bytes(node, attr)?, quoted(attr.key()));
    let decoded = match sharding::decode(bytes) {
        Ok(_) if sharding::is_text(bytes) => {
            return Some((BAD_SHARDING, format!("attribute {key} holds text, not an OpSharding")));
        }
        Ok(decoded) => decoded,
        Err(cause) => return Some((BAD_SHARDING, format!("attribute {key} does not decode: {cause}"))),
    };
    let is_tuple = decoded.r#type() == ShardingType::Tuple;
    let parts = if is_tuple { &decoded.tuple_shardings[..] } else { std::slice::from_ref(&decoded) };
    // One sharding on a node with several outputs does not say which it is for.
    if parts.len() != node.outputs.len() {
        return None;
    }
    outputs_of(id, node).zip(parts).find_map(|(output, part)| {
        let shape = shapes.of(view.index, output);
        // On a variable's handle it is the variable that is sharded.
        let dims = match (view.body.dtype(output), &shape.subtypes[..]) {
            (crate::proto::DataType::DtResource, held) => &held.first()?.1,
            _ => &shape.dims,
        };
        let (rank, tiled) = (dims.as_ref()?.len(), sharding::tiled_rank(part)?);
        let text = sharding::to_text(part);
        (rank != tiled).then(|| {
            (
                SHARDING_RANK,
                format!("attribute {key}: {text} tiles {tiled} dimensions, and output {} has {rank}", output.port),
            )
        })
    })
}
