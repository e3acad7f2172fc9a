//! Writing a model back as the kind that it came from, or as a SavedModel.

use std::fs;
use std::path::Path;

use graphdef::{Checkpoint, Model, ReadOptions, SaveOptions, Tensor, inspect};

use crate::support::{GRAPHDEF, assert_has, copy_of, graphdef, jq, run_in, testdata};

fn open(path: impl AsRef<Path>) -> Model {
    Model::open(path, &ReadOptions::default()).unwrap()
}

fn differences(a: impl AsRef<Path>, b: impl AsRef<Path>) -> Vec<String> {
    let found = inspect::compare(&open(a), &open(b)).unwrap().differences.into_iter();
    found.map(|difference| format!("{} {}", difference.kind, difference.key.unwrap_or_default())).collect()
}

#[test]
fn a_graph_goes_back_among_its_signatures_variables_and_assets() {
    let folder = copy_of("containers");
    for (model, output) in [
        ("module_tables", "a"),
        ("hub_module.tar.gz", "b"),
        ("training_checkpoint", "training_checkpoint/model.ckpt-3.meta"),
    ] {
        let mlir = run_in(folder.path(), GRAPHDEF, &format!("import {model}"), "").text();
        run_in(folder.path(), GRAPHDEF, &format!("export --container {model} -o {output}"), mlir).text();
        assert_eq!(differences(testdata("containers").join(model), folder.path().join(output)), [""; 0], "{model}");
    }
    assert!(folder.path().join("a/assets/words.txt").exists() && folder.path().join("b/tfhub_module.pb").exists());
}

#[test]
fn a_signature_that_has_lost_its_tensor_is_an_error() {
    let folder = copy_of("freeze");
    let mlir = run_in(folder.path(), GRAPHDEF, "import dense", "").text().replace("serving_default_", "renamed_");
    let message = run_in(folder.path(), GRAPHDEF, "export --container dense -o dense", mlir).refusal();
    assert_has(&message, "signature 'serving_default' names 'serving_default_");
    assert_eq!(differences(testdata("freeze/dense"), folder.path().join("dense")), [""; 0]);
}

#[test]
fn a_variable_that_is_set_gives_a_new_checkpoint_in_place() {
    let folder = copy_of("freeze");
    let path = folder.path().join("dense");
    fs::write(path.join("notes.txt"), "mine").unwrap();
    let (mut model, value) = (open(&path), Tensor::from_slice([3, 2], &[7f32; 6]).unwrap());
    assert_has(model.set_variable("kernel", Tensor::scalar(7f32)).unwrap_err().message(), "it is float32 [3, 2]");
    model.set_variable("kernel", value.clone()).unwrap();
    assert!(model.save(folder.path().join("alone.pb"), &SaveOptions::default()).is_err());
    model.save(&path, &SaveOptions::default()).unwrap();

    assert_eq!(inspect::constant(&open(&path), "kernel", None).unwrap().tensor(), &value);
    assert_eq!(differences(testdata("freeze/dense"), &path), ["variable kernel/.ATTRIBUTES/VARIABLE_VALUE"]);
    assert!(path.join("notes.txt").exists() && !path.join("fingerprint.pb").exists());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), fs::read_dir(testdata("freeze")).unwrap().count());
}

#[test]
fn a_failure_half_way_leaves_the_old_folder() {
    let folder = copy_of("freeze");
    let mut model = open(folder.path().join("dense"));
    model.save(folder.path().join("good"), &SaveOptions::default()).unwrap();
    fs::remove_file(folder.path().join("dense/variables/variables.data-00000-of-00001")).unwrap();
    model.set_variable("kernel", Tensor::from_slice([3, 2], &[7f32; 6]).unwrap()).unwrap();
    assert!(model.save(folder.path().join("good"), &SaveOptions::default()).is_err());
    assert!(inspect::check(&open(folder.path().join("good"))).is_empty());
}

#[test]
fn a_graph_or_a_training_checkpoint_is_wrapped_for_serving() {
    let folder = tempfile::tempdir().unwrap();
    for (name, source, output) in [
        ("frozen", "inspect/model.pbtxt", "probs"),
        ("trained", "containers/training_checkpoint", "scores"),
        ("web", "containers/tfjs_graph_model", "scores"),
    ] {
        let model = open(testdata(source)).into_saved_model(&[], &[output.to_owned()]).unwrap();
        model.save(folder.path().join(name), &SaveOptions::default()).unwrap();
        let summary = run_in(folder.path(), GRAPHDEF, &format!("inspect {name} --json"), "").text();
        assert_eq!(
            jq(".tags[], (.signatures.serving_default | (.outputs | keys[]), (.inputs | length))", &summary),
            format!("serve\n{output}\n1\n")
        );
        assert_has(
            &run_in(folder.path(), GRAPHDEF, &format!("check --deep {name}"), "").text(),
            "0 errors, 0 warnings",
        );
    }
}

#[test]
fn a_graph_without_a_saver_gets_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut model = open(testdata("containers/training_checkpoint")).into_graph_def();
    model.set_checkpoint(Checkpoint::open(testdata("containers/training_checkpoint")).unwrap());
    let kernel = inspect::constant(&model, "dense/kernel", None).unwrap();
    model.into_saved_model(&[], &["scores".to_owned()]).unwrap().save(folder.path(), &SaveOptions::default()).unwrap();
    let saved = open(folder.path());
    assert_eq!(inspect::constant(&saved, "dense/kernel", None).unwrap().tensor(), kernel.tensor());
    assert!(inspect::check(&saved).is_empty());
}

#[test]
fn nothing_is_replaced_by_another_kind_of_thing() {
    let folder = copy_of("freeze");
    let run = |arguments| run_in(folder.path(), GRAPHDEF, arguments, "");
    assert_has(&run("convert dense -o dense/saved_model.pb").refusal(), "the output is a bare GraphDef");
    assert_has(&run("convert dense --format saved-model -o .").refusal(), "neither empty nor a SavedModel");
    run("convert dense --keep-container -o dense/saved_model.pb").text();
    assert!(!folder.path().join("dense/fingerprint.pb").exists());
    assert_has(&graphdef("convert freeze/dense --format text", "").stderr, "`graphdef freeze`");
}
