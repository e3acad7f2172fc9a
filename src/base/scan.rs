//! Looks at sixteen bytes at once. Names are so short that starting a general search costs more than its work.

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
            let above_start = u8x16::from_array(block) - u8x16::splat(*range.start());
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
            None => self.mask(block(bytes)).trailing_ones() as usize >= bytes.len(),
        }
    }
}

/// Where the first of `needles` is.
#[inline(always)]
pub fn find<const N: usize>(bytes: &[u8], needles: [u8; N]) -> Option<usize> {
    let needles = ByteSet(needles.map(|needle| needle..=needle));
    let (blocks, tail) = bytes.as_chunks();
    for (index, &block) in blocks.iter().enumerate() {
        if let found @ 1.. = needles.mask(block) {
            return Some(16 * index + found.trailing_zeros() as usize);
        }
    }
    tail.iter().position(|&byte| needles.has(byte)).map(|found| 16 * blocks.len() + found)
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
