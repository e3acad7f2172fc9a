//! Lifts small graphs, and runs them before and after.

mod nests;

use super::{NESTING, has_control_flow, lift_control_flow};
use crate::graph::testing::evaluate::{Outcome, run};
use crate::graph::testing::notation::{assert_valid, parse};
use crate::graph::{Body, Function, Graph, Node, split_port};
use crate::ops::{Attr, OpKind};
use crate::proto::{DataType, ListValue, Value};

/// Each pair of values that `p` and `q` can have, and each branch of a `_SwitchN` of three.
const INPUTS: [i32; 4] = [-3, 0, 1, 5];

/// Counts `i` from 0 up to `x`. `step` is the value of `i` in the loop's body.
const COUNT: &str = "i0 = Enter zero @f; n = Invariant x @f; i = Merge i0 i2; less = Less i n; w/go = LoopCond less
    is = Switch i w/go; count = Exit is; step = Identity is:1; inc = Const 1 ^step; i1 = Add step inc
    i2 = NextIteration i1";

/// `y` is `x + x` if `p`, and else `x * x`.
const CHOICE: &str = "s = Switch x p; a = Add s:1 s:1; b = Mul s s; y = Merge b a";

fn lifted(original: &Graph) -> Graph {
    let mut graph = original.clone();
    lift_control_flow(&mut graph).unwrap();
    assert_valid(&graph);
    assert!(!graph.bodies().any(|(_, body)| has_control_flow(body)));
    graph
}

/// Lifts the graph, which must then give `expected` for `INPUTS` and print what it did before.
#[track_caller]
fn check(nodes: &str, tensor: &str, expected: [i32; 4]) -> Graph {
    let original = parse(nodes);
    let graph = lifted(&original);
    for (x, expected) in INPUTS.into_iter().zip(expected) {
        let outcome = run(&graph, tensor, x);
        assert_eq!((outcome.value, &outcome), (Some(expected), &run(&original, tensor, x)), "x = {x}");
    }
    graph
}

fn refusal(nodes: &str) -> String {
    lift_control_flow(&mut parse(nodes)).unwrap_err().to_string()
}

/// The ops of the conditionals and loops in `body`.
fn calls(body: &Body) -> Vec<&str> {
    let is_call = |node: &&Node| matches!(node.kind(), OpKind::If | OpKind::Case | OpKind::While);
    body.nodes.iter().filter(is_call).map(|node| &*node.op.name).collect()
}

fn node<'a>(body: &'a Body, name: &str) -> &'a Node {
    &body[body.by_name()[name]]
}

fn controls<'a>(body: &'a Body, name: &str) -> Vec<&'a str> {
    node(body, name).controls.iter().map(|&id| &*body[id].name).collect()
}

/// The graph cut at `result`, with `targets` as its control results.
fn cut(nodes: &str, result: &str, targets: &[&str]) -> Graph {
    let mut graph = parse(nodes);
    let (ids, (name, port)) = (graph.main.by_name(), split_port(result));
    let (arguments, results) = (vec![ids["x"]], vec![ids[name].output(port)]);
    let control_results = targets.iter().map(|&name| (name.to_owned(), ids[name])).collect();
    graph.main = Body { nodes: graph.main.nodes, arguments, results, control_results };
    graph
}

/// A graph with nothing but that body as a function.
fn in_function(mut body: Body, name: &str) -> Graph {
    body.nodes[0] = Node::argument("x", DataType::DtInt32);
    Graph { functions: vec![Function::new(name.to_owned(), body, ["out".to_owned()])], ..Graph::default() }
}

#[test]
fn the_merges_of_one_scope_share_an_if_without_pivots() {
    let graph = check(
        "c/s = Switch p p; c/t = Identity c/s:1; c/f = Identity c/s; c/id = Identity p; c/x = Switch x c/id
         c/a = Const 7 ^c/t; c/b = Const 9 ^c/f; c/m = Merge c/b c/a; c/n = Merge c/x:1 c/b; y = Mul c/m c/n",
        "y",
        [-21, 81, 81, 81],
    );
    assert_eq!(calls(&graph.main), ["StatelessIf"]);
    assert_eq!((&*node(&graph.main, "c/m").op.name, controls(&graph.main, "c/If").len()), ("Identity", 0));
    let functions: Vec<_> =
        graph.functions.iter().map(|function| (function.name(), function.body.nodes.len())).collect();
    assert_eq!(functions, [("c_else", 2), ("c_then", 2)]);
}

