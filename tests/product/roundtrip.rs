//! Import, then export, gives the same graph.

use std::fs;

use graphdef::{Encoding, inspect};

use crate::support::{assert_has, export, files_in, import, lines, read, testdata};

#[test]
fn every_graph_comes_back() {
    for file in files_in("roundtrip").into_iter().chain(files_in("models")) {
        let original = fs::read(&file).unwrap();
        let (mlir, mut binary) = (import(&original), Vec::new());
        export(&mlir).write(Encoding::Binary, &mut binary).unwrap();
        let differences = inspect::diff(&read(&original), &read(&binary));
        assert!(differences.is_empty(), "{file:?}: {differences:#?}");
    }
}

#[test]
fn a_plain_node_carries_nothing_extra() {
    let mlir = import(fs::read(testdata("roundtrip/output_shapes.pbtxt")).unwrap());
    assert_has(
        &mlir,
        r#"wraps "tf.Neg"(%outputs) {device = ""} : (tensor<2xf32>) -> tensor<2xf32> loc(fused["Neg:", "n"])"#,
    );
    let convnet = import(fs::read(testdata("models/convnet-frozen.pb")).unwrap());
    let is_expected = |line: &str| line.contains("<{full_type =") || line.contains("<{encoding =");
    assert_eq!(
        convnet.lines().filter(|line| line.contains("fused<") && !is_expected(line)).collect::<Vec<_>>(),
        ["} loc(fused<{format = 1 : i64}>[])"]
    );
}

#[test]
fn odd_nans_survive_text() {
    let model = export(&import(fs::read(testdata("roundtrip/nan_payload.pbtxt")).unwrap()));
    assert_has(&lines(&model)[0], r#"tensor_content: "\001\000\300\377""#);
}

#[test]
fn a_splat_is_never_expanded() {
    let model = export(&import(fs::read(testdata("roundtrip/huge_splat.pbtxt")).unwrap()));
    assert_has(&lines(&model)[0], "dim { size: 100000 } dim { size: 100000 } } float_val: 1 }");
}

fn constant(dtype: &str, count: usize, values: &str) -> String {
    let tensor = format!("tensor {{ dtype: {dtype} tensor_shape {{ dim {{ size: {count} }} }} {values} }}");
    let attrs =
        format!(r#"attr {{ key: "dtype" value {{ type: {dtype} }} }} attr {{ key: "value" value {{ {tensor} }} }}"#);
    format!(r#"node {{ name: "c" op: "Const" {attrs} }}"#)
}

#[test]
fn a_constant_keeps_its_encoding() {
    for (dtype, values) in [
        ("DT_INT16", r#"tensor_content: "\000\000\000\000\000\000""#),
        ("DT_INT16", r#"tensor_content: "\001\000\001\000\001\000""#),
        ("DT_FLOAT", ""),
        ("DT_FLOAT", "float_val: 0"),
        ("DT_FLOAT", "float_val: 2 float_val: 2 float_val: 2"),
        ("DT_HALF", "half_val: 1 half_val: 2"),
        ("DT_BOOL", "bool_val: true bool_val: false bool_val: true"),
    ] {
        let graph = constant(dtype, 3, values);
        assert_eq!(lines(&export(&import(&graph))), lines(&read(&graph)));
    }
}

#[test]
fn an_edited_constant_lists_all_that_it_needs() {
    let mlir = import(constant("DT_INT32", 3, "int_val: 1 int_val: 2")).replace("[1, 2, 2]", "[1, 2, 3]");
    assert_has(&lines(&export(&mlir))[0], "int_val: 1 int_val: 2 int_val: 3");
}

#[test]
fn a_note_is_found_wherever_a_pass_has_fused_it() {
    let graph = constant("DT_FLOAT", 2, "float_val: 0");
    let own = r#"fused<{encoding = {value = 1 : i64}}>["Const:", "c"]"#;
    let mlir = import(&graph);
    assert_has(&mlir, own);
    for fused in [r#"fused["earlier", OWN]"#, r#"fused<{pass = "cse"}>[OWN]"#, r#"callsite(OWN at "caller")"#] {
        assert_eq!(lines(&export(&mlir.replace(own, &fused.replace("OWN", own)))), lines(&read(&graph)));
    }
}
