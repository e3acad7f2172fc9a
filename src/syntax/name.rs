//! Names with a prefix, as `%outputs_12` and `#loc3`.

use crate::base::scan::{self, ByteSet};

#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// With the prefix.
    pub text: &'a [u8],
    pub key: Key<'a>,
}

/// Equal exactly where the names are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    /// A short name that ends in a number without leading zeros. The stem is the bytes before that.
    Numbered {
        stem: [u64; 2],
        number: u32,
    },
    Other(&'a [u8]),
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
        let (text, bytes) = (&text[..1 + len as usize], u128::from_le_bytes(block));
        let digit_count = ((u32::from(DIGITS.mask(block)) << (16 - len)) as u16).leading_ones();
        let stem_len = len - digit_count;
        if digit_count != 1 && (!(2..=8).contains(&digit_count) || block[stem_len as usize] == b'0') {
            return Self { text, key: Key::Other(text) };
        }
        let stem = bytes & ((1 << (8 * stem_len)) - 1);
        let number = eight_digits(((bytes >> (8 * stem_len)) as u64) << (64 - 8 * digit_count));
        Self {
            text,
            key: Key::Numbered { stem: [stem as u64, (stem >> 64) as u64 | u64::from(text[0]) << 56], number },
        }
    }

    fn long(text: &'a [u8]) -> Self {
        let mut len = 1;
        while let more @ 1.. = IN_NAME.mask(scan::block(&text[len..])).trailing_ones() {
            len += more as usize;
        }
        Self { text: &text[..len], key: Key::Other(&text[..len]) }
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
    fn no_two_names_have_one_key() {
        let mut random = Random::new(4);
        let mut part = |most, bytes: &[u8]| random.list(most, |random| *random.pick(bytes));
        let texts = Vec::from_iter((0..20_000).map(|index| {
            [vec![b"#!"[index % 2]], part(16, b"a"), part(2, b"_1"), part(10, b"019"), part(1, b" ")].concat()
        }));
        let mut seen = HashMap::default();
        for Name { text, key } in texts.iter().map(|text| Name::at_start_of(text)) {
            assert_eq!(*seen.entry(key).or_insert(text), text);
            assert_eq!(Name::at_start_of(&[text, b")                "].concat()).key, key);
            if let Key::Numbered { number, .. } = key {
                assert_eq!(text.rsplit(|byte| !byte.is_ascii_digit()).next(), Some(number.to_string().as_bytes()));
            }
        }
        assert!(matches!(Name::at_start_of(b"%outputs_1234567").key, Key::Numbered { number: 1_234_567, .. }));
    }
}