#[test]
fn a_branch_may_read_a_value_from_the_same_branch_of_an_earlier_conditional() {
    let nodes = "s = Switch x p; a = Print s:1; c/m = Merge s a; mid = Add c/m one
                 t = Switch mid p; b = Mul t:1 a; c/n = Merge t b";
    assert_eq!(calls(&check(nodes, "c/n", [6, 1, 2, 6]).main), ["If", "StatelessIf"]);
}

#[test]
fn predicates_need_not_nest() {
    let nodes = "s = Switch x p; t = Switch two q; u = Add t:1 t:1; a = Add s u; b = Mul s t
                 inner = Merge a b; y = Merge inner s:1";
    check(nodes, "y", [-3, 4, 5, 10]);
}

#[test]
fn a_branch_that_contradicts_its_outer_branch_is_dropped() {
    let nodes = "s = Switch x p; sp = Switch p p; t = Switch s:1 sp:1; never = Print t; a = Add t:1 t:1
                 inner = Merge never a; y = Merge s inner";
    let graph = check(nodes, "y", [-6, 0, 1, 5]);
    assert_eq!((calls(&graph.main), graph.functions.len()), (vec!["StatelessIf"], 2));
}

#[test]
fn value_index_is_the_position_of_the_input() {
    let nodes = "s = _SwitchN 3 x x; merge = Merge s:2 s:0 s:1; y = Identity merge:1";
    assert_eq!(calls(&check(nodes, "merge:1", [0, 1, 2, 0]).main), ["StatelessCase"]);
}

#[test]
fn control_edges_cross_into_and_out_of_branches() {
    let nodes = "first = Print one; second = Print two; id = Identity p ^first; s = Switch x id; a = Print s:1 ^second
                 y = Merge s s:1 ^a; done = ControlTrigger ^a; z = Identity x ^done";
    let graph = check(nodes, "z", [-3, 0, 1, 5]);
    assert_eq!((controls(&graph.main, "done"), controls(&graph.main, "y/If")), (vec!["y/If"], vec!["second"]));
    let then = &graph.functions[1];
    assert!(then.signature.is_stateful && then.signature.control_output == ["a"]);
}

#[test]
fn an_effect_that_no_merge_needs_runs_only_on_demand_in_the_main_graph() {
    let nodes = format!("{CHOICE}; loose = Print a; litter = Add b b");
    let graph = check(&nodes, "y", [-6, 0, 1, 25]);
    assert_eq!(run(&graph, "loose", -3).printed, [-6]);
    assert_eq!(run(&graph, "litter", 3).value, Some(18));
    let graph = lifted(&in_function(cut(&nodes, "y", &["loose"]).main, "f"));
    let body = &graph.functions[0].body;
    assert_eq!((calls(body), &*body[body.control_results[0].1].name), (vec!["StatelessIf", "If"], "loose"));
    assert!(graph.bodies().all(|(_, body)| !body.by_name().contains_key("litter")));
}

#[test]
fn a_result_in_a_branch_fails_when_the_branch_is_not_taken() {
    for (result, expected) in [("y", 6), ("s", 3)] {
        let graph = lifted(&cut("s = Switch x p; m = Merge s; y = Add m m", result, &[]));
        assert_eq!(graph.main.tensor_name(graph.main.results[0]), result);
        assert_eq!([3, -3].map(|x| run(&graph, result, x).value), [Some(expected), None]);
    }
}

#[test]
fn an_uncut_graph_keeps_the_ends_of_a_conditional_without_a_merge() {
    let graph = lifted(&parse(
        "s = Switch x p; ps = Switch p p; t = Identity ps; fed = Placeholder ^t; y = Add s fed; idle = Switch x q",
    ));
    assert_eq!((run(&graph, "y", 4).value, &*node(&graph.main, "fed").op.name), (Some(8), "Placeholder"));
    assert_eq!(calls(&graph.main), ["StatelessIf"]);
}

#[test]
fn a_branch_assigns_to_a_variable_through_its_shared_name() {
    let graph = lifted(&parse("v = VariableV2; r = RefSwitch v p; s = Switch x p; a = Assign r:1 s:1; y = Merge s a"));
    let shared_names =
        graph.bodies().flat_map(|(_, body)| &body.nodes).filter_map(|node| node.attrs.get("shared_name")?.text());
    assert_eq!((shared_names.collect::<Vec<_>>(), calls(&graph.main)), (vec!["v", "v"], vec!["If"]));
}

