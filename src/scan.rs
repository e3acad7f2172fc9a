//! A test of every byte, fast even for text as short as a name.

/// `test` should have no branches, so that the compiler can try sixteen bytes at once.
#[inline(always)]
pub fn all(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let passes = |block: &[u8; 16]| block.iter().fold(true, |passed, &byte| passed & test(byte));
    match bytes.last_chunk() {
        Some(last) => bytes.as_chunks().0.iter().all(passes) && passes(last),
        None => bytes.iter().all(|&byte| test(byte)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_failing_byte_is_found_in_any_place() {
        for len in 0..50 {
            assert!(super::all(&vec![1; len], |byte| byte == 1));
            let with_zero_at = |place| Vec::from_iter((0..len).map(|index| u8::from(index != place)));
            assert!((0..len).all(|place| !super::all(&with_zero_at(place), |byte| byte == 1)));
        }
    }
}
