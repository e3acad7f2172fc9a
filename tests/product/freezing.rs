//! `graphdef freeze`, and `import --freeze`.

use std::fs;

use crate::support::{assert_has, graphdef, jq, values_of};

/// The frozen graph as text, and what the command says about it.
fn frozen(arguments: &str) -> (String, String) {
    let outcome = graphdef(&format!("freeze {arguments} --format text"), "");
    let said = outcome.stderr.clone();
    (outcome.text(), said)
}

fn ops(graph: &str) -> String {
    jq("[.op_counts, .function_op_counts | keys[]] | unique | join(\" \")", &graphdef("inspect - --json", graph).text())
}

#[test]
fn a_saved_model_needs_no_flag_and_is_named_by_its_keys() {
    let (graph, said) = frozen("freeze/dense");
    assert_has(&said, "input   features  float32[?,3]\noutput  scores  float32[?,2]\nfrozen  2 variables, 32 bytes");
    assert_eq!(ops(&graph), "AddV2 Const Identity MatMul Placeholder Softmax\n");
    assert_eq!(values_of(&graph, "features=[[1,2,3]]", "scores"), "0.92414 0.07586");
}

#[test]
fn a_checkpoint_is_found_beside_its_graph_or_is_given() {
    let (graph, _) = frozen("containers/training_checkpoint/model.ckpt-3.meta --input features --output scores");
    assert_eq!(values_of(&graph, "features=[[1,2,3]]", "scores"), "0.98705 0.01295");

    let bare = graphdef("convert containers/training_checkpoint/model.ckpt-3.meta --format text", "").text();
    assert_has(&graphdef("freeze --output scores", &bare).refusal(), "--checkpoint");
    assert_eq!(
        graphdef("freeze --output scores --checkpoint containers/training_checkpoint --format text", &bare).text(),
        graph
    );
}

#[test]
fn without_a_signature_the_guess_is_named() {
    assert_has(&frozen("containers/training_checkpoint/model.ckpt-3.meta").1, "took 'scores' as its outputs");
}

#[test]
fn tables_keep_their_initializers_and_name_their_assets() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("frozen.pb");
    let report =
        graphdef(&format!("freeze containers/module_tables --asset-folder files --json -o {}", file.display()), "")
            .text();
    assert_eq!(jq(".initializer, .assets[], .frozen_variables", &report), "init_all_tables\nfiles/words.txt\n1\n");
    let graph = graphdef("convert --format text", fs::read(file).unwrap()).text();
    assert_has(&graph, "string_val: \"files/words.txt\"");
    assert_has(
        &ops(&graph),
        "HashTableV2 Identity InitializeTableFromTextFileV2 LookupTableFindV2 LookupTableImportV2",
    );
}

#[test]
fn a_default_turns_the_training_branch_away_unless_it_is_fed() {
    let (graph, _) = frozen("freeze/batch_norm");
    assert!(!ops(&graph).contains("Assign") && graph.matches("op: \"FusedBatchNormV3\"").count() == 1);
    assert!(!ops(&frozen("freeze/batch_norm --simplify").0).contains("BatchNorm"));

    let refusal = graphdef("freeze freeze/batch_norm --input is_training", "").refusal();
    assert_has(&refusal, "(AssignSubVariableOp) writes it while the model serves");
    assert_has(&refusal, "--keep-variable");
}

#[test]
fn a_kept_variable_gets_its_value_from_the_initializer() {
    let (graph, said) = frozen("freeze/dense --keep-variable bias");
    assert_has(&said, "kept    bias\nrun     init_all_tables");
    assert_has(&ops(&graph), "AssignVariableOp");
    assert_has(&graphdef("freeze freeze/dense --keep-variable bais", "").refusal(), "the nearest: 'bias'");
}

#[test]
fn import_freezes_on_the_way_and_else_says_how() {
    let outcome = graphdef("import freeze/dense --freeze --simplify --functional", "");
    assert_eq!(outcome.stderr, "");
    let mlir = outcome.text();
    assert_has(&mlir, "inputs = \"features\", outputs = \"scores\"");
    assert!(!mlir.contains("resource"));
    assert_has(&graphdef("import freeze/dense", "").stderr, "`graphdef freeze`");
    assert_eq!(graphdef("import freeze/dense --keep-variable bias", "").status, 2);
}

#[test]
fn keys_that_are_no_names_or_collide_are_made_valid() {
    let model = graphdef("convert freeze/dense --keep-container --format text", "").text();
    let said = |input: &str, output: &str| {
        let model = model
            .replace("key: \"features\"", &format!("key: {input:?}"))
            .replace("key: \"scores\"", &format!("key: {output:?}"));
        graphdef("freeze --checkpoint freeze/dense --format text", model).stderr
    };
    assert_has(
        &said("in put:0", "_out"),
        "in_put_0  float32[?,3]  (key in put:0)\noutput  t_out  float32[?,2]  (key _out)",
    );
    assert_has(&said("kernel", "kernel"), "input   kernel  float32[?,3]\noutput  kernel_1  float32[?,2]  (key kernel)");
}
