//! Every kind of model file, custom ops, and the encodings of the output.

use std::fs;
use std::io::Write;

use graphdef::inspect;

use crate::support::{GRAPHDEF, assert_has, graphdef, read, run_in, testdata};

const SAVED_MODEL: &str = "models/custom_op_saved_model.pbtxt";

fn converted(arguments: &str, stdin: impl AsRef<[u8]>) -> Vec<u8> {
    let outcome = graphdef(&format!("convert {arguments}"), stdin);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.stdout
}

#[test]
fn the_container_and_its_encoding_are_told_by_content() {
    let text = fs::read_to_string(testdata(SAVED_MODEL)).unwrap();
    let meta_graph = &text[text.find("meta_graphs {").unwrap() + "meta_graphs {".len()..text.rfind('}').unwrap()];
    let expected = graphdef("import", &text);
    assert_eq!(expected.stderr, "", "the file defines its custom op");
    for container in [&text, meta_graph] {
        for format in ["binary", "text", "json"] {
            let bytes = converted(&format!("--keep-container --format {format}"), container);
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            gzip.write_all(&bytes).unwrap();
            assert_eq!(graphdef("import", gzip.finish().unwrap()).stdout, expected.stdout, "{format}");
            assert_eq!(graphdef("import", bytes).stdout, expected.stdout, "{format}");
        }
    }
}

#[test]
fn a_folder_stands_for_its_saved_model() {
    let folder = tempfile::tempdir().unwrap();
    assert_has(&run_in(folder.path(), GRAPHDEF, "import .", "").refusal(), "has no saved_model.pb");
    fs::copy(testdata(SAVED_MODEL), folder.path().join("saved_model.pbtxt")).unwrap();
    assert_has(&run_in(folder.path(), GRAPHDEF, "import .", "").text(), "tf.AcmeWarp");
}

#[test]
fn tags_pick_a_meta_graph() {
    let meta_graph = |tags: &str, node: &str| {
        format!(
            r#"meta_graphs {{ meta_info_def {{ tags: {tags} }} graph_def {{ node {{ name: "{node}" op: "NoOp" }} }} }}"#
        )
    };
    let model = meta_graph(r#"["train", "gpu"]"#, "trains") + &meta_graph(r#""serve""#, "serves");
    assert_has(&graphdef("import --tags gpu,train", &model).text(), "trains");
    let default = graphdef("import", &model);
    assert_has(&default.stderr, "tagged 'serve'; the file also has 'train,gpu'\n  hint: --tags");
    assert_has(&default.text(), "serves");
}

#[test]
fn custom_ops_are_listed_once_unless_defined() {
    let graph = converted(SAVED_MODEL, "");
    assert_eq!(graphdef("import", &graph).stderr.matches("'AcmeWarp'").count(), 1);
    let folder = tempfile::tempdir().unwrap();
    let op_list = r#"op { name: "AcmeWarp" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" } attr { name: "T" type: "type" } }"#;
    fs::write(folder.path().join("ops.pbtxt"), op_list).unwrap();
    let defined = run_in(folder.path(), GRAPHDEF, "import --op-defs ops.pbtxt", &graph);
    assert_eq!(defined.stderr, "");
    let returned =
        run_in(folder.path(), GRAPHDEF, "export --op-defs ops.pbtxt", defined.text().replace("T = f32, ", ""));
    assert!(inspect::diff(&read(&graph), &read(returned.stdout)).is_empty(), "T comes from the types");
}

#[test]
fn variables_and_unknown_fields_are_mentioned() {
    assert_has(
        &graphdef("import roundtrip/ref_types.pbtxt", "").stderr,
        "live in a checkpoint and are not part of the graph: 'v'",
    );
    let graph = b"\x0A\x0C\x0A\x01a\x12\x04NoOp\xF8\x01\x07";
    assert_has(&graphdef("import", graph).stderr, "unknown protobuf fields are left out: 'NodeDef field 31'");
    assert_eq!(converted("--format binary", graph), graph);
}

#[test]
fn the_extension_picks_the_encoding() {
    let (folder, mlir) = (tempfile::tempdir().unwrap(), graphdef("import models/convnet-frozen.pb", "").text());
    for (name, start) in [("a.pb", "\n"), ("a.pbtxt", "node {"), ("a.json", "{")] {
        run_in(folder.path(), GRAPHDEF, &format!("export -o {name}"), &mlir).text();
        let written = fs::read(folder.path().join(name)).unwrap();
        assert!(written.starts_with(start.as_bytes()), "{name}");
        assert!(inspect::diff(&read(written), &read(&mlir)).is_empty(), "{name}");
    }
}

#[test]
fn default_attributes_can_be_stripped() {
    let mlir = graphdef("import models/convnet-frozen.pb", "").text();
    assert_has(&graphdef("export --format text", &mlir).text(), "use_cudnn_on_gpu");
    let stripped = graphdef("export --format text --strip-default-attrs", &mlir).text();
    assert!(!stripped.contains("use_cudnn_on_gpu") && stripped.contains("strides"));
}
