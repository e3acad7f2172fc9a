//! `edit --simplify`, with and without the other edits that need no names.
#![no_main]

mod checks;
mod words;

use graphdef::{Batch, EditOptions, inspect};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(model) = checks::model(data) else { return };
    let is_on = |bit| checks::is_on(data, bit);
    let mut options = EditOptions::default();
    (options.simplify, options.inline, options.legacy_ops, options.half_weights) = (true, is_on(0), is_on(1), is_on(2));
    options.batch = is_on(3).then_some(if is_on(4) { Batch::Any } else { Batch::Fixed(2) });
    if is_on(5) {
        options.outputs.extend(inspect::summarize(&model).outputs.first().map(|output| output.name.clone()));
    }
    if let Ok(edited) = model.clone().edit(&options) {
        checks::no_worse(&model, &edited.model);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
