//! Pipelines on MLIR, as `tf-opt` and as `graphdef opt` run them. Each word `tf.NAME` in the input's first line
//! picks a pass, so the mutator changes the pipeline as it changes ops.
#![no_main]

mod checks;
mod words;

use graphdef::compat::{self, OptFlags};
use graphdef::passes::{self, Pipeline};
use graphdef::{ExportOptions, Module};

fn pipeline(first_line: &str) -> Pipeline {
    let (mut pipeline, all) = (Pipeline::default(), Vec::from_iter(passes::all()));
    for word in first_line.split(' ').filter_map(|word| word.strip_prefix("tf.")).take(6) {
        let sum: usize = word.bytes().map(usize::from).sum();
        let named = all.iter().find(|pass| pass.name.replace('-', "_") == word);
        let pass = named.unwrap_or(&all[sum % all.len()]);
        let flags = pass.options.iter().filter(|option| option.default_flag.is_some());
        let options = String::from_iter(flags.map(|flag| format!("{}={} ", flag.name, first_line.len() % 2)));
        pipeline.push(pass.name, &options).expect("the pass has these options");
    }
    pipeline
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(first_line) = str::from_utf8(data).ok().and_then(|text| text.lines().next()) else { return };
    let Ok(mut module) = Module::parse(data.to_vec()) else { return };
    let mut flags = OptFlags::default();
    (flags.pipeline, flags.allow_unregistered_dialect) = (pipeline(first_line), true);
    checks::written(|out| compat::opt(data.to_vec().into(), "input", &flags).write(out));
    if module.run(&flags.pipeline).is_ok() {
        checks::printed(&module);
        drop(module.export(&ExportOptions::default()));
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
