//! TF1 control flow as TensorFlow writes it, through the commands. `tools/lift_check.py sample` made the nests.

use crate::support::{GRAPHDEF, Outcome, TRANSLATE, graphdef, run_in, testdata};

/// Each with its number of loops, and ops that must come out of it.
const NESTS: [(&str, usize, &[&str]); 3] = [
    ("nest-43.pb", 2, &["If", "StackPushV2", "StackPopV2", "TensorArrayV3"]),
    ("nest-44.pb", 1, &["If", "Assert", "LegacyCall"]),
    ("nest-78.pb", 1, &["Case", "If"]),
];

const TF1_OPS: [&str; 8] =
    ["Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "LoopCond", "ControlTrigger"];

fn run(program: &str, arguments: &str) -> Outcome {
    run_in(&testdata("lift"), program, arguments, "")
}

#[test]
fn nests_become_plain_functions_that_export_without_tf1_ops() {
    for (file, loops, ops) in NESTS {
        let module = run(GRAPHDEF, &format!("import {file} --functional --input x --output y")).text();
        assert!(!module.contains("tf_executor."), "{file}");
        assert_eq!(module.matches("\"tf.While\"").count(), loops, "{file}");
        for op in ops {
            assert!(module.contains(&format!("\"tf.{op}\"")), "{file} has no {op}");
        }
        let graph = graphdef("export --format text", module).text();
        assert!(graph.contains("name: \"y\""), "{file}");
        for op in TF1_OPS {
            assert!(!graph.contains(&format!("op: \"{op}\"")), "{file} has {op}");
        }
    }
}

#[test]
fn upgrade_legacy_lifts_in_islands() {
    for (file, loops, _) in NESTS {
        let module = run(TRANSLATE, &format!("-graphdef-to-mlir -tf-upgrade-legacy {file}")).text();
        assert_eq!(module.matches("wraps \"tf.While\"").count(), loops, "{file}");
        for op in TF1_OPS {
            assert!(!module.contains(&format!("tf_executor.{op}")), "{file} has {op}");
        }
    }
}

#[test]
fn a_graph_that_cannot_be_lifted_names_its_switches() {
    let message = run(GRAPHDEF, "import two_predicates.pbtxt --functional").refusal();
    assert!(["Merge 'join'", "Switch 'sp'", "Switch 'sq'"].iter().all(|name| message.contains(name)), "{message}");
}
