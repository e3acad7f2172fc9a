//! The commands that answer questions, run as a user runs them, and the examples of their pages in the manual.

use crate::support::{GRAPHDEF, Outcome, command_in, jq, run_in, testdata};

fn run(arguments: &str) -> Outcome {
    run_in(&testdata("inspect"), GRAPHDEF, arguments, "")
}

/// Standard output for a model on standard input, whatever the status.
fn piped(arguments: &str, model: &str) -> String {
    String::from_utf8(run_in(&testdata("inspect"), GRAPHDEF, arguments, model).stdout).unwrap()
}

#[test]
fn the_manuals_examples_print_what_it_says() {
    let pages = [
        include_str!("../../docs/inspect.md"),
        include_str!("../../docs/check.md"),
        include_str!("../../docs/diff.md"),
        include_str!("../../docs/json.md"),
    ];
    let manual = pages.concat().replace("\r\n", "\n");
    let blocks = manual.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    let mut recipes = 0;
    for example in blocks.flat_map(|block| block.split("\n$ graphdef ").skip(1)) {
        let (command, expected) = example.split_once('\n').unwrap();
        let (arguments, recipe) = command.split_once(" | jq ").unwrap_or((command, ""));
        let mut printed = String::from_utf8(run(arguments).stdout).unwrap();
        if let Some(code) = recipe.split('\'').nth(1) {
            (printed, recipes) = (jq(code, &printed), recipes + 1);
        }
        assert_eq!(printed.trim_end(), expected.trim_end(), "graphdef {command}");
    }
    assert!(recipes >= 5);
}

#[test]
fn the_manual_has_every_top_level_key() {
    let commands = [
        "inspect served",
        "nodes model.pbtxt",
        "tensor model.pbtxt dense/bias",
        "check broken.pbtxt",
        "diff model.pbtxt tuned.pbtxt",
    ];
    for command in commands {
        let printed = String::from_utf8(run(&format!("{command} --json")).stdout).unwrap();
        let keys = jq("(., .findings[0]?, .differences[0]?, .statistics) | objects | keys[]", &printed);
        assert!(keys.contains("schema_version"));
        for key in keys.lines() {
            assert!(include_str!("../../docs/json.md").contains(&format!("`{key}`")), "{command}: {key}");
        }
    }
}

#[test]
fn the_exit_status_is_the_answer_and_trouble_goes_to_standard_error() {
    let cases = [
        ("check model.pbtxt", 0, false),
        ("check broken.pbtxt", 1, false),
        ("inspect broken.pbtxt", 0, false),
        ("draw broken.pbtxt", 0, false),
        ("diff model.pbtxt model.pbtxt --json", 0, false),
        ("diff model.pbtxt tuned.pbtxt", 1, false),
        ("diff model.pbtxt absent.pb", 2, true),
        ("diff - -", 2, true),
        ("nodes model.pbtxt --name (", 1, true),
        ("nodes model.pbtxt --function absent", 1, true),
        ("tensor model.pbtxt probs", 1, true),
        ("draw model.pbtxt -o graph.png", 1, true),
        ("draw model.pbtxt --around absent", 1, true),
    ];
    for (arguments, status, is_trouble) in cases {
        let Outcome { status: found, stdout, stderr } = run(arguments);
        assert_eq!((found, stdout.is_empty(), stderr.is_empty()), (status, is_trouble, !is_trouble), "{arguments}");
    }
}

#[test]
fn a_closed_pipe_is_silent_and_keeps_the_answer() {
    for (arguments, status) in [
        ("nodes model.pbtxt --json", 0),
        ("draw model.pbtxt", 0),
        ("check broken.pbtxt", 1),
        ("diff model.pbtxt tuned.pbtxt", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command_in(&testdata("inspect"), GRAPHDEF, arguments).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(status), &b""[..]), "{arguments}");
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let odd = r"\033[2J\302\233\342\200\256\r\177";
    let model = format!(
        r#"node {{ name: "{odd}" op: "{odd}" input: "c" device: "{odd}" attr {{ key: "{odd}" value {{ s: "{odd}" }} }} }}
           node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ dtype: DT_STRING string_val: "{odd}" }} }} }} }}"#
    );
    let commands = ["inspect -", "nodes -", "tensor - c", "check -", "diff - model.pbtxt"];
    let all = commands.iter().flat_map(|command| [command.to_string(), format!("{command} --json")]);
    for command in all.chain(["draw -".into(), "draw - --format dot".into()]) {
        let printed = piped(&command, &model);
        assert!(printed.contains("[2J"), "{command}: {printed}");
        assert!(
            !printed.contains(|letter: char| letter != '\n' && (letter.is_control() || letter == '\u{202E}')),
            "{command}"
        );
    }
    assert_eq!(jq(".values[0]", &piped("tensor - c --json", &model)), "\x1b[2J\u{9b}\u{202E}\r\x7f\n");
}

#[test]
fn the_cut_command_is_quoted_for_a_shell() {
    let last_line = |name: &str| {
        let model = format!(r#"node {{ name: "{name}" op: "Mystery" }}"#);
        piped("inspect -", &model).lines().last().unwrap().trim().to_owned()
    };
    assert_eq!(last_line("a/b"), "graphdef import - --output a/b -o model.mlir");
    assert_eq!(last_line("it's $(x)"), r"graphdef import - --output 'it'\''s $(x)' -o model.mlir");
    assert_eq!(last_line("-o"), "graphdef import - '--output=-o' -o model.mlir");
    assert_eq!(last_line(r"a\n'"), r"graphdef import - --output $'a\012\047' -o model.mlir");
}

#[test]
fn files_are_written_in_the_format_of_their_extension() {
    let folder = tempfile::tempdir().unwrap();
    let cases: [(&str, &str, &[u8]); 3] = [
        ("draw model.pbtxt", "graph.svg", b"<svg "),
        ("draw model.pbtxt", "graph.dot", b"digraph {"),
        ("tensor model.pbtxt dense/kernel/read", "kernel.npy", b"\x93NUMPY"),
    ];
    for (arguments, name, start) in cases {
        let path = folder.path().join(name);
        assert!(command_in(&testdata("inspect"), GRAPHDEF, arguments).arg("-o").arg(&path).status().unwrap().success());
        assert!(std::fs::read(path).unwrap().starts_with(start), "{name}");
    }
}

#[test]
fn the_cut_command_runs_and_its_mlir_is_a_model_too() {
    assert!(
        String::from_utf8(run("inspect served").stdout).unwrap().ends_with("freeze served --simplify -o frozen.pb\n")
    );
    for (file, input, output) in [("training.pbtxt", "batch", "probs"), ("model.pbtxt", "pixels", "probs")] {
        let screen = String::from_utf8(run(&format!("inspect {file}")).stdout).unwrap();
        let command = screen.lines().last().unwrap().trim().strip_prefix("graphdef ").unwrap();
        let mlir = String::from_utf8(run(&command.replace("model.mlir", "-")).stdout).unwrap();
        let ends = jq(".format, .inputs[].name, .outputs[].name", &piped("inspect - --json", &mlir));
        assert_eq!(ends, format!("MLIR\n{input}\n{output}\n"));
        assert!(piped("inspect -", &mlir).contains("graphdef export - -o - | graphdef import - --input"));
    }
    let mlir = String::from_utf8(run("import model.pbtxt -o -").stdout).unwrap();
    assert_eq!(jq(".same", &piped("diff - model.pbtxt --json", &mlir)), "true\n");
}