#[test]
fn recorded_shapes_follow_the_outputs_and_colocations_their_nodes() {
    let mut graph = parse(&format!("{COUNT}; {CHOICE}"));
    let class = ListValue { s: vec!["loc:@x".into(), "loc:@s".into(), "loc:@b".into()], ..ListValue::default() };
    for node in graph.main.nodes.iter_mut().filter(|node| node.kind() == OpKind::Merge) {
        let shapes = Attr::of_shapes("_output_shapes", [Some(&[-1, 2][..]), Some(&[])]);
        node.attrs = node.attrs.with([shapes, Attr::of_list("_class", class.clone())]);
    }
    let graph = lifted(&graph);
    let y = node(&graph.main, "y");
    assert_eq!((y.recorded_shapes(), y.colocations().collect()), (Some(vec![Some(vec![-1, 2])]), vec!["x"]));
    let shapes = &node(&graph.main, "w/While").attr("output_shapes").unwrap().list().unwrap().shape;
    assert_eq!(shapes.iter().map(|shape| shape.dims()).collect::<Vec<_>>(), [Some(vec![-1, 2]), None]);
}

#[test]
fn a_loop_keeps_its_effects_and_waits_for_what_its_enters_did() {
    let nodes = "first = Print two; v0 = Enter one @f ^first; v = Merge v0 v2; vs = Switch v w/go; y = Exit vs
                 v1 = Add vs:1 n; shown = Print v1; sync = ControlTrigger ^shown; v2 = NextIteration v1 ^sync
                 unused = Invariant two @f; loose = Print step";
    let graph = lifted(&parse(&format!("{COUNT}; {nodes}")));
    let outcome = run(&graph, "y", 3);
    assert_eq!((outcome.value, outcome.printed), (Some(10), vec![2, 4, 7, 10]));
    assert_eq!((calls(&graph.main), node(&graph.main, "w/While").inputs.len()), (vec!["While"], 3));
}

#[test]
fn a_function_runs_the_effects_in_its_loops() {
    let graph = lifted(&in_function(cut(&format!("{COUNT}; loose = Print step"), "count", &["loose"]).main, "w_body"));
    let names: Vec<_> =
        graph.functions.iter().map(|function| (function.name(), function.signature.is_stateful)).collect();
    assert_eq!(names[1..], [("w_cond", false), ("w_body_1", true)]);
    assert_eq!(controls(&graph.functions[0].body, "loose"), ["w/While"]);
}

#[test]
fn values_of_the_condition_reach_the_body_and_the_exits() {
    let nodes = "twice = Add i i; ts = Switch twice w/go; last = Sub ts n; y = Exit last
                 v0 = Enter zero @f; v = Merge v2 v0; vs = Switch v w/go; v1 = Add vs:1 twice; v2 = NextIteration v1; sum = Exit vs";
    check(&format!("{COUNT}; {nodes}"), "y", [3, 0, 1, 5]);
    check(&format!("{COUNT}; {nodes}"), "sum", [0, 0, 0, 20]);
}

#[test]
fn an_effect_that_the_condition_shares_with_the_body_runs_once_an_iteration() {
    let nodes = COUNT.replace("less = Less i n", "seen = Print i; less = Less seen n").replace("Add step", "Add seen");
    let graph = lifted(&parse(&nodes));
    for (x, printed) in [(0, vec![0]), (2, vec![0, 1, 2])] {
        assert_eq!(run(&graph, "count", x), Outcome { value: Some(x), printed });
    }
}

#[test]
fn a_loop_reads_a_variable_once_its_other_inputs_are_there() {
    let graph = lifted(&parse(&format!("v = VariableV2; {}", COUNT.replace("Invariant x", "RefEnter v"))));
    let read = node(&graph.main, "w/While").inputs[1].node;
    assert_eq!((&*graph.main[read].name, controls(&graph.main, "w/While/ready")), ("w/While/read", vec!["zero", "v"]));
}

#[test]
fn a_frame_that_does_not_repeat_is_dissolved() {
    assert!(check("e = Enter x @f; a = Add e e; y = Exit a", "y", [-6, 0, 2, 10]).functions.is_empty());
}

#[test]
fn copies_of_a_function_stay_valid() {
    let mut graph = in_function(cut(CHOICE, "y", &[]).main, "f");
    graph.functions.push(graph.functions[0].clone());
    assert_eq!(lifted(&graph).functions.len(), 3);
}

