//! The `tfg` dialect. The input is a graph, which must come back the same, or the dialect's text.
#![no_main]

mod checks;
mod words;

use graphdef::compat::{Direction, Flags};
use graphdef::inspect::DifferenceKind;
use graphdef::{ExportOptions, ImportOptions, Module, inspect};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(model) = checks::model(data) else {
        checks::translate(data, Direction::TfgToGraphDef, &Flags::default());
        return checks::mlir(data);
    };
    checks::translate(data, Direction::GraphDefToTfg, &Flags::default());
    let mut options = ImportOptions::default();
    options.tfg = true;
    let Ok(module) = model.clone().import(&options) else { return };
    let Some(mlir) = checks::written(|out| module.print(out)) else { return };
    let returned = Module::parse(mlir)
        .and_then(|module| module.export(&ExportOptions::default()))
        .expect("what was imported exports");
    let mut differences = inspect::compare_graphs(&model, &returned);
    // Of a function that the library has twice, the dialect holds one copy.
    let kept = inspect::summarize(&returned).functions;
    let is_kept = |name: &String| kept.iter().any(|function| function.name == *name);
    differences.retain(|found| found.kind != DifferenceKind::Function || !found.function.iter().any(is_kept));
    assert!(!module.warnings().is_empty() || differences.is_empty(), "{differences:#?}");
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
