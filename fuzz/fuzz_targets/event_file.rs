//! TensorBoard's event files: records that are cut short or damaged, and the events in them.
#![no_main]

mod framing;

use graphdef::{Model, ReadOptions, inspect};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for file in [[&framing::record(b""), input].concat(), framing::record(input)] {
        if let Ok(model) = Model::read(file, &ReadOptions::default()) {
            inspect::check(&model);
        }
    }
});
