//! `-split-input-file`

use std::ops::Range;

pub const MARKER: &str = "// -----";

/// The parts of the text between markers, or all of it.
pub fn parts(text: &[u8], at_markers: bool) -> Vec<Range<usize>> {
    let markers = at_markers.then(|| memchr::memmem::find_iter(text, MARKER)).into_iter().flatten();
    let mut start = 0;
    markers.chain([text.len()]).map(|end| std::mem::replace(&mut start, end + MARKER.len())..end).collect()
}
