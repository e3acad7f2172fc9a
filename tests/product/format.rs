//! MLIR that a release wrote exports whole in every later one. The files in `testdata/format/N`
//! were written in format N and never change.

use std::fs;

use crate::support::{export, graphdef, lines, read, testdata};

#[test]
fn format_1_exports_whole() {
    for name in ["every_note", "stray_ids"] {
        let file = |suffix| testdata(&format!("format/1/{name}.{suffix}"));
        let mlir = fs::read_to_string(file("mlir")).unwrap();
        assert_eq!(lines(&export(&mlir)), lines(&read(fs::read(file("pbtxt")).unwrap())));
    }
}

#[test]
fn a_later_format_is_refused() {
    let mlir = fs::read_to_string(testdata("format/1/every_note.mlir")).unwrap().replace("format = 1 ", "format = 99 ");
    crate::support::assert_has(&graphdef("export", mlir).refusal(), "a newer graphdef wrote this (format 99)");
}
