//! Both versions of checkpoint: what can be read can be written, and comes back the same.
#![no_main]

mod framing;

use std::sync::Arc;

use graphdef::Checkpoint;
use graphdef::files::Memory;

/// Parts the table from the data of a V2 checkpoint. Without it the input is a V1 checkpoint.
const SEPARATOR: &[u8] = b"DATA";

fn open(files: &[(&str, &[u8])]) -> graphdef::Result<Checkpoint> {
    let mut memory = Memory::default();
    files.iter().for_each(|(name, content)| memory.insert(name, content.to_vec()));
    Checkpoint::open_in(Arc::new(memory), "m")
}

fn open_v2(index: &[u8], data: &[u8]) -> graphdef::Result<Checkpoint> {
    let names = Checkpoint::file_names("m");
    open(&[(&names.0, index), (&names.1, data)])
}

fn check(checkpoint: Checkpoint) {
    for (key, entry) in checkpoint.entries() {
        drop((entry.byte_size(), checkpoint.verify_presence(key), checkpoint.verify(key)));
        assert!(checkpoint.read(key).map_or(true, |tensor| tensor.shape() == entry.shape()));
    }
    let (mut index, mut data) = (Vec::new(), Vec::new());
    if checkpoint.write(&mut index, &mut data).is_ok() {
        let written = open_v2(&index, &data).expect("what was written opens");
        checkpoint.entries().for_each(|(key, _)| assert_eq!(written.read(key).ok(), checkpoint.read(key).ok()));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let cut = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
    let (first, data) = cut.map_or((input, None), |cut| (&input[..cut], Some(&input[cut + SEPARATOR.len()..])));
    for table in [first, &framing::table(first)] {
        data.map_or_else(|| open(&[("m", table)]), |data| open_v2(table, data)).into_iter().for_each(check);
    }
});
