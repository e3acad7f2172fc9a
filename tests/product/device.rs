//! The `tf_device` dialect: its rules, what its passes refuse, the pass that TensorFlow's wheel lacks, and export.
//! `testdata/opt` has the other passes beside TensorFlow's output.

use std::fs;

use crate::support::{OPT, Outcome, assert_has, export, graphdef, lines, outline, run_in, testdata, try_export};

/// `!t` is a scalar.
fn opt(arguments: &str, mlir: &str) -> Outcome {
    run_in(&testdata(""), OPT, arguments, format!("!t = tensor<f32>\n{mlir}"))
}

fn in_function(body: &str) -> String {
    format!("func.func @main(%x: !t, %i: tensor<i32>) {{\n{body}\nreturn\n}}")
}

fn in_island(body: &str) -> String {
    in_function(&format!("tf_executor.graph {{\n%done = tf_executor.island {{\n{body}\n}}\n}}"))
}

#[test]
fn malformed_ops_are_refused() {
    for (body, cause) in [
        ("tf_device.replicate {n = 1 : i32} {}", "expects 'n' to be at least 2, got 1"),
        ("tf_device.replicate {n = 2} {}", "32-bit signless integer attribute"),
        ("tf_device.replicate([%x] as %y: !t) {n = 2 : i32} {}", "replicated input 0 to be 'n' (2), got 1"),
        ("tf_device.replicate(%i as %y: !t) {n = 2 : i32} {}", "expects different type than prior uses"),
        (r#"tf_device.replicate {n = 2 : i32, devices = {A = ["a"]}} {}"#, "number of devices (1)"),
        ("tf_device.replicate {n = 2000000000 : i32} { tf_device.return %x : !t }", "too many results"),
        (r#""tf_device.replicate"(%x) ({ tf_device.return }) {n = 2 : i32} : (!t) -> ()"#, "operand count (1)"),
        (r#""tf_device.launch"() ({ tf_device.return }) : () -> ()"#, "requires attribute 'device'"),
        (r#""tf_device.cluster"() ({ "tf.NoOp"() : () -> () }) : () -> ()"#, "end with 'tf_device.return'"),
        (r#""tf_device.cluster_func"() {func = @mian} : () -> ()"#, "undefined function: mian"),
        (r#""tf_device.parallel_execute"() ({ tf_device.return %x : !t }) : () -> ()"#, "number of output types (0)"),
        (r#""tf_device.lunch"() : () -> ()"#, "is not in the tf_device dialect"),
    ] {
        assert_has(&opt("", &in_function(body)).refusal(), cause);
    }
}

#[test]
fn passes_refuse_what_they_cannot_rewrite() {
    let launch =
        |inner: &str, ty: &str| format!(r#""tf_device.launch"() ({{ {inner} }}) {{device = "/CPU:0"}} : () -> {ty}"#);
    let placed = launch(r#""tf.NoOp"() {device = "/GPU:0"} : () -> () tf_device.return"#, "()");
    let ordinal = r#""tf._TPUDeviceOrdinalPlaceholder"() {logical_core = 0} : () -> tensor<i64>"#;
    for (pass, body, cause) in [
        ("-tf-launch-to-device-attribute", placed, "got '/GPU:0' but expected '/CPU:0'"),
        ("-tf-launch-to-device-attribute", launch("tf_device.return", "!t"), "has 1 results, but its block returns 0"),
        ("-tf-replicate-to-island", "tf_device.replicate {n = 2000000000 : i32} {}".to_owned(), "too much to copy"),
        (
            "-tf-replicate-to-island",
            format!("tf_device.replicate {{n = 2 : i32}} {{ {ordinal} }}"),
            "devices attribute",
        ),
        ("-tf-parallel-execute-to-islands", String::new(), "must perfectly wrap a single op"),
    ] {
        assert_has(&opt(pass, &in_island(&body)).refusal(), cause);
    }
}

#[test]
fn a_cycle_through_the_host_stops_coarsening() {
    let on_tpu = r#"{_replication_info = "a", _xla_compile_device_type = "TPU"}"#;
    let graph = format!(
        r#"tf_executor.graph {{
          %a, %c0 = tf_executor.island wraps "tf.Abs"(%x) {on_tpu} : (!t) -> !t
          %b, %c1 = tf_executor.island wraps "tf.Neg"(%a) : (!t) -> !t
          %c, %c2 = tf_executor.island wraps "tf.Exp"(%b) {on_tpu} : (!t) -> !t
        }}"#
    );
    assert_has(&opt("-tf-executor-tpu-v1-island-coarsening", &in_function(&graph)).refusal(), "contains a cycle");
}

const TILED: &str = "{devices=[2,1]0,1}";
const ON_CORE_0: &str = r"\08\01\1A\01\01\22\01\00";

/// Identifies the shardings of a function from two matrices to one, which ends in `%result`.
fn identify(call_attrs: &str, argument_attrs: &str, body: &str) -> Outcome {
    let mlir = format!(
        r#"!m = tensor<4x4xf32>
        func.func @main(%x: !m) {{
          %y = "tf_device.cluster_func"(%x, %x) {{func = @tpu, num_cores_per_replica = 2 {call_attrs}}} : (!m, !m) -> !m
          return
        }}
        func.func @tpu(%a: !m {{{argument_attrs}}}, %b: !m) -> !m {{
          {body}
          return %result : !m
        }}
        func.func @shard(%x: !m) -> !m {{
          %y = "tf.XlaSharding"(%x) {{_XlaSharding = "{TILED}"}} : (!m) -> !m
          return %y : !m
        }}"#
    );
    opt("-tf-tpu-sharding-identification", &mlir)
}

#[track_caller]
fn assert_shardings(outcome: Outcome, [a, b]: [&str; 2], result: &str) -> String {
    let text = outcome.text();
    assert_has(&text, &format!(r#"input_sharding_configuration = ["{a}", "{b}"]"#));
    assert_has(&text, &format!(r#"output_sharding_configuration = ["{result}"]"#));
    assert_has(&text, &format!(r#"%arg1: tensor<4x4xf32> {{mhlo.sharding = "{b}"}})"#));
    text
}

#[test]
fn shardings_are_found_through_calls_and_elementwise_ops() {
    let spmd = ", use_spmd_for_xla_partitioning = true";
    let through = r#"%n = "tf.Neg"(%a) : (!m) -> !m  %s = func.call @shard(%n) : (!m) -> !m"#;
    let sum = format!(r#"{through} %result = "tf.AddV2"(%s, %b) : (!m, !m) -> !m"#);
    assert_shardings(identify(spmd, "", &sum), [TILED, ""], TILED);
    let product = format!(r#"{through} %result = "tf.MatMul"(%s, %b) : (!m, !m) -> !m"#);
    assert_shardings(identify("", "", &product), [TILED, ON_CORE_0], ON_CORE_0);
    assert_shardings(identify("", "tf.aliasing_output = 0", &product), [TILED, ON_CORE_0], TILED);
}

#[test]
fn the_nearest_sharding_decides_an_input() {
    let body = r#"%c = "tf.Abs"(%a) : (!m) -> !m  %near = "tf.XlaSharding"(%c) {_XlaSharding = "near"} : (!m) -> !m
        %d = "tf.Neg"(%a) : (!m) -> !m  %result = func.call @shard(%d) : (!m) -> !m"#;
    assert_shardings(identify("", "", body), ["near", ON_CORE_0], TILED);
}

#[test]
fn a_tensor_on_one_core_ends_spmd() {
    let on_core =
        |core| format!(r#"%result = "tf.Erf"(%b) {{device = "/device:TPU_REPLICATED_CORE:{core}"}} : (!m) -> !m"#);
    let on_core_1 = r"\08\01\1A\01\01\22\01\01";
    assert_shardings(identify("", "", &on_core(1)), [ON_CORE_0, on_core_1], on_core_1);
    let outcome = identify(", use_spmd_for_xla_partitioning = true", "", &on_core(1));
    assert_has(&assert_shardings(outcome, [ON_CORE_0; 2], ON_CORE_0), "use_spmd_for_xla_partitioning = false");
    assert_has(&identify("", "", &on_core(2)).refusal(), "is placed on core 2");
}

#[test]
fn the_two_spellings_of_a_sharding_must_agree() {
    let iota = "{devices=[2,2]<=[2,2]T(1,0)}";
    let both = |listed| {
        format!(
            r#"%result = "tf.XlaSharding"(%a) {{_XlaSharding = "{listed}", _XlaShardingV2 = "{iota}"}} : (!m) -> !m"#
        )
    };
    assert_shardings(identify("", "", &both("{devices=[2,2]0,2,1,3}")), [iota, ON_CORE_0], iota);
    assert_has(&identify("", "", &both("{devices=[2,2]0,1,2,3}")).refusal(), "is not equivalent to _XlaSharding");
}

/// The nodes of the exported program, and the device of each that has one.
fn exported(name: &str) -> (Vec<String>, Vec<String>) {
    let model = export(&fs::read_to_string(testdata("device").join(name)).unwrap());
    let value = |line: &str, field| Some(line.split_once(field)?.1.split('"').nth(1)?.to_owned());
    let placed = |line: &String| Some(format!("{} on {}", value(line, " name: ")?, value(line, " device: ")?));
    assert!(!lines(&model).concat().contains("_parallel_execution_ids"));
    (outline(&model), lines(&model).iter().filter_map(placed).collect())
}

#[test]
fn replicas_are_exported_to_their_devices_and_do_not_wait_for_each_other() {
    let (nodes, devices) = exported("replicated.mlir");
    for placed in ["StatefulPartitionedCall on /device:CPU:0", "sum on /device:CPU:0", "sum_1 on /device:CPU:1"] {
        assert!(devices.contains(&placed.to_owned()), "{devices:?}");
    }
    let collectives = Vec::from_iter(nodes.iter().filter(|node| node.contains("CollectiveReduceV2")));
    assert_eq!(
        collectives,
        [
            "sum = CollectiveReduceV2(own, Const_1, Const_2, Const_2)",
            "sum_1 = CollectiveReduceV2(own_1, Const_1, Const_2, Const_2)"
        ]
    );
}

#[test]
fn parallel_regions_keep_the_order_inside_them_and_of_what_follows() {
    let (nodes, devices) = exported("parallel.mlir");
    assert!(devices.contains(&"add_right on /device:CPU:1".to_owned()), "{devices:?}");
    for node in [
        "set_right = AssignVariableOp(right, product)",
        "add_right = AssignAddVariableOp(right, product, ^set_right)",
        "read_left = ReadVariableOp(left, ^add_left)",
    ] {
        assert!(nodes.contains(&node.to_owned()), "{nodes:#?}");
    }
}

#[test]
fn export_says_what_a_cluster_loses_and_refuses_a_send() {
    let in_main = |op: &str| format!("func.func @main(%x: tensor<f32>) {{\n{op}\nreturn }}");
    let cluster = export(&in_main(r#""tf_device.cluster"() ({ tf_device.return }) {topology = ""} : () -> ()"#));
    assert_has(&cluster.warnings()[0].to_string(), "are not compiled, and lose 'topology'");
    let error = try_export(&in_main(r#"tf_device.send %x "key" "host" : tensor<f32>"#)).unwrap_err();
    assert_has(error.message(), "'tf_device.send' op has no form in a graph");
}

#[test]
fn graphdef_opt_keeps_the_control_edges_that_tensorflow_drops() {
    let mlir = r#"func.func @main() { tf_executor.graph {
        %before = tf_executor.island wraps "tf.NoOp"() : () -> () loc("before")
        %during = tf_executor.island(%before) wraps "tf_device.launch"() ({
          "tf.NoOp"() : () -> () loc("first")
          "tf.NoOp"() : () -> () loc("second")
          tf_device.return
        }) {device = "/CPU:0"} : () -> ()
        %after = tf_executor.island(%during) wraps "tf.NoOp"() : () -> () loc("after")
      } return }"#;
    let lowered = graphdef("opt -p tf-launch-to-device-attribute{legacy-graph-export=false}", mlir).text();
    let expected = ["before = NoOp()", "first = NoOp(^before)", "second = NoOp(^first)", "after = NoOp(^second)"];
    assert_eq!(outline(&export(&lowered)), expected);
}
