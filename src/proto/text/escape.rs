//! C escapes in strings. Weights in text form are mostly escapes in no predictable order, so both
//! directions work from tables and avoid a branch for each byte.

use crate::base::error::{Error, Result};
use crate::base::scan::ByteSet;

/// The bytes that stand for themselves.
pub const PLAIN: ByteSet<4> = ByteSet([b' '..=b'!', b'#'..=b'&', b'('..=b'[', b']'..=b'~']);

/// For each byte: its spelling, and how many of the four bytes that takes.
static SPELLINGS: [([u8; 4], u8); 256] = {
    let mut table = [([0; 4], 0); 256];
    let mut index = 0;
    while index < 256 {
        table[index] = match index as u8 {
            b'\n' => (*b"\\n  ", 2),
            b'\r' => (*b"\\r  ", 2),
            b'\t' => (*b"\\t  ", 2),
            byte @ (b'"' | b'\'' | b'\\') => ([b'\\', byte, 0, 0], 2),
            byte @ b' '..=b'~' => ([byte, 0, 0, 0], 1),
            byte => ([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)], 4),
        };
        index += 1;
    }
    table
};

pub fn escape(bytes: &[u8], out: &mut Vec<u8>) {
    if PLAIN.has_all(bytes) {
        return out.extend_from_slice(bytes);
    }
    let mut end = out.len();
    out.resize(end + 4 * bytes.len(), 0);
    let room = &mut out[..];
    for &byte in bytes {
        let (spelling, len) = &SPELLINGS[usize::from(byte)];
        room[end..end + 4].copy_from_slice(spelling);
        end += usize::from(*len);
    }
    out.truncate(end);
}

/// For the letter after a backslash: the byte that the two stand for, or 0.
static NAMED: [u8; 256] = {
    let (letters, bytes) = (b"abfnrtv\\?'\"", b"\x07\x08\x0C\n\r\t\x0B\\?'\"");
    let mut table = [0; 256];
    let mut index = 0;
    while index < letters.len() {
        table[letters[index] as usize] = bytes[index];
        index += 1;
    }
    table
};

/// Appends the value of the string literal whose quote is at `start`, and returns where it ends.
pub fn unescape(text: &[u8], start: usize, out: &mut Vec<u8>) -> Result<usize> {
    let quote = text[start];
    let mut position = start + 1;
    loop {
        let plain = memchr::memchr3(quote, b'\\', b'\n', &text[position..]).unwrap_or(text.len() - position);
        out.extend_from_slice(&text[position..position + plain]);
        position += plain;
        match text.get(position) {
            Some(&byte) if byte == quote => return Ok(position + 1),
            Some(b'\\') => {
                position = any_escape(text, position, out).map_err(|error| error.at(position))?;
                position = common_escapes(text, position, quote, out);
            }
            _ => return Err(Error::new("this string does not end on its line").at(start)),
        }
    }
}

/// Reads plain bytes, named escapes and three octal digits, up to anything else.
fn common_escapes(text: &[u8], mut position: usize, quote: u8, out: &mut Vec<u8>) -> usize {
    loop {
        let mut block = [0; 256];
        for count in 0..block.len() {
            let word = text[position..].first_chunk().map_or(u32::from(b'\n'), |&four| u32::from_le_bytes(four));
            let [first, second, third, fourth] = word.to_le_bytes();
            let is_octal = word & 0xF8F8_FCFF == u32::from_le_bytes(*b"\\000");
            let is_escape = first == b'\\';
            let named = NAMED[usize::from(second)];
            if (first == quote) | (first == b'\n') | (is_escape & !is_octal & (named == 0)) {
                out.extend_from_slice(&block[..count]);
                return position;
            }
            let octal = second << 6 | (third & 7) << 3 | fourth & 7;
            let short = std::hint::select_unpredictable(is_escape, named, first);
            block[count] = std::hint::select_unpredictable(is_octal, octal, short);
            position += 1 + usize::from(is_escape) + 2 * usize::from(is_octal);
        }
        out.extend_from_slice(&block);
    }
}

/// Reads the escape whose backslash is at `start`, and returns where it ends.
fn any_escape(text: &[u8], start: usize, out: &mut Vec<u8>) -> Result<usize> {
    let number = |from: usize, radix: u32, most: usize| {
        let digits = text[from..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        digits.fold((0, from), |(value, end), digit| (value * radix + digit, end + 1))
    };
    let letter = text.get(start + 1).copied().unwrap_or_default();
    let (byte, end) = match letter {
        _ if NAMED[usize::from(letter)] != 0 => (u32::from(NAMED[usize::from(letter)]), start + 2),
        b'0'..=b'7' => number(start + 1, 8, 3),
        b'x' | b'X' if text.get(start + 2).is_some_and(u8::is_ascii_hexdigit) => number(start + 2, 16, 2),
        b'u' | b'U' => {
            let len = if letter == b'u' { 4 } else { 8 };
            let (mut code, mut end) = number(start + 2, 16, len);
            let is_whole = end == start + 2 + len;
            if (0xD800..0xDC00).contains(&code)
                && text[end..].starts_with(b"\\u")
                && let (low @ 0xDC00..0xE000, low_end) = number(end + 2, 16, 4)
            {
                (code, end) = (0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00), low_end);
            }
            let character = char::from_u32(code).filter(|_| is_whole);
            let character = character.ok_or_else(|| Error::new("this escape is no Unicode character"))?;
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Ok(end);
        }
        _ => return Err(Error::new("unknown escape in a string")),
    };
    out.push(u8::try_from(byte).map_err(|_| Error::new("this escape is more than a byte"))?);
    Ok(end)
}
