//! Tells the nodes that compute a model's answer from those that train, save and watch it.

use foldhash::{HashMap, HashSet};

use crate::base::scan;
use crate::graph::order::{self, Adjacency};
use crate::graph::{Body, BodyId, ByOp, CallGraph, Function, Graph, Node, NodeId};
use crate::ops::OpKind;
use crate::proto::DataType;
use crate::semantics::{self, Trait};

/// What a node is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Model,
    /// A loss, or a metric such as accuracy.
    Loss,
    /// Gradients and optimizers.
    Training,
    Saver,
    Initializer,
    Summary,
    Assertion,
}

pub struct Roles {
    roles: Vec<Role>,
    /// For each node, those that read one of its outputs.
    pub readers: Adjacency,
    /// Every node after its inputs, and then those that a cycle leaves without such a place.
    pub order: Vec<NodeId>,
}

impl Roles {
    pub fn new(graph: &Graph, body: &Body) -> Self {
        let (readers, mut order) = (Adjacency::readers(body), order::topological(body));
        let mut is_placed = vec![false; body.nodes.len()];
        for id in &order {
            is_placed[id.index()] = true;
        }
        order.extend(body.ids().filter(|id| !is_placed[id.index()]));
        let mut judge =
            Judge { body, savers: saver_functions(graph), by_op: ByOp::default(), by_scope: HashMap::default() };
        let roles = body.nodes.iter().map(|node| judge.role(node)).collect();
        let mut roles = Self { roles, readers, order };
        roles.spread_forward(body);
        roles.spread_backward(body);
        roles
    }

    pub fn of(&self, id: NodeId) -> Role {
        self.roles[id.index()]
    }

    /// For each node, whether it is a source or computes with the values of one. Its shape alone does not count.
    pub fn follows_from(&self, body: &Body, is_source: impl Fn(NodeId) -> bool) -> Vec<bool> {
        let mut follows = vec![false; body.nodes.len()];
        let mut pending: Vec<_> = body.ids().filter(|&id| is_source(id)).collect();
        while let Some(id) = pending.pop() {
            if !reads_only_shape(&body[id]) && !std::mem::replace(&mut follows[id.index()], true) {
                pending.extend(self.readers.of(id));
            }
        }
        follows
    }

    /// What is computed from a gradient, a loss or a checkpoint serves the same end.
    fn spread_forward(&mut self, body: &Body) {
        for &id in &self.order {
            // A variable or an input in a scope such as `loss` may feed the model too, and so
            // do the lists in which a loop keeps values for its gradient.
            let passes_role = |source: &Node| !is_leaf(body, source) && source.op.name != "EmptyTensorList";
            let has_source = |role| {
                body[id].inputs.iter().any(|input| self.of(input.node) == role && passes_role(&body[input.node]))
            };
            let inherited = || [Role::Training, Role::Saver, Role::Loss].into_iter().find(|&role| has_source(role));
            if matches!(self.of(id), Role::Model | Role::Loss)
                && let Some(role) = inherited()
            {
                self.roles[id.index()] = role;
            }
        }
    }

    /// What only prepares a value for a node that is set aside goes with it.
    fn spread_backward(&mut self, body: &Body) {
        let is_trained = self.roles.contains(&Role::Training);
        let is_fed = self.follows_from(body, |id| input_kind(&body[id]).is_some());
        for &id in self.order.iter().rev() {
            let (node, uses) = (&body[id], || self.readers.of(id).iter().map(|&reader| self.of(reader)));
            if self.of(id) != Role::Model || node.is_variable() || uses().any(|role| role == Role::Model) {
                continue;
            }
            let is_loss = match &*node.op.name {
                _ if is_trained && self.readers.of(id).iter().any(|&id| body[id].op.name == "ScalarSummary") => true,
                "Mean" | "Sum" => is_trained || uses().any(|role| matches!(role, Role::Loss | Role::Summary)),
                op => LOSS_ARITHMETIC.contains(&op) && uses().any(|role| role == Role::Loss),
            };
            let only = |role| uses().next().is_some() && uses().all(|used| used == role);
            let is_test = node.outputs.first().is_some_and(|dtype| *dtype == DataType::DtBool);
            self.roles[id.index()] = match uses().next() {
                _ if is_loss => Role::Loss,
                Some(role) if !is_fed[id.index()] && !is_leaf(body, node) => role,
                Some(role @ (Role::Saver | Role::Initializer)) if only(role) => role,
                Some(Role::Assertion) if is_test => Role::Assertion,
                _ => Role::Model,
            };
        }
    }
}

/// The ops of which losses and metrics are written out.
const LOSS_ARITHMETIC: [&str; 13] = [
    "Abs",
    "Cast",
    "ClipByValue",
    "Equal",
    "InTopK",
    "InTopKV2",
    "Log",
    "Mul",
    "Neg",
    "Pow",
    "Square",
    "SquaredDifference",
    "Sub",
];

/// How data enters the graph at this node, if it does.
pub fn input_kind(node: &Node) -> Option<&'static str> {
    match &*node.op.name {
        "Placeholder" | "PlaceholderV2" => Some("placeholder"),
        "PlaceholderWithDefault" => Some("placeholder with a default"),
        "IteratorGetNext" | "IteratorGetNextSync" | "MultiDeviceIteratorGetNextFromShard" => Some("iterator"),
        "_Recv" | "_HostRecv" => Some("received tensor"),
        _ if node.kind() == OpKind::Arg => Some("argument"),
        op if op.starts_with("QueueDequeue") || op.starts_with("InfeedDequeue") => Some("dequeue"),
        _ => None,
    }
}

