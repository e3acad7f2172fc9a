//! A TF.js `model.json`, read and written again. Its shards are those in `testdata` of the same names.
#![no_main]

mod checks;
mod words;

use std::fs;
use std::sync::{Arc, LazyLock};

use graphdef::files::Memory;
use graphdef::{ModelFile, ReadOptions};

/// The first line of the input names the folder.
const FOLDERS: [&str; 3] = ["tfjs_function_constants", "tfjs_graph_model", "tfjs_table"];

static SHARDS: LazyLock<[Memory; 3]> = LazyLock::new(|| {
    FOLDERS.map(|folder| {
        let mut memory = Memory::default();
        for entry in fs::read_dir(format!("{}/../testdata/containers/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            let entry = entry.unwrap();
            memory.insert(entry.file_name(), fs::read(entry.path()).unwrap());
        }
        memory
    })
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((folder, json)) = str::from_utf8(data).ok().and_then(|text| text.split_once('\n')) else { return };
    let Some(index) = FOLDERS.iter().position(|&known| known == folder) else { return };
    let mut memory = SHARDS[index].clone();
    memory.insert("model.json", json.as_bytes().to_vec());
    let opened = ModelFile::open_in(Arc::new(memory), "model.json");
    if let Ok(model) = opened.and_then(|file| file.decode(&ReadOptions::default())) {
        checks::as_tfjs(model);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
