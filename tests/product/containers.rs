//! Every kind of model file, custom ops, and the encodings of the output.

use std::fs;
use std::io::Write;

use graphdef::inspect;

use crate::support::{GRAPHDEF, assert_has, copy_of, export, graphdef, jq, read, run_in, testdata};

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
    assert_has(&default.stderr, "tagged 'serve'; the file also has 'train,gpu'\n  try: graphdef import --tags TAG");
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
    assert!(inspect::compare_graphs(&read(&graph), &read(returned.stdout)).is_empty(), "T comes from the types");
}

#[test]
fn a_custom_op_whose_definition_gives_no_type_exports_without_the_definition() {
    let model = fs::read_to_string(testdata(SAVED_MODEL)).unwrap();
    for output in [r#"name: "y" type_attr: "absent""#, r#"name: "y" type: DT_INVALID"#] {
        let untyped = model.replace(r#"name: "y" type_attr: "T""#, output);
        let mlir = graphdef("import", &untyped).text();
        assert_has(&mlir, "-> tensor<*x!tf_type.variant>");
        assert!(inspect::compare_graphs(&read(&untyped), &export(&mlir)).is_empty(), "{output}");
    }
}

#[test]
fn variables_are_mentioned() {
    assert_has(
        &graphdef("import roundtrip/ref_types.pbtxt", "").stderr,
        "live in a checkpoint and are not part of the graph: 'v'",
    );
}

#[test]
fn the_extension_picks_the_encoding() {
    let (folder, mlir) = (tempfile::tempdir().unwrap(), graphdef("import models/convnet-frozen.pb", "").text());
    for (name, start) in [("a.pb", "\n"), ("a.pbtxt", "node {"), ("a.json", "{")] {
        run_in(folder.path(), GRAPHDEF, &format!("export -o {name}"), &mlir).text();
        let written = fs::read(folder.path().join(name)).unwrap();
        assert!(written.starts_with(start.as_bytes()), "{name}");
        assert!(inspect::compare_graphs(&read(written), &read(&mlir)).is_empty(), "{name}");
    }
}

#[test]
fn default_attributes_can_be_stripped() {
    let mlir = graphdef("import models/convnet-frozen.pb", "").text();
    assert_has(&graphdef("export --format text", &mlir).text(), "use_cudnn_on_gpu");
    let stripped = graphdef("export --format text --strip-default-attrs", &mlir).text();
    assert!(!stripped.contains("use_cudnn_on_gpu") && stripped.contains("strides"));
}

#[test]
fn a_tfjs_model_and_an_event_file_give_their_graphs() {
    let event_file = "event_log/events.out.tfevents.1700000000.example";
    let cases = [
        ("tfjs_graph_model", "tfjs_graph_model"),
        ("tfjs_graph_model/model.json", "tfjs_graph_model"),
        ("event_log", "event_log_graph"),
        (event_file, "event_log_graph"),
    ];
    for (model, graph) in cases {
        assert_eq!(graphdef(&format!("diff containers/{model} containers/{graph}.pbtxt"), "").text(), "");
    }
    assert_has(&graphdef("import containers/tfjs_graph_model --signature serving_default", "").text(), "%arg0");
    let layers = r#"{"format": "layers-model", "modelTopology": {"model_config": {}}}"#;
    assert_has(&graphdef("import", layers).refusal(), "TensorFlow.js layers model");
}

#[test]
fn a_tfjs_model_needs_all_its_shards_and_finds_none_outside() {
    let folder = copy_of("containers/tfjs_graph_model");
    let refusal = || run_in(folder.path(), GRAPHDEF, "inspect .", "").refusal();
    fs::write(folder.path().join("group1-shard2of2.bin"), "short").unwrap();
    assert_has(&refusal(), "weight 'head/kernel': the shards are cut short");
    let manifest = fs::read_to_string(folder.path().join("model.json")).unwrap();
    fs::write(folder.path().join("model.json"), manifest.replace("group1-shard2", "../group1-shard2")).unwrap();
    assert_has(&refusal(), "leads outside the model's folder");
    let another_group = r#""weightsManifest": [{"paths": ["./group1-shard1of2.bin"], "weights": []}, "#;
    fs::write(folder.path().join("model.json"), manifest.replace("\"weightsManifest\": [", another_group)).unwrap();
    assert_has(&refusal(), "the manifest lists the shard 'group1-shard1of2.bin' twice");
    fs::write(folder.path().join("model.json"), manifest.replacen('}', ",}", 1)).unwrap();
    assert!(refusal().starts_with("./model.json:") && !refusal().contains("'format'"));
}

#[test]
fn old_fused_convolutions_get_the_types_of_their_arguments() {
    let outcome = graphdef("import containers/fused_conv_without_targs.pbtxt", "");
    assert_has(&outcome.stderr, "added the attribute 'TArgs'");
    assert_has(&graphdef("export --format text", outcome.text()).text(), "TArgs");

    let fed_by_custom_op = r#"node { name: "in" op: "Custom" }
        node { name: "conv" op: "_FusedConv2D" input: ["in", "in:1", "in:2"]
               attr { key: "T" value { type: DT_FLOAT } } attr { key: "num_args" value { i: 1 } } }"#;
    let custom = graphdef("import", fed_by_custom_op).text();
    assert!(!custom.contains("variant"), "{custom}");
    assert_has(&graphdef("export --format text", custom).text(), "TArgs");
}

#[test]
fn a_hub_module_opens_at_its_untagged_graph() {
    let tags = |arguments: &str| jq(".tags", &graphdef(&format!("inspect containers/{arguments} --json"), "").text());
    for model in ["hub_module", "hub_module/tfhub_module.pb", "hub_module.tar.gz", "hub_module --tags="] {
        assert_eq!(tags(model), "[]\n");
    }
    assert_eq!(tags("hub_module --tags train"), "[\"train\"]\n");
}

#[test]
fn a_zip_archive_brings_its_checkpoint_and_no_entry_leads_outside() {
    let archive = |root: &str| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for name in ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"] {
            zip.start_file(format!("{root}/{name}"), zip::write::SimpleFileOptions::DEFAULT).unwrap();
            zip.write_all(&fs::read(testdata("freeze/dense").join(name)).unwrap()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    };
    assert_eq!(
        graphdef("tensor - kernel", archive("model/1")).text(),
        graphdef("tensor freeze/dense kernel", "").text()
    );
    assert_has(&graphdef("inspect -", archive("../model")).refusal(), "leads outside the archive");
}

#[test]
fn saved_debug_info_gives_locations() {
    assert_has(&graphdef("import containers/saved_model_debug_info", "").text(), "\"model.py\":12:1");
}

#[test]
fn a_few_bytes_do_not_make_a_graph_another_kind_of_file() {
    let named = |name: &str| format!("node {{ name: '{name}' op: 'NoOp' }}");
    let binary = |name: &str| converted("--format binary", named(name));
    let texts =
        [format!("#loc of the model\n{}", named("a")), "#batch = 8\nnode [{ name: 'a' op: 'NoOp' }]".to_owned()];
    for graph in
        [binary("TFL3"), binary(&format!("{}ustar", "x".repeat(251)))].into_iter().chain(texts.map(String::into_bytes))
    {
        assert_has(&graphdef("import", graph).text(), "tf.NoOp");
    }
    for broken_json in ["// a graph\n{\"node\": []}", "// a model\n{\"format\": 1}", "\"node\": []"] {
        assert!(graphdef("import", broken_json).refusal().starts_with("<stdin>:1:"));
    }
}

#[test]
fn wire_forms_that_no_writer_makes_are_refused_or_read_as_protobuf_does() {
    let node = |rest: &[u8]| [&[0x0A, 9 + rest.len() as u8][..], b"\x0A\x01a\x12\x04NoOp", rest].concat();
    let cases: [(&[u8], &str); 3] = [
        (b"\x2A\x08\x0A\x02_k\x12\x00\x12\x00", "two values"),
        (b"\x2A\x08\x0A\x02_k\x08\x01\x12\x00", "a key of the wrong type"),
        (b"\xA2\x80\x80\x80\x80\x00\x00", "tag is too long"),
    ];
    for (rest, cause) in cases {
        assert_has(&graphdef("import", node(rest)).refusal(), cause);
    }
    let (key, value) = (b"\x0A\x06_class", |name| [&b"\x12\x0A\x0A\x08\x12\x06loc:@"[..], &[name]].concat());
    let value_first = [&b"\x2A\x14"[..], key, &value(b'x'), b"\x2A\x14", &value(b'y'), key].concat();
    assert_eq!(jq(".attrs._class[]", &graphdef("nodes - --json", node(&value_first)).text()), "loc:@y\n");
}
