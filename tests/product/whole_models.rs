//! `check`, `diff`, `nodes`, `draw` and `inspect` on models with a container.

use std::fs;
use std::path::Path;

use crate::graph_text::{attr, constant, floats, node};
use crate::support::{GRAPHDEF, assert_has, copy_of, graphdef, jq, run_in, testdata};

/// Changes the text of the SavedModel in `folder`.
fn edit(folder: &Path, change: impl FnOnce(String) -> String) {
    let text = run_in(folder, GRAPHDEF, "convert . --keep-container --format text", "").text();
    run_in(folder, GRAPHDEF, "convert --keep-container --force -o saved_model.pb", change(text)).text();
}

fn flip_first_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    bytes[0] ^= 1;
    fs::write(path, bytes).unwrap();
}

const DATA: &str = "variables/variables.data-00000-of-00001";

#[test]
fn check_covers_the_container() {
    type Damage = fn(&Path);
    let cases: [(&str, Damage); 10] = [
        ("", |_| {}),
        ("missing-checkpoint", |model| fs::remove_dir_all(model.join("variables")).unwrap()),
        ("bad-checkpoint", |model| fs::write(model.join(DATA), "short").unwrap()),
        ("bad-checkpoint", |model| flip_first_byte(&model.join(DATA))),
        ("missing-asset", |model| fs::remove_file(model.join("assets/words.txt")).unwrap()),
        ("missing-asset", |model| edit(model, |text| text.replace("\"words.txt\"", "\"../saved_model.pb\""))),
        ("checkpoint-mismatch", |model| edit(model, |text| text.replace("rows/.ATTRIBUTES", "other/.ATTRIBUTES"))),
        ("dangling-reference", |model| edit(model, |text| text.replace("saver_filename:0", "gone:0"))),
        ("unfilled-table", |model| {
            edit(model, |text| {
                text.replace("__saved_model_init_op", "__saved_model_other").replace("saved_model_main_op", "other")
            })
        }),
        ("not-a-saved-model", |model| {
            _ = fs::copy(testdata("inspect/model.pbtxt"), model.join("saved_model.pb")).unwrap()
        }),
    ];
    for (code, damage) in cases {
        let model = copy_of("containers/module_tables");
        damage(model.path());
        let outcome = run_in(model.path(), GRAPHDEF, "check . --deep --json", "");
        let errors = jq(
            "[.findings[] | select(.severity == \"error\") | .code] | unique[]",
            &String::from_utf8(outcome.stdout).unwrap(),
        );
        assert_eq!((errors.trim(), outcome.status), (code, i32::from(!code.is_empty())));
        assert!(code.is_empty() || include_str!("../../docs/check.md").contains(&format!("| `{code}` |")));
    }
}

#[test]
fn check_takes_several_files_and_goes_on_after_one_that_fails() {
    let outcome = graphdef("check absent.pb freeze/dense --json", "");
    let lines = jq("(.error | objects | .file), (.error_count | numbers)", &String::from_utf8(outcome.stdout).unwrap());
    assert_eq!((outcome.status, &*lines), (1, "absent.pb\n0\n"));
}

#[test]
fn a_saver_is_safe_unless_it_does_more_than_restore() {
    graphdef("check --safe freeze/dense containers/training_checkpoint", "").text();
    let unsafe_ops = |model: &Path| jq(".unsafe_ops[].op", &run_in(model, GRAPHDEF, "inspect . --json", "").text());
    assert_eq!(unsafe_ops(&testdata("containers/module_tables")), "InitializeTableFromTextFileV2\n");
    let model = copy_of("freeze/dense");
    edit(model.path(), |text| {
        text.replace("restore_op_name: \"StatefulPartitionedCall_2", "restore_op_name: \"StatefulPartitionedCall_1")
    });
    assert_eq!(unsafe_ops(model.path()), "SaveV2\nMergeV2Checkpoints\nRestoreV2\n");

    let print = |stream: &str| {
        constant("s", "STRING", &[], "") + &node("p", "PrintV2", "s", &attr("output_stream", &format!("s: '{stream}'")))
    };
    assert_eq!(
        [graphdef("check - --safe", print("stderr")).status, graphdef("check - --safe", print("file:///x")).status],
        [0, 1]
    );
}

