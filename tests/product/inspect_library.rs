//! The `graphdef::inspect` API, on small graphs written here.

use graphdef::inspect::{self, DrawOptions, Endpoint, NodeFilter, Severity};
use graphdef::{Encoding, Model, ReadOptions};
use serde_json::{Value, json};

use crate::graph_text::{attr, constant, floats, function, library, node};
use crate::support::read;

fn names(endpoints: &[Endpoint]) -> Vec<&str> {
    endpoints.iter().map(|endpoint| &*endpoint.name).collect()
}

mod summary {
    use super::*;

    #[test]
    fn a_dequeue_is_an_input_and_initializers_are_no_outputs() {
        let summary = inspect::summarize(&read(include_str!("../../testdata/inspect/training.pbtxt")));
        assert_eq!((names(&summary.inputs), names(&summary.outputs)), (vec!["batch"], vec!["probs"]));
        assert_eq!(summary.inputs[0].tensor_type.to_string(), "float32[1,2]");
        assert_eq!(summary.cut_arguments, ["--input", "batch", "--output", "probs"]);
        assert_eq!((summary.variables["float32"].elements, summary.constants["float32"].bytes), (4, 16));
    }

    #[test]
    fn training_saving_and_watching_are_set_aside() {
        let summary = inspect::summarize(&read(floats(
            "labels Placeholder; x Placeholder; w VariableV2; w/read Identity w; h MatMul x w/read; a Relu h;
             d Sub a labels; s Square d; m Mean s; log ScalarSummary m; gradients/g Mul d x; scaled Neg gradients/g;
             step ApplyGradientDescent w scaled; save/name Placeholder; save/SaveV2 SaveV2 save/name w",
        )));
        assert_eq!((names(&summary.inputs), names(&summary.outputs)), (vec!["x", "labels"], vec!["a"]));
        assert_eq!(summary.inputs[1].reason, "placeholder; only training needs it");
        assert_eq!(summary.cut_arguments, ["--input", "x", "--output", "a"]);
    }

