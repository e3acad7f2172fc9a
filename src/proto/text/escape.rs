//! C escapes in strings. Weights in text form are mostly escapes in no predictable order, so both
//! directions avoid a branch for each byte.

use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::base::parallel;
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

/// This much of a literal is worth a thread.
const RUN: usize = 128 << 10;
/// The most runs whose values are held beside the output.
const MOST_RUNS: usize = 32;

/// Appends the value of the string literal whose quote is at `start`, and returns where it ends.
pub fn unescape(text: &[u8], start: usize, out: &mut Vec<u8>) -> Result<usize> {
    let quote = text[start];
    let mut position = unescape_run(text, start + 1..text.len().min(start + RUN), quote, out)?;
    loop {
        match text.get(position) {
            Some(&byte) if byte == quote => return Ok(position + 1),
            Some(b'\n') | None => return Err(Error::new("this string does not end on its line").at(start)),
            // Runs past the literal's end are wasted, so their number grows with what has been read.
            Some(_) => {
                let ahead = (8 * (position - start)).min(MOST_RUNS * RUN);
                position = unescape_side_by_side(text, position..text.len().min(position + ahead), quote, out)?;
            }
        }
    }
}

/// Like [`unescape_run`], on several threads. It may stop sooner.
fn unescape_side_by_side(text: &[u8], part: Range<usize>, quote: u8, out: &mut Vec<u8>) -> Result<usize> {
    let end = memchr::memchr(b'\n', &text[part.clone()]).map_or(part.end, |found| part.start + found);
    let likely_escape = |from: usize| {
        let is_start = |&place: &usize| text[place] == b'\\' && text[place - 1] != b'\\';
        (from..end.min(from + RUN / 2)).find(is_start).unwrap_or(from)
    };
    let inner_cuts = (part.start..end).step_by(RUN).skip(1).map(likely_escape);
    let cuts = Vec::from_iter([part.start].into_iter().chain(inner_cuts).chain([end]));
    let runs = parallel::map(Vec::from_iter(cuts.windows(2)), |cut| {
        let mut value = Vec::with_capacity(cut[1] - cut[0]);
        (cut[0], unescape_run(text, cut[0]..cut[1], quote, &mut value), value)
    });
    let mut position = part.start;
    for (start, stop, value) in runs {
        // A run counts only if the one before it has stopped at its start: not at the quote, nor inside an escape.
        if start != position {
            break;
        }
        position = stop?;
        out.extend_from_slice(&value);
    }
    Ok(position)
}

/// Appends the bytes and escapes that start in `run`, up to a quote or the line's end. Returns where it has stopped.
#[inline]
fn unescape_run(text: &[u8], run: Range<usize>, quote: u8, out: &mut Vec<u8>) -> Result<usize> {
    let mut position = run.start;
    while position < run.end {
        let rest = &text[position..run.end];
        let plain = memchr::memchr3(quote, b'\\', b'\n', rest).unwrap_or(rest.len());
        out.extend_from_slice(&rest[..plain]);
        position += plain;
        if rest.get(plain) != Some(&b'\\') {
            break;
        }
        position = any_escape(text, position, out).map_err(|error| error.at(position))?;
        position = common_escapes(&text[..position.max(run.end)], position, quote, out);
    }
    Ok(position)
}

/// Reads plain bytes, named escapes and three octal digits, up to anything else or nearly to the end of `text`.
///
/// It takes a window at a time. Each mask has a bit for each place in the window.
fn common_escapes(text: &[u8], mut position: usize, quote: u8, out: &mut Vec<u8>) -> usize {
    // An escape that starts here or later may not end inside the window.
    const LATE: u32 = WINDOW as u32 - 4;
    while let Some(window) = text[position..].first_chunk() {
        let (mut values, is_octal) = read_as_octal(window);
        let escapes = escapes_among(mask(window, [b'\\']));
        let octals = escapes & mask(&is_octal, [u8::MAX]);
        let mut stops = mask(window, [quote, b'\n']) | u64::MAX << LATE;
        let mut others = escapes & !octals;
        while others != 0 {
            let place = others.trailing_zeros() as usize;
            values[place] = NAMED[usize::from(window[place + 1])];
            stops |= u64::from(values[place] == 0) << place;
            others &= others - 1;
        }
        let starts = !(escapes << 1 | octals << 2 | octals << 3);
        let stop = (starts & stops).trailing_zeros();
        append_chosen(&values, starts & ((1 << stop) - 1), out);
        position += stop as usize;
        if stop < LATE {
            break;
        }
    }
    position
}

const WINDOW: usize = 64;

/// For each place, the value of the octal escape that could start there, or else its byte; and 255 where it is the
/// former. Without branches, this compiles to vector instructions.
#[inline(always)]
fn read_as_octal(window: &[u8; WINDOW + 3]) -> ([u8; WINDOW], [u8; WINDOW]) {
    let (mut values, mut marks) = ([0; WINDOW], [0; WINDOW]);
    for place in 0..WINDOW {
        let [first, high, middle, low] = [0, 1, 2, 3].map(|step| window[place + step]);
        let [high, middle, low] = [high, middle, low].map(|digit| digit ^ b'0');
        let is_octal = (first == b'\\') & (high & 0xFC | (middle | low) & 0xF8 == 0);
        marks[place] = u8::from(is_octal).wrapping_neg();
        values[place] = (high << 6 | middle << 3 | low) & marks[place] | first & !marks[place];
    }
    (values, marks)
}

/// The places of a window that have one of the bytes `wanted`.
#[inline(always)]
fn mask<const N: usize>(window: &[u8], wanted: [u8; N]) -> u64 {
    let (blocks, set) = (window[..WINDOW].as_chunks().0, ByteSet(wanted.map(|byte| byte..=byte)));
    blocks.iter().rev().fold(0, |later, &block| later << 16 | u64::from(set.mask(block)))
}

/// The backslashes that start an escape, which the second of a pair does not.
#[inline(always)]
fn escapes_among(mut backslashes: u64) -> u64 {
    while let seconds @ 1.. = backslashes & backslashes << 1 {
        backslashes ^= 1 << seconds.trailing_zeros();
    }
    backslashes
}

/// Appends the values whose bits are set. It takes eight at a time, so that the processor can foresee the loop's end.
#[inline(always)]
fn append_chosen(values: &[u8; WINDOW], mut chosen: u64, out: &mut Vec<u8>) {
    let (start, count) = (out.len(), chosen.count_ones() as usize);
    out.extend_from_slice(&[0; WINDOW]);
    for eight in out[start..].as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8)) {
        for slot in eight {
            *slot = values[chosen.trailing_zeros() as usize % WINDOW];
            chosen &= chosen.wrapping_sub(1);
        }
    }
    out.truncate(start + count);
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
