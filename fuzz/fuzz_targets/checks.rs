//! What must hold for any input: no panic, and a graph that imports comes back the same.
// Each target uses its own part.
#![allow(dead_code)]

use std::io::{self, Write};

use graphdef::compat::{self, Direction, Flags};
use graphdef::inspect::Severity;
use graphdef::{Encoding, ExportOptions, ImportOptions, Model, Module, ReadOptions, SaveOptions, inspect};

/// A few bytes may stand for a large tensor, which is allowed, and too slow to fuzz.
const LARGEST_OUTPUT: usize = 1 << 20;

pub fn written<T>(write: impl FnOnce(&mut dyn Write) -> graphdef::Result<T>) -> Option<Vec<u8>> {
    struct Bounded(Vec<u8>);
    impl Write for Bounded {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.0.len() > LARGEST_OUTPUT { Ok(0) } else { self.0.write(bytes) }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut out = Bounded(Vec::new());
    write(&mut out).ok().map(|_| out.0)
}

pub fn translate(data: &[u8], direction: Direction, flags: &Flags) {
    for translation in compat::translate(data.to_vec().into(), direction, flags).into_iter().flatten() {
        written(|out| translation.write(out));
    }
}

/// The length picks among the optional paths, so that each run stays short.
pub fn is_on(data: &[u8], bit: usize) -> bool {
    data.len() >> bit & 1 == 1
}

pub fn model(data: &[u8]) -> Option<Model> {
    let mut options = ReadOptions::default();
    options.refuse_mlir = true;
    Model::read(data.to_vec(), &options).ok()
}

/// A rewrite of a graph without errors has none either, once it is written and read.
pub fn no_worse(original: &Model, rewritten: &Model) {
    let errors = |model: &Model| {
        let graph = self::model(&written(|out| model.write(Encoding::Binary, out))?)?;
        Some(Vec::from_iter(inspect::check(&graph).into_iter().filter(|found| found.severity == Severity::Error)))
    };
    if let (Some(before), Some(after)) = (errors(original), errors(rewritten)) {
        assert!(!before.is_empty() || after.is_empty(), "{after:#?}");
    }
}

/// What is saved as a TF.js model opens again.
pub fn as_tfjs(model: Model) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("web");
    if model.into_tfjs(&[], &[]).and_then(|web| web.save(&path, &SaveOptions::default())).is_ok() {
        Model::open(&path, &ReadOptions::default()).expect("what was saved opens");
    }
}

pub fn printed(module: &Module) {
    if let Some(printed) = written(|out| module.print(out)) {
        Module::parse(printed).expect("what was printed parses");
    }
}

pub fn graph(data: &[u8]) {
    let Some(model) = model(data) else { return };
    let is_on = |bit| is_on(data, bit);
    let mut flags = Flags::default();
    (flags.print_debug_info, flags.graph_as_function, flags.upgrade_legacy, flags.infer_shapes) =
        (true, is_on(0), is_on(1), is_on(2));
    translate(data, Direction::GraphDefToMlir, &flags);
    let mut extras = ImportOptions::default();
    (extras.functional, extras.infer_shapes) = (is_on(0), is_on(1));
    let summary = inspect::summarize(&model);
    extras.inputs.extend(summary.inputs.first().and_then(|input| input.name.parse().ok()));
    extras.outputs.extend(summary.outputs.first().map(|output| output.name.clone()));
    if let Ok(module) = model.clone().import(&extras) {
        drop(module.export(&ExportOptions::default()));
    }
    inspect::check(&model);
    written(|out| model.write(Encoding::Text, out));
    // Binary keeps unknown fields. A file is told to be a graph by the name of an op, so odd names are left out.
    let has_plain_ops = summary.unknown_ops.iter().all(|op| op.starts_with(|first: char| first.is_ascii_graphic()));
    let binary = written(|out| model.write_container(Encoding::Binary, out));
    if let Some(binary) = binary.filter(|file| has_plain_ops && !file.is_empty()) {
        Model::read(binary, &ReadOptions::default()).expect("what was written reads");
    }

    let Ok(module) = model.clone().import(&ImportOptions::default()) else { return };
    let Some(mlir) = written(|out| module.print(out)) else { return };
    let says_it_renames = module.warnings().iter().any(|warning| warning.to_string().starts_with("export will"));
    let returned = Module::parse(mlir)
        .and_then(|module| module.export(&ExportOptions::default()))
        .expect("what was imported exports");
    let mut differences = inspect::compare_graphs(&model, &returned);
    // `import` adds this attribute where it is missing, and says so.
    differences.retain(|found| !(found.key.as_deref() == Some("TArgs") && found.a.is_none()));
    assert!(says_it_renames || differences.is_empty(), "{differences:#?}");
}

pub fn mlir(data: &[u8]) {
    let Ok(module) = Module::parse(data.to_vec()) else { return };
    printed(&module);
    if let Ok(model) = module.export(&ExportOptions::default()) {
        written(|out| model.write(Encoding::Text, out));
        written(|out| model.write(Encoding::Binary, out));
    }
    translate(data, Direction::MlirToGraphDef, &Flags::default());
}
