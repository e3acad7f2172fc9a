//! How much room a text needs. Its length says little: weights and aliases may be most of it.

use memchr::memmem::Finder;

const SAMPLES: usize = 64;
const SAMPLE_LEN: usize = 4096;

/// Fewer bytes than any node takes. It keeps a text of blank lines from asking for much.
const FEWEST_BYTES_OF_A_NODE: usize = 64;
/// More are left to grow, since lucky samples of a huge text could ask for any number.
const MOST_NODES: usize = 1 << 20;

/// About how many indented lines the text has, from samples spread over it. Each is an operation of a function.
pub fn estimated_nodes(text: &[u8]) -> usize {
    let (part_len, indented_line) = (text.len().div_ceil(SAMPLES).max(SAMPLE_LEN), Finder::new(b"\n "));
    let in_part = |part: &[u8]| {
        let sample = &part[..part.len().min(SAMPLE_LEN)];
        indented_line.find_iter(sample).count() * part.len() / sample.len()
    };
    text.chunks(part_len).map(in_part).sum::<usize>().min(text.len() / FEWEST_BYTES_OF_A_NODE).min(MOST_NODES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_and_weights_do_not_count() {
        let (aliases, weights) = ("#loc1 = loc(unknown)\n".repeat(9000), "0A".repeat(200_000));
        for nodes in [0, 50, 20_000] {
            let lines = format!("\n  {}", "x".repeat(170)).repeat(nodes);
            let estimate = estimated_nodes(format!("{aliases}{lines}{weights}").as_bytes());
            assert!(estimate.abs_diff(nodes) <= nodes / 20 + 50, "{estimate} for {nodes}");
        }
        assert_eq!([estimated_nodes(b""), estimated_nodes("\n ".repeat(320).as_bytes())], [0, 10]);
    }
}
