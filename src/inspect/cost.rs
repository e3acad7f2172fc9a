//! Counts the multiply-adds that a model takes for one example.
//!
//! Only convolutions and products of matrices count, as is usual: they are nearly all of the work.

use std::cmp::Reverse;

use serde::Serialize;

use super::reach::Reach;
use super::view::{ByOp, View};
use crate::graph::{Body, CallGraph, Graph, Node, NodeId, Output, order};
use crate::ops::{Attr, OpKind, Origin};
use crate::shapes::{self, Shapes};

/// The multiply-adds that the likeliest outputs take for one example.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MultiplyAdds {
    /// Of all nodes that could be counted.
    pub total: u64,
    /// The ten nodes with the most.
    pub largest: Vec<CountedNode>,
    /// The nodes that are missing from the total.
    pub uncounted: Vec<UncountedNode>,
}

/// A node with its multiply-adds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CountedNode {
    /// Its name.
    pub name: String,
    /// The function that it is in.
    pub function: Option<String>,
    /// Its op.
    pub op: String,
    /// For one example, in all calls of its function.
    pub multiply_adds: u64,
}

/// A node whose multiply-adds are not known.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UncountedNode {
    /// Its name.
    pub name: String,
    /// The function that it is in.
    pub function: Option<String>,
    /// Its op.
    pub op: String,
    /// Why, for people to read.
    pub reason: &'static str,
}

/// How an op's multiply-adds follow from shapes.
#[derive(Clone, Copy)]
enum Formula {
    /// For each output element, all of the filter but its last so many dimensions.
    Convolution {
        filter_outputs: usize,
    },
    /// For each element of the third input, all of the filter but its last dimension.
    TransposedConvolution,
    /// For each output element, the inner dimension of the first input. The attribute says that it is transposed.
    Product {
        transposes: &'static str,
    },
    Einsum,
    /// The op multiplies and adds, and there is no formula here.
    Unknown,
}

impl Formula {
    fn of(op: &str) -> Option<Self> {
        Some(match op {
            "Conv" | "Conv2D" | "Conv3D" | "_FusedConv2D" | "QuantizedConv2D" => {
                Self::Convolution { filter_outputs: 1 }
            }
            "DepthwiseConv2dNative" | "_FusedDepthwiseConv2dNative" | "FusedDepthwiseConv2dNative" => {
                Self::Convolution { filter_outputs: 2 }
            }
            "Conv2DBackpropInput" | "Conv3DBackpropInputV2" => Self::TransposedConvolution,
            "MatMul" | "_FusedMatMul" | "QuantizedMatMul" | "SparseMatMul" => {
                Self::Product { transposes: "transpose_a" }
            }
            "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => Self::Product { transposes: "adj_x" },
            "Einsum" | "XlaEinsum" => Self::Einsum,
            "XlaCallModule" | "XlaDot" | "XlaDotV2" | "XlaConv" | "XlaConvV2" => Self::Unknown,
            _ if ["MatMul", "Conv2", "Conv3", "LSTM", "GRUBlock", "CudnnRNN"].iter().any(|part| op.contains(part)) => {
                Self::Unknown
            }
            _ => return None,
        })
    }

    /// `None` if a shape is not known.
    fn count(self, id: NodeId, node: &Node, dims: impl Fn(Output) -> Option<Vec<u64>>) -> Option<u64> {
        let input = |place: usize| dims(*node.inputs.get(place)?);
        let output = || dims(id.output(0)).map(|dims| product(&dims));
        let without_last = |dims: Vec<u64>, count: usize| Some(product(dims.get(..dims.len().checked_sub(count)?)?));
        let (results, terms) = match self {
            Self::Convolution { filter_outputs } => (output()?, without_last(input(1)?, filter_outputs)?),
            Self::TransposedConvolution => (product(&input(2)?), without_last(input(1)?, 1)?),
            Self::Product { transposes } => {
                let is_transposed = node.attr(transposes).and_then(Attr::bool) == Some(true);
                (output()?, *input(0)?.iter().nth_back(is_transposed.into())?)
            }
            Self::Einsum if node.inputs.len() == 1 => (0, 0),
            Self::Einsum => (output()?, contracted_size(node.attr("equation")?.text()?, &input(0)?)?),
            Self::Unknown => return None,
        };
        Some(results.saturating_mul(terms))
    }
}