    #[test]
    fn an_input_that_enters_through_a_loop_reaches_its_exit() {
        let frame = attr("T", "type: DT_FLOAT") + &attr("frame_name", r#"s: "f""#);
        let text = floats(
            "x Placeholder; sw Switch m go; go LoopCond c; sum Add sw:1 ex; n NextIteration sum; e Exit sw; out Neg e",
        ) + &constant("c", "FLOAT", &[], "")
            + &node("ec", "Enter", "c", &frame)
            + &node("ex", "Enter", "x", &(frame.clone() + &attr("is_constant", "b: true")))
            + &node("m", "Merge", "ec n", &(attr("T", "type: DT_FLOAT") + &attr("N", "i: 2")));
        let summary = inspect::summarize(&read(&text));
        assert_eq!((names(&summary.outputs), &*summary.outputs[0].reason), (vec!["out"], "nothing reads it"));
        assert_eq!((&*summary.loops[0].frame, summary.loops[0].variable_count, summary.conditions.len()), ("f", 1, 0));
    }

    #[test]
    fn signatures_come_first_and_the_default_before_the_others() {
        let summary = inspect::summarize(&read(include_str!("../../testdata/inspect/served/saved_model.pbtxt")));
        assert_eq!(Vec::from_iter(summary.signatures.keys()), ["clip", "serving_default"]);
        assert_eq!((names(&summary.inputs), names(&summary.outputs)), (vec!["x"], vec!["y", "z"]));
        assert_eq!(summary.cut_arguments, ["--signature", "serving_default"]);
        assert_eq!(json!(summary.outputs[0])["shape"], json!([null]));
    }

    #[test]
    fn only_the_nodes_of_the_file_are_counted() {
        let text = floats("x Placeholder; y Mystery x gone") + &library(&function("f", &floats("n Neg x"), "n:y:0"));
        let summary = inspect::summarize(&read(&text));
        assert_eq!((summary.node_count, summary.functions[0].node_count), (2, 1));
        assert_eq!(
            json!([summary.op_counts, summary.function_op_counts]),
            json!([{"Mystery": 1, "Placeholder": 1}, {"Neg": 1}])
        );
        assert_eq!((names(&summary.outputs), &summary.unknown_ops[..]), (vec!["y"], &["Mystery".to_owned()][..]));
    }

    #[test]
    fn nodes_have_their_consumers_and_decoded_attributes() {
        let rest = attr("_XlaSharding", r#"s: "\010\001\032\001\001\"\001\003""#)
            + &attr("_raw", r#"s: "\377""#)
            + &attr("_floats", "list { f: [0.1, nan] }")
            + &attr("_shape", "shape { dim { size: -1 } dim { size: 2 } }");
        let model = read(&(node("a", "Mystery", "", &rest) + &floats("b Add a a; c Neg b ^a")));
        let mut filter = NodeFilter::default();
        filter.name = Some("^[ac]$".into());
        let found: Vec<_> = inspect::nodes(&model, &filter).unwrap().collect();
        assert_eq!(
            json!([found[0].consumers, found[1].inputs, found[1].control_inputs]),
            json!([["b", "c"], ["b"], ["a"]])
        );
        assert_eq!(
            json!(found[0].attrs),
            json!({"_XlaSharding": "{maximal device=3}", "_raw": {"hex": "ff"}, "_floats": [0.1, "NaN"], "_shape": [null, 2]})
        );
    }
}

mod tensor {
    use super::*;

    fn values(dtype: &str, dims: &[u64], values: &str) -> inspect::Constant {
        inspect::constant(&read(constant("c", dtype, dims, values)), "c", None).unwrap()
    }

    /// The header's text and the data.
    fn npy(constant: &inspect::Constant) -> (String, Vec<u8>) {
        let mut file = Vec::new();
        constant.write(None, &mut file).unwrap();
        let data = file.split_off(10 + usize::from(u16::from_le_bytes([file[8], file[9]])));
        assert!(file.starts_with(b"\x93NUMPY\x01\x00") && file.ends_with(b"\n") && file.len().is_multiple_of(64));
        (String::from_utf8_lossy(&file[10..]).trim_end().to_owned(), data)
    }

    #[test]
    fn every_kind_of_element_reads_exactly() {
        let all = |dtype, listed| Value::from_iter(values(dtype, &[2], listed).values());
        assert_eq!(all("UINT64", "uint64_val: 18446744073709551615"), json!([u64::MAX, u64::MAX]));
        assert_eq!(all("INT4", r#"tensor_content: "\016\376""#), json!([-2, -2]));
        assert_eq!(all("HALF", "half_val: [15360, 64512]"), json!([1.0, "-Infinity"]));
        assert_eq!(all("COMPLEX64", "scomplex_val: [1, 2, 3, 4]"), json!([[1.0, 2.0], [3.0, 4.0]]));
        assert_eq!(all("STRING", r#"string_val: ["é", "\377"]"#), json!(["é", {"hex": "ff"}]));
    }

    #[test]
    fn statistics_leave_out_what_is_not_finite_and_do_not_overflow() {
        let figures = values("FLOAT", &[5], "float_val: [0, 4, nan, inf, -inf]").statistics();
        assert_eq!(
            json!(figures),
            json!({"min": 0.0, "max": 4.0, "mean": 2.0, "std": 2.0, "zeros": 1, "nans": 1, "infinities": 2})
        );
        assert_eq!(values("DOUBLE", &[2], "double_val: [1.5e308, -1.5e308]").statistics().unwrap().std, Some(1.5e308));
        assert_eq!(values("FLOAT", &[0], "").statistics().unwrap().mean, None);
    }

    #[test]
    fn a_huge_splat_has_statistics_and_is_not_written_out() {
        let zeros = values("FLOAT", &[1 << 60], "");
        assert_eq!(zeros.statistics().unwrap().zeros, 1 << 60);
        assert!(zeros.write(None, &mut Vec::new()).unwrap_err().message().contains("the limit is"));
    }

    #[test]
    fn numpy_gets_a_type_that_it_has() {
        let header = |descr, shape| format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})}}");
        assert_eq!(npy(&values("INT16", &[1, 2], "int_val: -2")), (header("<i2", "1,2,"), vec![254, 255, 254, 255]));
        assert_eq!(npy(&values("BFLOAT16", &[], "half_val: 16256")), (header("<f4", ""), 1f32.to_le_bytes().into()));
        assert_eq!(npy(&values("STRING", &[2], r#"string_val: ["a", "bc"]"#)), (header("|S2", "2,"), b"a\0bc".into()));
        assert!(values("STRING", &[2], r#"string_val: ["a\0", "b"]"#).write(None, &mut Vec::new()).is_err());
    }

    #[test]
    fn what_is_no_constant_is_named() {
        let model = read(floats("w VariableV2; w/read Identity w; a Identity b; b Identity a"));
        let error = |name| inspect::constant(&model, name, None).unwrap_err().to_string();
        assert_eq!(error("w/read"), "node 'w': it is a variable, and no checkpoint with its value is beside the graph");
        assert!(error("a").ends_with("it is no constant: its op is 'Identity'"));
        assert_eq!(error("v"), "'v' names no node");
    }
}

mod check {
    use super::*;

    /// Each finding's code, with `!` for an error.
    fn codes(text: &str) -> Vec<String> {
        let findings = inspect::check(&read(&(floats("x Placeholder") + text)));
        let documented = include_str!("../../docs/check.md");
        assert!(findings.iter().all(|finding| documented.contains(&format!("| `{}` |", finding.code))));
        findings
            .iter()
            .map(|found| format!("{}{}", found.code, if found.severity == Severity::Error { "!" } else { "" }))
            .collect()
    }

    #[test]
    fn each_problem_has_its_code() {
        let neg = |rest: &str| node("n", "Neg", "x", &(attr("T", "type: DT_FLOAT") + rest));
        let sharded = |bytes| {
            node(
                "s",
                "Placeholder",
                "",
                &(attr("dtype", "type: DT_FLOAT")
                    + &attr("shape", "shape { dim { size: 4 } }")
                    + &attr("_XlaSharding", bytes)),
            )
        };
        let cases = [
            ("dangling-input!", floats("n Neg gone")),
            ("bad-port!", floats("n Neg x:1")),
            ("cycle!", floats("a Neg b; b Neg a")),
            ("bad-name!", floats("-n Neg x")),
            ("duplicate-name!", floats("x Placeholder")),
            ("control-before-data!", floats("n Neg ^x x")),
            ("input-count!", floats("n Neg x x")),
            ("missing-attribute!", node("n", "Neg", "x", "")),
            ("type-mismatch!", node("n", "Neg", "x", &attr("T", "type: DT_INT32"))),
            ("not-a-reference!", floats("n AssignSub x x")),
            ("unknown-op!", floats("n Mystery x")),
            ("unknown-attribute", neg(&attr("future", "i: 1"))),
            ("bad-attribute!", node("n", "LeakyRelu", "x", &attr("alpha", "i: 1"))),
            (
                "bad-attribute!",
                constant("s", "STRING", &[], "") + &node("n", "Neg", "s", &attr("T", "type: DT_STRING")),
            ),
            ("bad-attribute!", node("n", "ConcatOffset", "i i", &attr("N", "i: 1")) + &constant("i", "INT32", &[], "")),
            ("removed-op!", floats("n BatchCholesky x") + "versions { producer: 13 }"),
            ("bad-device!", neg(r#"device: "GPU:0""#)),
            ("dangling-colocation!", neg(&attr("_class", r#"list { s: ["loc:@x", "loc:@gone"] }"#))),
            ("output-shapes!", neg(&attr("_output_shapes", "list {}"))),
            ("missing-function!", neg(&attr("_f", r#"func { name: "gone" }"#))),
            ("bad-tensor!", constant("c", "FLOAT", &[2], r#"tensor_content: "abc""#)),
            ("odd-tensor", constant("c", "UINT8", &[], "int_val: 300")),
            ("too-new!", "versions { min_consumer: 99999 }".to_owned()),
            ("bad-name!", floats("n> Neg x")),
            ("bad-name!", floats("_n Neg x")),
            ("bad-device!", neg(r#"device: "/gpu:0/cpu:0""#)),
            ("bad-version!", "versions { producer: -1 }".to_owned()),
            ("bad-attribute!", neg(&attr("_class", "s: 'loc:@x'"))),
            ("bad-attribute!", node("n", "Neg", "x", &attr("T", "placeholder: 'T'"))),
            ("bad-attribute!", node("n", "Placeholder", "", &attr("dtype", "type: DT_FLOAT_REF"))),
            ("output-shapes!", neg(&attr("_output_shapes", "list { shape { dim { size: -5 } } }"))),
            ("bad-tensor!", constant("c", "BOOL", &[], r#"tensor_content: "\2""#)),
            ("bad-tensor!", constant("c", "FLOAT", &[], "").replace("dtype: DT_FLOAT", "dtype: DT_INT32")),
            ("odd-tensor", constant("c", "FLOAT", &[0], r#"tensor_content: "abcd""#)),
            ("huge-tensor", constant("c", "FLOAT", &[140_000_000], "float_val: [1, 2]")),
            (
                "cycle!",
                node("m", "Merge", "n", &(attr("T", "type: DT_FLOAT") + &attr("N", "i: 1")))
                    + &floats("n NextIteration m"),
            ),
            (
                "mixed-frames",
                node("e", "Enter", "x", &(attr("T", "type: DT_FLOAT") + &attr("frame_name", "s: 'f'")))
                    + &floats("n Add e x"),
            ),
            ("duplicate-function!", library(&function("Relu", "", "x"))),
            (
                "missing-function!",
                library(&(function("f", "", "x") + "gradient { function_name: 'f' gradient_func: 'g' }")),
            ),
            (
                "bad-function!",
                floats("n f x") + &library(&function("f", "", "x").replace(r#""x" type: DT_FLOAT"#, r#""x""#)),
            ),
            ("stray-arg-attr", library(&function("f", "arg_attr { key: 3 }", "x"))),
            (
                "bad-call!",
                node(
                    "n",
                    "PartitionedCall",
                    "",
                    &(attr("Tin", "list {}")
                        + &attr("Tout", "list { type: DT_FLOAT }")
                        + &attr("f", "func { name: 'f' }")),
                ) + &library(&function("f", "", "x")),
            ),
            ("bad-sharding", sharded(r#"s: "\010""#)),
            ("bad-sharding", sharded(r#"s: "{replicated""#)),
            ("sharding-rank", sharded(r#"s: "\010\003\032\002\002\001\"\002\000\001""#)),
        ];
        for (code, text) in cases {
            // A malformed node may have no shape either.
            assert_eq!(Vec::from_iter(codes(&text).iter().filter(|code| *code != "shape-conflict")), [code], "{text}");
        }
        assert!(codes(&(floats("n BatchCholesky x") + "versions { producer: 12 }")).is_empty());
        assert!(codes(&sharded(r#"s: "{replicated}""#)).is_empty());
        let stale = attr("T", "type: DT_FLOAT") + &attr("_output_shapes", "list { shape { dim { size: 3 } } }");
        assert_eq!(codes(&(constant("c", "FLOAT", &[], "") + &node("n", "Neg", "c", &stale))), ["shape-conflict!"]);
        assert!(codes(&sharded(r#"s: "\010\003\032\002\002\001\"\002\000\001\060\001""#)).is_empty());
    }

    #[test]
    fn a_broken_function_is_an_error_only_if_it_is_called() {
        let broken = library(&function("f", &floats("n Neg gone"), "n:y:0"));
        assert_eq!(codes(&broken), ["dangling-input"]);
        assert_eq!(codes(&(broken + &node("call", "f", "x", ""))), ["dangling-input!"]);
    }

    #[test]
    fn shapes_that_cannot_agree_are_reported_by_check_and_by_the_summary() {
        let text = constant("a", "FLOAT", &[2], "") + &constant("b", "FLOAT", &[3], "") + &floats("sum AddV2 a b");
        assert_eq!(codes(&text), ["shape-conflict"]);
        assert_eq!(inspect::summarize(&read(&text)).shape_conflicts[0].node.as_deref(), Some("sum"));
    }
}

mod diff {
    use super::*;

    fn kinds(a: &str, b: &str) -> Vec<&'static str> {
        inspect::compare_graphs(&read(a), &read(b)).iter().map(|difference| difference.kind.name()).collect()
    }

    #[test]
    fn order_and_encoding_mean_nothing() {
        let (f, g) = (function("f", &floats("n Neg x"), "n:y:0"), function("g", "", "x"));
        let a = constant("c", "INT16", &[3], "int_val: [1, 2]")
            + &floats("x Placeholder; y Add x gone ^c ^x")
            + &library(&format!("{f} {g}"));
        let b = floats("y Add x:0 gone:0 ^x ^c ^x; x Placeholder")
            + &constant("c", "INT16", &[3], r#"tensor_content: "\1\0\2\0\2\0""#)
            + &library(&format!("{g} {f}"))
            + "versions {}";
        assert_eq!(kinds(&a, &b), [""; 0]);
        for encoding in [Encoding::Binary, Encoding::Json] {
            let mut file = Vec::new();
            read(&a).write(encoding, &mut file).unwrap();
            assert!(
                inspect::compare_graphs(&Model::read(file, &ReadOptions::default()).unwrap(), &read(&b)).is_empty()
            );
        }
    }

    #[test]
    fn each_change_has_its_kind() {
        let base = floats("x Placeholder; y Placeholder; m MatMul x y")
            + &library(&function("f", &floats("n Neg x"), "n:y:0"));
        let with_entry = |entry: &str| base.replace("library {", &format!("library {{ {entry}"));
        let with = |rest: &str| base.replace(r#"input: "y""#, &format!(r#"input: "y" {rest}"#));
        let cases = [
            ("node", base.clone() + &floats("z Neg x")),
            ("op", base.replace("MatMul", "Add")),
            ("input", base.replace(r#"input: "y""#, r#"input: "x""#)),
            ("control-input", with(r#"input: "^x""#)),
            ("device", with(r#"device: "/cpu:0""#)),
            ("attribute", with(&attr("transpose_a", "b: true"))),
            ("default-attribute", with(&attr("transpose_a", "b: false"))),
            ("metadata", with(r#"experimental_debug_info { original_node_names: "old" }"#)),
            ("function", with_entry(&function("g", "", "x"))),
            ("signature", base.replace(r#"name: "f""#, r#"name: "f" is_stateful: true"#)),
            ("result", base.replace("n:y:0", "x")),
            ("gradient", with_entry(r#"gradient { function_name: "f" gradient_func: "f" }"#)),
            ("versions", base.clone() + "versions { producer: 1 }"),
        ];
        for (kind, changed) in cases {
            assert_eq!((kinds(&base, &changed), kinds(&changed, &base)), (vec![kind], vec![kind]));
        }
    }

    #[test]
    fn tensors_differ_by_their_bits() {
        let between = |dims: &[u64], a, b| {
            let [a, b] = [a, b].map(|values| read(constant("c", "FLOAT", dims, &format!("float_val: {values}"))));
            let found = inspect::compare_graphs(&a, &b).pop()?;
            Some(json!([found.differing_elements, found.largest_difference, found.b]))
        };
        assert_eq!(between(&[2, 2], "[1, 2, 3, 4]", "[1, 2.5, 1, 4]"), Some(json!([2, 2.0, "1.0 at [1, 0]"])));
        assert_eq!(between(&[1 << 40], "0", "-0.0"), Some(json!([1u64 << 40, 0.0, "-0.0 at [0]"])));
        assert_eq!(between(&[2], "[1, 2]", "[1, nan]"), Some(json!([1, null, "\"NaN\" at [1]"])));
        assert_eq!(between(&[2], "nan", "[nan, nan]"), None);
        let variant = constant("c", "VARIANT", &[], r#"variant_val { type_name: "a" }"#);
        assert_eq!(kinds(&variant, &variant.replace("tensor_shape {  }", "")), [""; 0]);
        assert_eq!(kinds(&variant, &variant.replace(r#""a""#, r#""b""#)), ["tensor"]);
        assert_eq!(kinds(&constant("c", "FLOAT", &[2], ""), &constant("c", "FLOAT", &[1, 2], "")), ["tensor"]);
    }
}

mod draw {
    use super::*;

    /// The first line of each box, after checking that the picture can be laid out.
    fn boxes(text: &str, set: impl Fn(&mut DrawOptions)) -> Vec<String> {
        let (mut options, mut dot) = (DrawOptions::default(), Vec::new());
        set(&mut options);
        let drawing = inspect::draw(&read(text), &options).unwrap();
        drawing.write_svg(&mut Vec::new()).unwrap();
        drawing.write_dot(&mut dot).unwrap();
        let label =
            |line: &str| Some(line.strip_prefix("  n")?.split_once("[label=\"")?.1.split_once("\\n")?.0.to_owned());
        String::from_utf8(dot).unwrap().lines().filter_map(label).collect()
    }

    fn chain(len: usize, name: impl Fn(usize) -> String) -> String {
        let source = |index: usize| index.checked_sub(1).map_or("x".to_owned(), &name);
        floats("x Placeholder")
            + &(0..len).map(|index| floats(&format!("{} Neg {}", name(index), source(index)))).collect::<String>()
    }

    #[test]
    fn scopes_collapse_to_fit_or_to_a_depth() {
        let text = chain(150, |index| format!("net/block{}/op{index}", index / 50));
        assert_eq!(boxes(&text, |_| {}), ["x", "net/block0", "net/block1", "net/block2", "net/block2/op149"]);
        assert_eq!(boxes(&text, |options| options.depth = Some(1)), ["x", "net"]);
        assert_eq!(boxes(&text, |options| options.depth = Some(3)).len(), 151);
    }

    #[test]
    fn a_long_graph_without_scopes_fits_too() {
        let text = chain(5000, |index| format!("n{index}"));
        assert!((20..=40).contains(&boxes(&text, |_| {}).len()));
        assert_eq!(boxes(&text, |options| options.around = Some("n1".into())), ["x", "n0", "n1", "n2", "n3", "n4"]);
    }

    #[test]
    fn names_stay_text() {
        let model = read(node(r#"<script>&amp;\"\\N\033"#, "Placeholder", "", ""));
        let drawing = inspect::draw(&model, &DrawOptions::default()).unwrap();
        let (mut svg, mut dot) = (Vec::new(), Vec::new());
        drawing.write_svg(&mut svg).and_then(|()| drawing.write_dot(&mut dot)).unwrap();
        assert!(String::from_utf8(svg).unwrap().contains(r#">&lt;script&gt;&amp;amp;"\N\u{1b}</text>"#));
        assert!(String::from_utf8(dot).unwrap().contains(r#"[label="<script>&amp;amp;\"\\N\\u{1b}\nPlaceholder"#));
    }
}
