//! A mutator for text that mostly keeps it well-formed, so that the fuzzer gets past the parser.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use regex::bytes::Regex;

/// What may stand in the place of another of its kind.
const KINDS: [&str; 12] = [
    r#"(?:input|name): "[^"]*""#,
    r#"input: "[^"]*""#,
    r#"op: "\w+""#,
    r#""[^"]*""#,
    r"DT_\w+",
    r"-?\b\d+\b",
    r"%[\w#]+",
    r"@\w+",
    r"\btf\w*\.[\w.]+",
    r"tensor<[^<>]*>",
    r"attr \{[^{}]*\{[^{}]*\}\s*\}",
    r"(?m)^.*\n",
];

/// Swaps, repeats or drops a piece, or else leaves the choice to libFuzzer. Returns the new size.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    static PATTERNS: LazyLock<Vec<Regex>> =
        LazyLock::new(|| KINDS.iter().map(|kind| Regex::new(&format!("(?-u){kind}")).expect("a pattern")).collect());
    let pick =
        |draw: u8, count: usize| BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, draw)) as usize % count;

    let text = &data[..size];
    let pieces = Vec::from_iter(PATTERNS[pick(0, KINDS.len())].find_iter(text));
    if pieces.is_empty() || pick(1, 8) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let (old, new) = (pieces[pick(2, pieces.len())], pieces[pick(3, pieces.len())].as_bytes());
    let replacement = match pick(4, 8) {
        0 => Vec::new(),
        1 => [old.as_bytes(), b" ", new].concat(),
        _ => new.to_vec(),
    };
    let mutated = [&text[..old.start()], &replacement, &text[old.end()..]].concat();
    let size = mutated.len().min(max_size).min(data.len());
    data[..size].copy_from_slice(&mutated[..size]);
    size
}
