//! Protobuf text, and both importers behind it.
#![no_main]

mod checks;
mod words;

libfuzzer_sys::fuzz_target!(|data: &[u8]| if data.is_ascii() {
    checks::graph(data)
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
