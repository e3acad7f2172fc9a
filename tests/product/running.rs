//! `graphdef run`, `diff --run`, and the error that halving reports.

use std::fs;

use graphdef::{DataType, Model, NewValue, ReadOptions, RunOptions, Tensor};

use crate::support::{GRAPHDEF, assert_has, copy_of, files_in, graphdef, jq, run_in, testdata};

fn arrays(name: &str) -> Vec<(String, Tensor)> {
    Tensor::from_named(fs::read(testdata(name)).unwrap()).unwrap()
}

/// The numbers of a float or complex tensor, with the error that they may have. `None` for other dtypes.
fn floats(tensor: &Tensor) -> Option<(Vec<f64>, f64)> {
    let bytes = tensor.to_bytes().ok()?;
    match tensor.dtype() {
        DataType::DtFloat | DataType::DtComplex64 => {
            Some((bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word).into()).collect(), 2e-5))
        }
        DataType::DtDouble => Some((tensor.to_vec().unwrap(), 1e-11)),
        _ => None,
    }
}

fn agree(got: &Tensor, wanted: &Tensor) -> bool {
    let Some(((ours, share), (theirs, _))) = floats(got).zip(floats(wanted)) else { return got == wanted };
    let is_close =
        |(a, b): (f64, f64)| a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= share * b.abs().max(1.0);
    (got.dtype(), got.shape()) == (wanted.dtype(), wanted.shape()) && ours.into_iter().zip(theirs).all(is_close)
}