fn product(dims: &[u64]) -> u64 {
    dims.iter().copied().fold(1, u64::saturating_mul)
}

/// The product of the first operand's dimensions that the second has too and the result has not.
fn contracted_size(equation: &str, dims: &[u64]) -> Option<u64> {
    let (operands, result) = equation.split_once("->")?;
    let (first, second) = operands.split_once(',')?;
    let (before, after) = first.split_once("...").unwrap_or((first, ""));
    let labelled = before.chars().zip(dims).chain(after.chars().rev().zip(dims.iter().rev()));
    let contracted = labelled.filter(|&(label, _)| second.contains(label) && !result.contains(label));
    Some(contracted.map(|(_, &size)| size).fold(1, u64::saturating_mul))
}

/// Whether a graph with this op has anything to count.
pub(super) fn is_counted(op: &str) -> bool {
    Formula::of(op).is_some()
}

/// `inputs` and `outputs` are the likeliest ones, and `shapes` is what holds for any batch.
pub(super) fn count(graph: &Graph, inputs: &[Output], outputs: &[Output], shapes: &Shapes) -> MultiplyAdds {
    let nodes = |tensors: &[Output]| Vec::from_iter(tensors.iter().map(|tensor| tensor.node));
    let reach = Reach::new(graph, nodes(outputs), &nodes(inputs), &[]);
    let leading =
        |tensor: &Output| shapes.of(0, *tensor).dims.as_ref().filter(|dims| dims.len() > 1).map(|dims| dims[0]);
    let batch = inputs.iter().find_map(leading).filter(|&size| size > 0).unwrap_or(1) as u64;
    let work = Work::of(graph, &reach);
    let has_open_shapes = work.counted.iter().any(|site| site.count(shapes).is_none());
    let for_one_example = has_open_shapes
        .then(|| shapes::infer_as_called(&with_batch(graph, &reach, inputs, batch, shapes), &mut |_, _, _| None));

    let mut found = MultiplyAdds { uncounted: work.uncounted, ..MultiplyAdds::default() };
    let mut counts = Vec::new();
    for site in &work.counted {
        match site.count(shapes).or_else(|| site.count(for_one_example.as_ref()?)) {
            Some(count) => counts.push((count.saturating_mul(site.runs) / batch, site)),
            None => found.uncounted.push(uncounted(site.view, site.id, "its shapes are not known")),
        }
    }
    const LARGEST: usize = 10;
    found.total = counts.iter().map(|&(count, _)| count).fold(0, u64::saturating_add);
    counts.sort_by_key(|&(count, _)| Reverse(count));
    for (multiply_adds, Site { view, id, .. }) in counts.into_iter().take(LARGEST) {
        let (name, op) = (view.body[*id].name.clone(), view.body[*id].op.name.clone());
        found.largest.push(CountedNode { name, function: view.function_name(), op, multiply_adds });
    }
    found
}

/// The graph with placeholders in the place of the inputs, whose first dimension is `batch` where it was open.
fn with_batch(graph: &Graph, reach: &Reach, inputs: &[Output], batch: u64, shapes: &Shapes) -> Graph {
    // Another signature's call of the same function would leave its shapes open, so such nodes do nothing here.
    let idle = Node::builtin("", "NoOp", [], Vec::new());
    let nodes = graph.main.iter().map(|(id, node)| match reach.has(0, id) {
        true => node.clone(),
        false => Node { outputs: node.outputs.clone(), ..idle.clone() },
    });
    let main = Body { nodes: nodes.collect(), ..Body::default() };
    let mut graph =
        Graph { main, functions: graph.functions.clone(), versions: graph.versions.clone(), ..Graph::default() };
    for &input in inputs {
        let (node, dims) = (&mut graph.main[input.node], shapes.of(0, input).dims.clone());
        if let (Some(mut dims), &[dtype]) = (dims, &*node.outputs) {
            dims.iter_mut().take(1).filter(|size| **size < 0).for_each(|size| *size = batch as i64);
            let attrs = [Attr::of_dtype("dtype", dtype), Attr::of_shape("shape", Some(&dims))];
            *node = Node::builtin(node.name.clone(), "Placeholder", attrs, Vec::new());
        }
    }
    graph
}

