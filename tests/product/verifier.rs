//! Wrong MLIR gets an error with its place.

use crate::support::{graphdef, in_graph, try_export};

const SOURCE: &str = r#"%x:2 = tf_executor.island wraps "tf.Placeholder"() : () -> tensor<f32>"#;

#[track_caller]
fn assert_refused(mlir: &str, start: &str) {
    let message = try_export(mlir).unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn the_executors_rules() {
    for (op, start) in [
        (r#""tf.NoOp"() : () -> ()"#, "4:1: 'tf.NoOp' op unallowed inside a tf_executor.graph region"),
        ("tf_executor.graph { }", "4:1: 'tf_executor.graph' op unallowed directly inside another tf_executor.graph"),
        ("tf_executor.fetch", "4:1: 'tf_executor.fetch' op must be the last operation in the parent block"),
        (
            r#"tf_executor.island wraps "tf_executor.yield"() : () -> ()"#,
            "4:26: 'tf_executor.yield' op must be the last operation in the parent block",
        ),
        (
            r#"tf_executor.island wraps "tf.A"() : () -> !tf_executor.control"#,
            "4:26: 'tf_executor.yield' op unexpected control type for operand #0",
        ),
        ("tf_executor.yield", "4:1: 'tf_executor.yield' op expects parent op 'tf_executor.island'"),
        (
            r#""tf_executor.island"() ({ "tf.NoOp"() : () -> () }) : () -> !tf_executor.control"#,
            "4:27: 'tf.NoOp' op invalid tf_executor.island terminator, yield expected",
        ),
        (
            r#""tf_executor.island"() ({ tf_executor.yield %x#0 : tensor<f32> }) : () -> (tensor<i1>, !tf_executor.control)"#,
            "4:27: 'tf_executor.yield' op operand #0 type mismatch island results",
        ),
        (
            r#""tf_executor.Merge"(%x#0, %x#1, %x#0) : (tensor<f32>, !tf_executor.control, tensor<f32>) -> (tensor<f32>, tensor<i32>, !tf_executor.control)"#,
            "4:1: 'tf_executor.Merge' op found non-control operand #2 after control operand",
        ),
        (
            "tf_executor.Exit %x#0 : tensor<i32>",
            "4:1: 'tf_executor.Exit' op expects same operand and output element type",
        ),
        (
            "tf_executor.NextIteration.Source : tensor<f32>",
            "4:1: 'tf_executor.NextIteration.Source' op expects a single user for produced token",
        ),
        (
            "%s:3 = tf_executor.NextIteration.Source : tensor<*xf32>\ntf_executor.NextIteration.Sink[%s#1] %x#0 : tensor<f32>",
            "5:1: 'tf_executor.NextIteration.Sink' op input type 'tensor<f32>' mismatch",
        ),
        (
            r#"tf_executor.island wraps "tf.LegacyCall"() {f = @gone} : () -> ()"#,
            "4:26: 'tf.LegacyCall' op 'f' attribute refers to an undefined function: 'gone'",
        ),
        (
            "%a = tf_executor.ControlTrigger %b\n%b = tf_executor.ControlTrigger %x#1",
            "4:33: operand #0 does not dominate this use",
        ),
        ("tf_executor.ControlTrigger %none", "4:28: use of undeclared SSA value name '%none'"),
        ("%x = tf_executor.ControlTrigger %x#1", "4:1: redefinition of SSA value '%x'"),
        ("tf_executor.LoopCond %x#0 : tensor<i1>", "4:22: use of value '%x' expects different type than prior uses"),
        (
            r#"tf_executor.island wraps "tf.AddV2"(%x) : (tensor<f32>) -> tensor<f32>"#,
            "4:26: node 'AddV2': 'AddV2' expects 2 inputs, got 1",
        ),
        (
            r#"tf_executor.island wraps "tf.Less"(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>"#,
            "4:26: result 0 of 'Less' must be bool, not float32",
        ),
    ] {
        assert_refused(&in_graph(&format!("{SOURCE}\n{op}")), start);
    }
}

#[test]
fn a_function_has_one_graph_and_returns_its_types() {
    assert_refused(
        "func.func @main() {\ntf_executor.graph { }\ntf_executor.graph { }\nreturn }",
        "3:1: function does not only contain a single tf_executor.graph",
    );
    assert_refused(
        "func.func @main() -> tensor<f32> {\nreturn }",
        "2:1: 'func.return' op has 0 operands, but function returns 1",
    );
    assert_refused(
        "func.func @main() { return }\nfunc.func @main() { return }",
        "2:1: redefinition of symbol named 'main'",
    );
}

#[test]
fn literals_must_fit_their_types() {
    for (value, start) in [
        ("dense<[1, 2]> : tensor<3xi8>", "inferred shape of elements literal ([2]) does not match type ([3])"),
        ("dense<[[1], 2]> : tensor<2x1xi8>", "tensor literal is invalid"),
        ("dense<256> : tensor<i8>", "integer constant out of range"),
        ("dense<1.5> : tensor<i8>", "floating point value not valid"),
        (r#"dense<"0x010203"> : tensor<2xi16>"#, "elements hex data size is invalid"),
        ("sparse<[[2]], [1]> : tensor<2xi8>", "a sparse index is not contained"),
        ("dense_resource<__elided__> : tensor<2xi8>", "attribute '_a': the file has no resource '__elided__'"),
    ] {
        let error =
            try_export(&in_graph(&format!(r#"tf_executor.island wraps "tf.NoOp"() {{_a = {value}}} : () -> ()"#)))
                .unwrap_err();
        assert!(error.message().starts_with(start), "{error}");
    }
}

#[test]
fn the_report_shows_the_line_with_a_caret() {
    let expected =
        "<stdin>:2:10: error: use of undeclared SSA value name '%x'\n  return %x : tensor<f32>\n         ^\n";
    assert_eq!(graphdef("export", "func.func @main() {\n  return %x : tensor<f32>\n}").refusal(), expected);
}