/// Whether the node is a constant or a variable, or reads one.
pub fn is_weight(body: &Body, node: &Node) -> bool {
    let is_stored = |node: &Node| node.op.name == "Const" || node.is_variable();
    match &*node.op.name {
        "ReadVariableOp" => true,
        "Identity" | "Enter" | "Dequantize" => node.inputs.first().is_some_and(|input| is_stored(&body[input.node])),
        _ => is_stored(node),
    }
}

pub fn reads_only_shape(node: &Node) -> bool {
    matches!(&*node.op.name, "Shape" | "ShapeN" | "Size" | "Rank" | "ZerosLike" | "OnesLike")
}

fn is_leaf(body: &Body, node: &Node) -> bool {
    input_kind(node).is_some() || is_weight(body, node)
}

/// `dense` for `dense_12`.
pub fn without_number(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit()).strip_suffix('_').unwrap_or(name)
}

/// Tells a node's role from the node alone. Many nodes share an op or a name scope, so each is judged once.
struct Judge<'a> {
    body: &'a Body,
    savers: HashSet<&'a str>,
    by_op: ByOp<Option<Role>>,
    by_scope: HashMap<&'a str, Option<Role>>,
}

impl<'a> Judge<'a> {
    fn role(&mut self, node: &'a Node) -> Role {
        let of_op = self.by_op.get(node, op_role);
        let calls_saver = !self.savers.is_empty() && node.functions().any(|name| self.savers.contains(name));
        let is_optimizer = of_op == Some(Role::Training) && node.op.name != "SymbolicGradient";
        match &*node.op.name {
            _ if calls_saver || of_op == Some(Role::Saver) => Role::Saver,
            _ if is_optimizer => Role::Training,
            _ if let Some(role) = self.role_of_scopes(node) => role,
            "Assign" | "AssignVariableOp" if is_initializer(self.body, node) => Role::Initializer,
            "Equal" if compares_classes(self.body, node) => Role::Loss,
            _ => of_op.unwrap_or(Role::Model),
        }
    }

    fn role_of_scopes(&mut self, node: &'a Node) -> Option<Role> {
        let scopes = &node.name[..memchr::memrchr(b'/', node.name.as_bytes())?];
        // An optimizer that is built inside a loss's scope puts its own scopes there.
        let judge = || scan::split(scopes, b'/').filter_map(scope_role).min_by_key(|&role| role == Role::Loss);
        *self.by_scope.entry(scopes).or_insert_with(judge)
    }
}

fn op_role(op: &str) -> Option<Role> {
    Some(match op {
        _ if is_saver_op(op) => Role::Saver,
        _ if op.trim_start_matches("Resource").trim_start_matches("Sparse").starts_with("Apply") => Role::Training,
        "SymbolicGradient" => Role::Training,
        "Assert" => Role::Assertion,
        "IsVariableInitialized" | "VarIsInitializedOp" | "MakeIterator" | "IteratorToStringHandle" => Role::Initializer,
        _ if semantics::of_name(op).is(Trait::FillsTable) => Role::Initializer,
        _ if op.contains("Summary") => Role::Summary,
        _ if op.ends_with("CrossEntropyWithLogits") || op.starts_with("CTCLoss") => Role::Loss,
        _ => return None,
    })
}

/// Whether the node holds a predicted class against a label, and not against a constant.
fn compares_classes(body: &Body, equal: &Node) -> bool {
    let sources = || equal.inputs.iter().map(|input| &body[input.node]);
    sources().any(|source| source.op.name == "ArgMax") && !sources().any(|source| is_weight(body, source))
}

/// TensorFlow's Python names an initializer inside the scope of its variable.
fn is_initializer(body: &Body, assign: &Node) -> bool {
    let rest = assign.inputs.first().and_then(|variable| assign.name.strip_prefix(&body[variable.node].name));
    rest.is_some_and(|rest| rest.starts_with("/Assign"))
}

/// The role that TensorFlow's libraries, or custom, give a name scope.
fn scope_role(scope: &str) -> Option<Role> {
    let scope = without_number(scope);
    let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(scope));
    match scope {
        "gradients" | "gradient_tape" => Some(Role::Training),
        "save" => Some(Role::Saver),
        "Initializer" | "report_uninitialized_variables" | "report_uninitialized_resources" => Some(Role::Initializer),
        "Assert" | "AssertGuard" => Some(Role::Assertion),
        "Regularizer" => Some(Role::Loss),
        name if name.starts_with("assert_") => Some(Role::Assertion),
        name if name.ends_with("_loss")
            || name.ends_with("_error")
            || is_any(&["loss", "losses", "metrics", "accuracy"]) =>
        {
            Some(Role::Loss)
        }
        _ => None,
    }
}

fn is_saver_op(op: &str) -> bool {
    let record = semantics::of_name(op);
    record.is(Trait::ReadsCheckpoint) || record.is(Trait::WritesCheckpoint) || op == "MergeV2Checkpoints"
}

/// The functions that save or restore, themselves or through others.
fn saver_functions(graph: &Graph) -> HashSet<&str> {
    let saves = |&body: &BodyId| graph.body(body).nodes.iter().any(|node| is_saver_op(&node.op.name));
    let is_saver = CallGraph::new(graph).reaching(graph.body_ids().skip(1).filter(saves));
    graph
        .body_ids()
        .filter(|&body| is_saver[body])
        .filter_map(|body| graph.function_of(body))
        .map(Function::name)
        .collect()
}