/// A node to count, and how often it runs.
struct Site<'a> {
    view: View<'a>,
    id: NodeId,
    formula: Formula,
    runs: u64,
}

impl Site<'_> {
    fn count(&self, shapes: &Shapes) -> Option<u64> {
        let dims = |tensor: Output| {
            let is_output = (tensor.port as usize) < self.view.body[tensor.node].outputs.len();
            let dims = is_output.then(|| shapes.of(self.view.index, tensor))?.dims.as_ref()?;
            dims.iter().map(|&size| size.try_into().ok()).collect()
        };
        self.formula.count(self.id, &self.view.body[self.id], dims)
    }
}

#[derive(Default)]
struct Work<'a> {
    formulas: ByOp<Option<Formula>>,
    counted: Vec<Site<'a>>,
    uncounted: Vec<UncountedNode>,
}

impl<'a> Work<'a> {
    /// Goes from callers to callees, so that each function is visited once, however often it is called.
    fn of(graph: &'a Graph, reach: &Reach) -> Self {
        let (calls, views, indexes) =
            (CallGraph::new(graph), Vec::from_iter(View::all(graph)), graph.function_indexes());
        let is_recursive = calls.recursive();
        // `None` for a body that runs a number of times that depends on values.
        let mut runs: Vec<Option<u64>> = vec![Some(0); views.len()];
        runs[0] = Some(1);
        let mut work = Self::default();
        for view in calls.callees_first().into_iter().rev().filter(|&body| reach.has_body(body)).map(|body| views[body])
        {
            let (body_runs, is_in_loop) = (runs[view.index].filter(|_| !is_recursive[view.index]), in_loops(view.body));
            for (id, node) in view.body.iter().filter(|&(id, _)| reach.has(view.index, id)) {
                let node_runs =
                    body_runs.filter(|_| is_in_loop.as_ref().is_none_or(|is_in_loop| !is_in_loop[id.index()]));
                for callee in (!indexes.is_empty())
                    .then(|| node.functions())
                    .into_iter()
                    .flatten()
                    .filter_map(|name| indexes.get(name))
                {
                    let added = node_runs.filter(|_| node.callee().is_some());
                    runs[callee + 1] = runs[callee + 1].zip(added).map(|(a, b)| a.saturating_add(b));
                }
                work.add(view, id, node_runs);
            }
        }
        work
    }

    fn add(&mut self, view: View<'a>, id: NodeId, runs: Option<u64>) {
        let op = &view.body[id].op;
        let reason =
            match (self.formulas.get(&view.body[id], Formula::of).filter(|_| op.origin != Origin::Function), runs) {
                (None, _) if matches!(op.origin, Origin::Unknown | Origin::Custom) => "its op is not TensorFlow's",
                (None, _) => return,
                (Some(Formula::Unknown), _) => "there is no formula for its op",
                (Some(_), None) => "it is in a loop or a branch",
                (Some(formula), Some(runs)) => return self.counted.push(Site { view, id, formula, runs }),
            };
        self.uncounted.push(uncounted(view, id, reason));
    }
}

fn uncounted(view: View, id: NodeId, reason: &'static str) -> UncountedNode {
    UncountedNode {
        name: view.body[id].name.clone(),
        function: view.function_name(),
        op: view.body[id].op.name.clone(),
        reason,
    }
}

/// For each node, whether it is in a TF1 loop. `None` if there is no such loop.
fn in_loops(body: &Body) -> Option<Vec<bool>> {
    body.nodes.iter().find(|node| node.kind() == OpKind::Enter)?;
    let mut depths = vec![0u32; body.nodes.len()];
    for id in order::topological(body) {
        let outer = body[id].predecessors().map(|source| depths[source.index()]).max().unwrap_or(0);
        depths[id.index()] = match body[id].kind() {
            OpKind::Enter => outer + 1,
            OpKind::Exit => outer.saturating_sub(1),
            _ => outer,
        };
    }
    Some(depths.into_iter().map(|depth| depth > 0).collect())
}
