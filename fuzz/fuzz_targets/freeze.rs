//! Freezing, and the way through the `tf_saved_model` dialect. The input is a SavedModel as text, whose first
//! line is a comment with the folder in `testdata` that has its checkpoint.
#![no_main]

mod checks;
mod words;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use graphdef::files::Memory;
use graphdef::{ExportOptions, FreezeOptions, Model, ModelFile, ReadOptions, SavedModelMode, SavedModelOptions};

fn open(text: &str) -> Option<Model> {
    let mut memory = Memory::default();
    memory.insert("m/saved_model.pbtxt", text.as_bytes().to_vec());
    let folder = text.lines().next()?.strip_prefix("# ").filter(|folder| !folder.contains('.'))?;
    let folder = format!("{}/../testdata/{folder}", env!("CARGO_MANIFEST_DIR"));
    for name in ["variables/variables.index", "variables/variables.data-00000-of-00001"] {
        if let Ok(content) = fs::read(Path::new(&folder).join(name)) {
            memory.insert(Path::new("m").join(name), content);
        }
    }
    ModelFile::open_in(Arc::new(memory), "m").and_then(|file| file.decode(&ReadOptions::default())).ok()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(model) = str::from_utf8(data).ok().and_then(open) else { return };
    let mut options = FreezeOptions::default();
    options.simplify = checks::is_on(data, 0);
    if let Ok(frozen) = model.clone().freeze(&options) {
        checks::no_worse(&model, &frozen.model);
    }
    let mut options = SavedModelOptions::default();
    options.mode = if checks::is_on(data, 1) { SavedModelMode::ObjectGraph } else { SavedModelMode::Signatures };
    if let Ok(module) = model.import_saved_model(&options) {
        checks::printed(&module);
        drop(module.export_saved_model(&ExportOptions::default()));
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