#[test]
fn refusals_name_the_place_and_the_cause() {
    let conditionals = [
        (
            "s = Switch x p; t = Switch x q; y = Merge s:1 t",
            "Merge 'y' does not join the branches of one predicate: \
             's:1' follows output 1 of Switch 's', and 't' follows output 0 of Switch 't'",
        ),
        ("s = Switch x p; y = Merge s one", "'s' follows output 0 of Switch 's', and 'one' follows no Switch"),
        ("s = _SwitchN 3 x x; y = Merge s s:2", "Merge 'y' has no input from output 1 of _SwitchN 's'"),
        ("y = Exit x", "Exit 'y' is in no frame"),
        ("e = Enter x @f; m = Merge e n; n = NextIteration m", "frame 'f': it has NextIteration 'n', but no LoopCond"),
    ];
    let loops = [
        (
            "v = VariableV2; r = RefEnter v @f; a = Assign r step; j = Merge i0 k; k = NextIteration a",
            "frame 'f': node 'a' (Assign) needs 'v' as a reference",
        ),
        ("a = Add step one", "node 'a' has inputs from different frames: 'step' in frame 'f' and 'one' in no frame"),
        ("again = LoopCond less", "frame 'f': it has two LoopCond nodes, 'w/go' and 'again'"),
        ("y = Exit step", "frame 'f': Exit 'y' does not follow output 0 of a Switch on the LoopCond"),
        ("t = ControlTrigger ^step; y = Exit is ^t", "frame 'f': an Exit needs node 'step'"),
        ("a = Add is i0; y = Exit a", "frame 'f': Enter 'i0' is not constant"),
        ("a = NoOp ^i2", "frame 'f': NextIteration 'i2' leads to 'a'"),
        (
            "e = Invariant count @f; a = Add is e; y = Exit a",
            "frame 'f': one of its Enters depends on one of its Exits",
        ),
    ];
    let loops = loops.map(|(nodes, expected)| (format!("{COUNT}; {nodes}"), expected));
    for (nodes, expected) in conditionals.map(|(nodes, expected)| (nodes.to_owned(), expected)).into_iter().chain(loops)
    {
        let message = refusal(&nodes);
        assert!(message.contains(expected), "{message}");
    }
    let error = lift_control_flow(&mut in_function(cut(COUNT, "i1", &[]).main, "g")).unwrap_err();
    assert!(error.message().starts_with("function 'g': frame 'f': result 'i1' is inside the loop"), "{error}");
}

#[test]
fn a_generic_function_is_refused() {
    let mut graph = in_function(cut(CHOICE, "y", &[]).main, "f");
    let merge = graph.functions[0].body.nodes.last_mut().unwrap();
    merge.attrs = merge.attrs.with([Attr::of("N", Value::Placeholder("N".into()))]);
    let error = lift_control_flow(&mut graph).unwrap_err();
    assert_eq!(error.message(), "function 'f': node 'y' leaves attribute 'N' to the function's caller");
}

#[test]
fn nesting_has_a_limit_and_length_has_none() {
    let nested = |depth: usize| {
        let opening = (0..depth).map(|n| format!("p{n} = Less x zero; s{} = Switch s{n}:1 p{n};", n + 1));
        let closing = (0..depth).rev().map(|n| format!("m{n} = Merge s{0} m{0};", n + 1));
        let innermost = format!("m{depth} = Identity s{depth}:1;");
        format!("s0 = Switch x p0;{}{innermost}{}", opening.collect::<String>(), closing.collect::<String>())
    };
    assert_eq!(lifted(&parse(&nested(NESTING))).functions.len(), 2 * NESTING);
    assert_eq!(refusal(&nested(NESTING + 1)), "Switch 's257': conditionals nest more than 256 deep");
    let frames: String = (0..=NESTING).map(|n| format!("e{} = Enter e{n} @f{n};", n + 1)).collect();
    assert_eq!(refusal(&format!("e0 = Identity x; {frames}")), "frame 'f256': loops nest more than 256 deep");
    let chain: String =
        (0..3000).map(|n| format!("s{n} = Switch c/m{n} p; c/m{} = Merge s{n} s{n}:1;", n + 1)).collect();
    assert_eq!(calls(&lifted(&parse(&format!("c/m0 = Identity x; {chain}"))).main).len(), 3000);
}

#[test]
fn a_small_graph_cannot_ask_for_a_huge_one() {
    let inputs: String = (0..2000).map(|n| format!("c{n} = Const {n}; a{n} = Add s c{n};")).collect();
    let message = refusal(&format!("s = _SwitchN 1000 x x; {inputs}"));
    assert!(message.contains("the lifted graph is too large"), "{message}");
}
