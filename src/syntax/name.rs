//! Names with a prefix, as `%outputs_12` and `#loc3`.

use crate::base::scan::{self, ByteSet};

#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// With the prefix.
    pub text: &'a [u8],
    /// `None` for a long name, for one that does not end in a number, and for the alias of a type.
    pub numbered: Option<Numbered>,
}

/// A short name as a stem and a number without leading zeros. Names of one prefix have equal ones
/// only if they are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numbered {
    /// The bytes between the prefix and the number.
    pub stem: u64,
    pub number: u32,
}

const DIGITS: ByteSet<1> = ByteSet([b'0'..=b'9']);
const IN_NAME: ByteSet<6> = ByteSet([b'0'..=b'9', b'a'..=b'z', b'A'..=b'Z', b'_'..=b'_', b'$'..=b'$', b'-'..=b'.']);

impl<'a> Name<'a> {
    /// The name that starts `text`, whose first byte is the prefix. It may have nothing more.
    #[inline(always)]
    pub fn at_start_of(text: &'a [u8]) -> Self {
        let block = scan::block(&text[1..]);
        let len = IN_NAME.mask(block).trailing_ones();
        if len == 16 {
            return Self::long(text);
        }
        let numbered = if text[0] == b'!' { None } else { Numbered::of(block, len) };
        Self { text: &text[..1 + len as usize], numbered }
    }

    fn long(text: &'a [u8]) -> Self {
        Self { text: &text[..1 + IN_NAME.run_len(&text[1..])], numbered: None }
    }
}

impl Numbered {
    /// The name is the first `len` bytes of `block`.
    #[inline(always)]
    fn of(block: [u8; 16], len: u32) -> Option<Self> {
        let eight_from = |start: u32| block.get(start as usize..)?.first_chunk().copied().map(u64::from_le_bytes);
        let digit_count = ((u32::from(DIGITS.mask(block)) << (16 - len)) as u16).leading_ones();
        let stem_len = len - digit_count;
        let digits = eight_from(stem_len).filter(|_| (1..=8).contains(&digit_count))?;
        if digits as u8 == b'0' && digit_count > 1 {
            return None;
        }
        let stem = eight_from(0)?.unbounded_shl(64 - 8 * stem_len);
        Some(Self { stem, number: eight_digits(digits << (64 - 8 * digit_count)) })
    }
}

/// The lowest byte is the first digit. Each step joins neighbours: to pairs, to fours, to all eight.
#[inline(always)]
fn eight_digits(digits: u64) -> u32 {
    let pairs = (digits & 0x0F0F_0F0F_0F0F_0F0F).wrapping_mul(10 << 8 | 1) >> 8;
    let fours = (pairs & 0x00FF_00FF_00FF_00FF).wrapping_mul(100 << 16 | 1) >> 16;
    ((fours & 0x0000_FFFF_0000_FFFF).wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use foldhash::HashMap;

    use super::*;
    use crate::base::random::Random;

    #[test]
    fn a_name_ends_at_the_first_byte_that_it_cannot_have() {
        for (len, byte) in (0..40).flat_map(|len| (0..=255).map(move |byte: u8| (len, byte))) {
            let text = [b"%", &b"x".repeat(len)[..], &[byte]].concat();
            let belongs = byte.is_ascii_alphanumeric() || b"_$.-".contains(&byte);
            assert_eq!(Name::at_start_of(&text).text.len(), 1 + len + usize::from(belongs));
        }
    }

    #[test]
    fn no_two_aliases_have_one_stem_and_number() {
        let mut random = Random::new(4);
        let mut part = |most, bytes: &[u8]| random.list(most, |random| *random.pick(bytes));
        let texts = Vec::from_iter((0..20_000).map(|index| {
            [vec![b"#!"[index % 2]], part(16, b"a"), part(2, b"_1"), part(10, b"019"), part(1, b" ")].concat()
        }));
        let mut seen = HashMap::default();
        for Name { text, numbered } in texts.iter().map(|text| Name::at_start_of(text)) {
            assert_eq!(Name::at_start_of(&[text, b")                "].concat()).numbered, numbered);
            if let Some(numbered @ Numbered { number, .. }) = numbered {
                assert_eq!(*seen.entry(numbered).or_insert(text), text);
                assert_eq!(text.rsplit(|byte| !byte.is_ascii_digit()).next(), Some(number.to_string().as_bytes()));
            }
        }
        assert!(seen.len() > 1000);
        assert_eq!(Name::at_start_of(b"%outputs_1234567").numbered.map(|name| name.number), Some(1_234_567));
    }
}