/// `tools/op_values.py` has recorded them.
#[test]
fn each_family_of_ops_gives_tensorflows_values() {
    let mut wrong = Vec::new();
    for path in files_in("run").into_iter().filter(|path| path.extension().unwrap() == "pb") {
        let family = path.file_stem().unwrap().to_str().unwrap();
        let (mut options, wanted) = (RunOptions::default(), arrays(&format!("run/{family}.out.npz")));
        options.feeds = arrays(&format!("run/{family}.in.npz"))
            .into_iter()
            .map(|(name, value)| (name, NewValue::Tensor(value)))
            .collect();
        options.outputs = wanted.iter().map(|(name, _)| name.clone()).collect();
        match Model::open(&path, &ReadOptions::default()).unwrap().run(&options) {
            Ok(run) => {
                assert_eq!(run.outputs.len(), wanted.len());
                let differing = run.outputs.iter().zip(&wanted).filter(|((_, got), (_, wanted))| !agree(got, wanted));
                wrong.extend(
                    differing.map(|((name, got), (_, wanted))| format!("{family} {name}: {got:?}, not {wanted:?}")),
                );
            }
            Err(error) => wrong.push(format!("{family}: {error}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn node(name: &str, op: &str, inputs: &[&str], attrs: &str) -> String {
    let inputs: String = inputs.iter().map(|input| format!("input: '{input}' ")).collect();
    format!("node {{ name: '{name}' op: '{op}' {inputs}{attrs} }}\n")
}

fn typed(key: &str, dtype: &str) -> String {
    format!("attr {{ key: '{key}' value {{ type: DT_{dtype} }} }}")
}

/// `y = op(x, x)`, for a vector `x`.
fn binary(op: &str, dtype: &str) -> String {
    let shape = "attr { key: 'shape' value { shape { dim { size: -1 } } } }";
    node("x", "Placeholder", &[], &(typed("dtype", dtype) + shape)) + &node("y", op, &["x", "x"], &typed("T", dtype))
}

#[test]
fn outputs_are_printed_or_written_under_their_names() {
    let json = graphdef("run - --feed x=[1,2.5] --output y:0 --json", binary("Mul", "FLOAT")).text();
    assert_eq!(jq(".outputs[0] | .name, .values", &json), "y:0\n[1.0,6.25]\n");

    let folder = copy_of("freeze/dense");
    for file in ["out.npz", "out.safetensors"] {
        run_in(folder.path(), GRAPHDEF, &format!("run . -o {file}"), "").text();
    }
    let [a, b] = ["out.npz", "out.safetensors"]
        .map(|file| Tensor::from_named(fs::read(folder.path().join(file)).unwrap()).unwrap());
    assert_eq!((&*a[0].0, &a), ("scores", &b));
    assert_has(&run_in(folder.path(), GRAPHDEF, "run . -o saved_model.pb", "").refusal(), ".npz");
}

#[test]
fn an_input_that_is_not_fed_is_random_and_named() {
    let run = || graphdef("run - --input x=[5] --output y", binary("AddV2", "FLOAT"));
    assert_has(&run().stderr, "seeded random values: 'x'");
    assert_has(&run().text(), "float32[5]");
    assert_eq!(run().text(), run().text());
}

#[test]
fn a_feed_that_does_not_fit_is_refused() {
    for (feed, cause) in [
        ("x=[[1]]", "it is int32 [?]"),
        ("x=0.5", "is no int32"),
        ("z=1", "'z'"),
        ("x=1 --feed x=2", "twice"),
        ("x=[0]", "divided by zero"),
    ] {
        assert_has(&graphdef(&format!("run - --output y --feed {feed}"), binary("Div", "INT32")).refusal(), cause);
    }
    assert_has(
        &graphdef("run freeze/dense --feed run/strings.pb", "").refusal(),
        "run/strings.pb: error: this is no .npz",
    );
}

#[test]
fn all_ops_that_are_lacking_are_named_and_no_file_is_touched() {
    let path = node("path", "Placeholder", &[], &typed("dtype", "STRING"));
    let graph = path
        + &node("read", "ReadFile", &["path"], "")
        + &node("write", "WriteFile", &["path", "read"], "")
        + &node("png", "DecodePng", &["read"], "");
    assert_has(
        &graphdef("run - --output write --output png", &graph).refusal(),
        "'DecodePng' (node 'png'), 'WriteFile' (node 'write')",
    );
    assert_has(
        &graphdef("run - --feed path=run/strings.pb --output read", &graph).refusal(),
        "none of the model's assets",
    );
}

#[test]
fn steps_and_memory_have_limits() {
    for family in ["frames", "functions"] {
        let refusal =
            graphdef(&format!("run run/{family}.pb --feed x1=500 --output out/nested/1 --max-steps 100"), "").refusal();
        assert_has(&refusal, "more than 100 steps");
        assert_has(&refusal, "--max-steps 1000");
    }
    assert_has(
        &graphdef("run - --input x=[9000000000] --output y", binary("AddV2", "FLOAT")).refusal(),
        "limit of 16 GiB",
    );
}

#[test]
fn a_frozen_model_gives_the_answers_of_its_original() {
    for model in ["freeze/dense", "freeze/batch_norm", "saved_model/keras3"] {
        let frozen = graphdef(&format!("freeze {model} --simplify"), "");
        assert_has(&graphdef(&format!("diff {model} - --run"), frozen.stdout).text(), "; within the tolerance");
    }
}

#[test]
fn a_difference_is_traced_to_its_first_tensor() {
    let folder = tempfile::tempdir().unwrap();
    for (file, op) in [("a.pbtxt", "AddV2"), ("b.pbtxt", "Mul")] {
        fs::write(folder.path().join(file), binary(op, "FLOAT") + &node("z", "Neg", &["y"], &typed("T", "FLOAT")))
            .unwrap();
    }
    let diff = |flags: &str| {
        run_in(folder.path(), GRAPHDEF, &format!("diff a.pbtxt b.pbtxt --run --feed x=[1,4] {flags}"), "")
    };
    let json = diff("--json");
    assert_eq!(json.status, 1);
    assert_eq!(
        jq(".same, .outputs[0].largest_error, .first_inner.name", &String::from_utf8_lossy(&json.stdout)),
        "false\n8.0\ny\n"
    );
    assert_eq!(diff("--tolerance 1").status, 0);
}

#[test]
fn halving_reports_its_error_and_leaves_exceptions() {
    let weights = Vec::from_iter((0..20).map(|number| format!("float_val: 1.000{number}"))).join(" ");
    let value = format!(
        "attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 20 }} }} {weights} }} }} }}"
    );
    let graph = binary("Mul", "FLOAT")
        + &node("w", "Const", &[], &(typed("dtype", "FLOAT") + &value))
        + &node("z", "Mul", &["y", "w"], &typed("T", "FLOAT"));
    assert_has(
        &graphdef("edit --half-weights --feed x=[1]", &graph).stderr,
        "on the given inputs:\n  z: largest error 0.0004",
    );
    assert_has(
        &graphdef("edit --half-weights --except ^w$", &graph).stderr,
        "on random inputs:\n  z: largest error 0,",
    );
}

#[test]
fn a_comparison_sees_errors_beside_a_mask_and_in_a_pinned_input() {
    let value = |values: &str| {
        format!(
            "attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} }} float_val: {values} }} }} }}"
        )
    };
    let pinned = |values| {
        node("x", "Const", &[], &(typed("dtype", "FLOAT") + &value(values)))
            + &node("y", "AddV2", &["x", "x"], &typed("T", "FLOAT"))
    };
    let read = |text: String| Model::read(text, &ReadOptions::default()).unwrap();
    let mut options = RunOptions::default();
    options.feeds.push(("x".to_owned(), NewValue::Text("[-1e9, 1]".to_owned())));
    let is_same =
        |values| read(binary("AddV2", "FLOAT")).compare_runs(&read(pinned(values)), &options, None).unwrap().same;
    assert!(is_same("[-1e9, 1]") && !is_same("[-1e9, 2]"));
}

/// The values are TensorFlow's.
#[test]
fn rare_values_are_tensorflows_or_refused() {
    let run = |op: &str, dtype: &str, attrs: &str, feed: &str| {
        let graph = node("x", "Placeholder", &[], &typed("dtype", dtype)) + &node("y", op, &["x"], attrs);
        graphdef(&format!("run - --feed x={feed} --output y --json"), graph)
    };
    let values = |json: String| jq(".outputs[0].values[]", &json);
    assert_eq!(values(run("Digamma", "FLOAT", &typed("T", "FLOAT"), "[0,-1]").text()), "-Infinity\nNaN\n");
    let polygamma = graphdef("run - --feed x=[0] --output y --json", binary("Polygamma", "FLOAT"));
    assert_eq!(values(polygamma.text()), "NaN\n");
    let width = typed("T", "STRING") + "attr { key: 'width' value { i: 4 } }";
    assert_eq!(values(run("AsString", "STRING", &width, r#"["\u00e9"]"#).text()), "  \u{e9}\n");

    let replace = |pattern: &str, rewrite: &str, text: &str| {
        let attr = |key, value: &str| format!("attr {{ key: '{key}' value {{ s: {value:?} }} }}");
        let attrs = attr("pattern", pattern) + &attr("rewrite", rewrite);
        run("StaticRegexReplace", "STRING", &attrs, &format!(r#"["{text}"]"#))
    };
    assert_eq!(values(replace(r"(a)\s", r"$\1\\", r"ba\tb").text()), "b$a\\b\n");
    assert_has(&replace(r"\s", "_", r"a\u000bb").stderr, "U+000B");
    assert_has(&replace("(?si)k", "_", r"\u212a").stderr, "U+212A");
    assert_has(&replace("(a)", r"\2", "a").stderr, "no group of the pattern");

    let ids = "attr { key: 'value' value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 0 } } }";
    let graph = node("x", "Placeholder", &[], &typed("dtype", "FLOAT"))
        + &node("ids", "Const", &[], &(typed("dtype", "INT32") + ids))
        + &node("log", "Log", &["x"], &typed("T", "FLOAT"))
        + &node("y", "SegmentMax", &["log", "ids"], &(typed("T", "FLOAT") + &typed("Tindices", "INT32")));
    assert_eq!(values(graphdef("run - --feed x=[0] --output y --json", graph).text()), "-Infinity\n");
}
