//! Looks at sixteen bytes at once. Names are so short that starting a general search costs more than its work.

use std::num::NonZero;
use std::ops::RangeInclusive;

use wide::u8x16;

/// The first sixteen bytes, filled up with zeros.
#[inline(always)]
pub fn block(bytes: &[u8]) -> [u8; 16] {
    #[cold]
    #[inline(never)]
    fn filled_up(bytes: &[u8]) -> [u8; 16] {
        let mut block = [0; 16];
        block[..bytes.len()].copy_from_slice(bytes);
        block
    }
    bytes.first_chunk().copied().unwrap_or_else(|| filled_up(bytes))
}

/// A block with each of one to sixteen bytes, some more than once, and no other. That needs no call of `memcpy`.
#[inline(always)]
fn repeated(bytes: &[u8]) -> [u8; 16] {
    let mut block = [0; 16];
    if let Some((first, last)) = bytes.first_chunk::<8>().zip(bytes.last_chunk::<8>()) {
        block.copy_from_slice([*first, *last].as_flattened());
    } else if let Some((first, last)) = bytes.first_chunk::<4>().zip(bytes.last_chunk::<4>()) {
        block.copy_from_slice([*first, *last, *first, *last].as_flattened());
    } else {
        block = [bytes[bytes.len() / 2]; 16];
        (block[0], block[1]) = (bytes[0], bytes[bytes.len() - 1]);
    }
    block
}

/// The bytes in any of these ranges.
pub struct ByteSet<const N: usize>(pub [RangeInclusive<u8>; N]);

impl<const N: usize> ByteSet<N> {
    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.0.iter().any(|range| range.contains(&byte))
    }

    /// A bit for each byte of `block` that is in the set.
    #[inline(always)]
    pub fn mask(&self, block: [u8; 16]) -> u16 {
        let mut found = u8x16::splat(0);
        for range in &self.0 {
            let above_start = u8x16::new(block) - u8x16::splat(*range.start());
            found |= above_start.min(u8x16::splat(range.end() - range.start())).simd_eq(above_start);
        }
        found.to_bitmask() as u16
    }

    /// How many bytes at the start are in the set, which must lack zero.
    #[inline(always)]
    pub fn run_len(&self, bytes: &[u8]) -> usize {
        let mut len = 0;
        loop {
            let more = self.mask(block(&bytes[len..])).trailing_ones() as usize;
            len += more;
            if more < 16 {
                return len;
            }
        }
    }

    #[inline(always)]
    pub fn has_all(&self, bytes: &[u8]) -> bool {
        let passes = |block: &[u8; 16]| self.mask(*block) == u16::MAX;
        match bytes.last_chunk() {
            Some(last) => bytes.as_chunks().0.iter().all(passes) && passes(last),
            None => bytes.is_empty() || passes(&repeated(bytes)),
        }
    }
}

/// Where the first of `needles` is.
#[inline(always)]
pub fn find<const N: usize>(bytes: &[u8], needles: [u8; N]) -> Option<usize> {
    let needles = ByteSet(needles.map(|needle| needle..=needle));
    let first_in = |block| NonZero::new(needles.mask(block)).map(|found| found.trailing_zeros() as usize);
    let (blocks, tail) = bytes.as_chunks();
    for (index, &block) in blocks.iter().enumerate() {
        if let Some(found) = first_in(block) {
            return Some(16 * index + found);
        }
    }
    match bytes.last_chunk() {
        Some(&last) => first_in(last).map(|found| bytes.len() - 16 + found),
        None => tail.iter().position(|&byte| needles.has(byte)),
    }
}

/// How many of the first sixteen bytes are spaces in a row.
#[inline(always)]
pub fn indentation(line: &[u8]) -> usize {
    (u128::from_le_bytes(block(line)) ^ u128::from_le_bytes([b' '; 16])).trailing_zeros() as usize / 8
}

/// Like [`str::split_once`] for an ASCII separator, which that is slow to set up for.
#[inline]
pub fn split_once(text: &str, separator: u8) -> Option<(&str, &str)> {
    memchr::memchr(separator, text.as_bytes()).map(|found| (&text[..found], &text[found + 1..]))
}

/// Like [`str::split`], for an ASCII separator.
#[inline]
pub fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let parts = split_once(text, separator);
        rest = parts.map(|(_, later)| later);
        Some(parts.map_or(text, |(first, _)| first))
    })
}

/// Like [`str::from_utf8`], which takes several times as long for a short ASCII name.
#[inline]
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    if bytes.is_ascii() { Some(unsafe { str::from_utf8_unchecked(bytes) }) } else { str::from_utf8(bytes).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_the_first_other_byte_or_with_the_bytes() {
        let set = ByteSet([b'a'..=b'z']);
        for run in (0..50).map(|len| vec![b'x'; len]) {
            assert_eq!(set.run_len(&run), run.len());
            assert_eq!(set.run_len(&[&run[..], b" more"].concat()), run.len());
        }
    }

    #[test]
    fn splitting_and_decoding_agree_with_the_standard_library() {
        for text in ["", "/", "a", "a//b/", "\u{e9}/b"] {
            assert!(split(text, b'/').eq(text.split('/')), "{text}");
            assert_eq!(as_text(text.as_bytes()), Some(text));
        }
        assert_eq!(as_text(b"a\xE9"), None);
    }

    #[test]
    fn one_odd_byte_is_found_in_any_place() {
        let set = ByteSet([0..=1, 200..=255]);
        assert!((0..=255).all(|byte| set.has_all(&[byte]) == (byte <= 1 || byte >= 200)));
        for len in 0..50 {
            let mut bytes = vec![1; len];
            assert!(set.has_all(&bytes) && find(&bytes, [0, 2]).is_none());
            for place in 0..len {
                bytes[place] = 2;
                assert!(!set.has_all(&bytes));
                assert_eq!(find(&bytes, [0, 2]), Some(place));
                bytes[place] = 1;
            }
        }
    }
}