#[test]
fn diff_sees_signatures_and_assets_and_not_the_numbers_of_functions() {
    let kinds = |change: fn(&Path)| {
        let model = copy_of("containers/module_tables");
        change(model.path());
        let arguments = format!("diff containers/module_tables {} --json", model.path().display());
        jq("[.differences[].kind] | unique[]", &String::from_utf8(graphdef(&arguments, "").stdout).unwrap())
    };
    assert_eq!(kinds(|model| flip_first_byte(&model.join("assets/words.txt"))), "asset\n");
    assert_eq!(
        kinds(|model| edit(model, |text| text.replace("key: \"serving_default\"", "key: \"other\""))),
        "signature-def\n"
    );
    fn renumbered(text: String) -> String {
        regex_lite::Regex::new(r"(__inference_\w*_)(\d+)").unwrap().replace_all(&text, "${1}9$2").into_owned()
    }
    assert_eq!(kinds(|model| edit(model, renumbered)), "");
    assert_eq!(kinds(|model| edit(model, |text| renumbered(text).replace("op: \"MergeV2", "op: \"Other"))), "op\n");
}

#[test]
fn nodes_and_draw_show_the_model_that_serves() {
    let ops = |flags: &str| jq(".op", &graphdef(&format!("nodes {flags} --json"), "").text());
    assert!(ops("freeze/dense").contains("MatMul") && !ops("freeze/dense").contains("SaveV2"));
    assert!(!ops("freeze/dense --main").contains("MatMul") && ops("freeze/dense --all").contains("SaveV2"));
    assert!(!ops("containers/training_checkpoint").contains("SaveV2"));
    assert_has(
        &graphdef("nodes freeze/dense --op SaveV2", "").stderr,
        "try: graphdef nodes freeze/dense --op SaveV2 --all",
    );
    assert_has(&graphdef("nodes freeze/dense --op Matmul", "").stderr, "the nearest: 'MatMul'");
    let picture = graphdef("draw freeze/dense --format dot", "").text();
    for part in ["Signature serving_default", "\\nMatMul", "[label=\"[?,2]\"]"] {
        assert_has(&picture, part);
    }
}

#[test]
fn odd_names_can_be_drawn() {
    assert_has(&graphdef("draw -", "node { } node { name: 'b' op: 'NoOp' input: '^' }").text(), "</svg>");
    let picture = graphdef("draw - --format dot", node(&"n".repeat(17_000), "NoOp", "", "")).text();
    assert!(picture.len() < 1000);
}

#[test]
fn multiply_adds_are_for_one_example_whatever_the_batch() {
    let count = |model: &str, stdin: String| {
        jq(
            ".multiply_adds | [.total, (.uncounted | length)]",
            &graphdef(&format!("inspect {model} --json"), stdin).text(),
        )
    };
    assert_eq!(count("edit/frozen_classifier.pbtxt", String::new()), "[96,0]\n");
    assert_eq!(count("freeze/dense", String::new()), "[6,0]\n");
    let dense = |shape: &str| {
        let input = node(
            "x",
            "Placeholder",
            "",
            &(attr("dtype", "type: DT_FLOAT") + &attr("shape", &format!("shape {{ {shape} }}"))),
        );
        input + &constant("w", "FLOAT", &[3, 5], "") + &floats("y MatMul x w")
    };
    assert_eq!(count("-", dense("dim { size: 8 } dim { size: 3 }")), "[15,0]\n");
    assert_eq!(count("-", dense("unknown_rank: true")), "[0,1]\n");
}

#[test]
fn a_hint_offers_a_flag_only_where_the_command_has_it() {
    let graph = floats("v VariableV2");
    assert_has(&graphdef("tensor - v", &graph).refusal(), "try: graphdef tensor - v --checkpoint PATH");
    let error = graphdef("inspect - --json", "node { nam: 'a' }");
    assert_eq!(jq(".error | [.file, .line, .column]", &String::from_utf8(error.stdout).unwrap()), "[\"-\",1,8]\n");
}
