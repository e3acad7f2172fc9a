//! The tokens of MLIR, borrowed from the input. The parser asks for each by kind, because what a
//! run of bytes means (`2x3xf32`, `0x1F`) depends on where it stands.

use std::borrow::Cow;

use super::name::Name;
use crate::base::error::{Error, Result, quoted};
use crate::base::scan::{self, ByteSet};

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    text: &'a [u8],
    /// Always from the start of a token on, or empty.
    rest: &'a [u8],
    /// How many bytes follow the last token.
    after_token: usize,
}

/// The bytes that may continue a bare identifier.
const BARE: ByteSet<6> = ByteSet([b'0'..=b'9', b'a'..=b'z', b'A'..=b'Z', b'_'..=b'_', b'$'..=b'$', b'.'..=b'.']);

/// Whether a byte starts neither white space nor a comment.
#[inline(always)]
fn starts_token(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let mut table = [true; 256];
        let mut blank = 0;
        while blank <= b' ' as usize {
            table[blank] = false;
            blank += 1;
        }
        table[b'/' as usize] = false;
        table
    };
    TABLE[usize::from(byte)]
}

/// Skips white space and comments.
fn after_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b'\n', line @ ..] => &line[scan::indentation(line)..],
            [b' ' | b'\t' | b'\r', rest @ ..] => rest,
            [b'/', b'/', ..] => &text[memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())..],
            _ => return text,
        };
    }
}

/// Where the first quote, backslash or line break is. Most strings are names, and a few are megabytes of hex.
#[inline(always)]
fn string_stop(text: &[u8]) -> Option<usize> {
    const LONGEST_NAME: usize = 128;
    let near = scan::find(&text[..text.len().min(LONGEST_NAME)], *b"\"\\\n");
    near.or_else(|| memchr::memchr3(b'"', b'\\', b'\n', text))
}

/// Whether `name` can stand without quotes, as a key or after `@`.
pub fn is_bare_identifier(name: &[u8]) -> bool {
    name.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_') && BARE.has_all(name)
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], start: usize) -> Self {
        Self { text, rest: after_blanks(&text[start..]), after_token: text.len() - start }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub fn token_end(&self) -> usize {
        self.text.len() - self.after_token
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The text from `start` to the end of the last token.
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.token_end()]
    }

    /// Takes `len` bytes as a token, and goes on to the next.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) -> &'a [u8] {
        let (token, rest) = self.rest.split_at(len);
        self.after_token = rest.len();
        // Most tokens are followed by another, or by one blank and another.
        self.rest = match *rest {
            [next, ..] if starts_token(next) => rest,
            [b' ' | b'\n', next, ..] if starts_token(next) => &rest[1..],
            _ => after_blanks(rest),
        };
        token
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    #[inline(always)]
    pub fn sees(&self, punctuation: &str) -> bool {
        self.rest.starts_with(punctuation.as_bytes())
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: &str) -> bool {
        let found = self.sees(punctuation);
        if found {
            self.advance(punctuation.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected_token(punctuation)) }
    }

    #[inline(always)]
    fn run(&self, skip: usize, belongs: impl Fn(u8) -> bool) -> usize {
        let rest = &self.rest[skip..];
        skip + rest.iter().position(|&byte| !belongs(byte)).unwrap_or(rest.len())
    }

    /// The bare identifier that comes next, without taking it. Empty if none does.
    #[inline]
    pub fn peek_word(&self) -> &'a [u8] {
        let starts_word = self.peek().is_some_and(|first| first.is_ascii_alphabetic() || first == b'_');
        &self.rest[..if starts_word { BARE.run_len(self.rest) } else { 0 }]
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.advance(self.peek_word().len())
    }

    #[inline(always)]
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let goes_on = || self.rest.get(keyword.len()).is_some_and(|&byte| BARE.has(byte));
        self.sees(keyword) && !goes_on() && self.eat(keyword)
    }

    pub fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.expected_token(keyword)) }
    }

    /// `%name`, `#name`, `!name` or `^name`, with its prefix.
    #[inline(always)]
    pub fn prefixed(&mut self, prefix: u8, what: &str) -> Result<Name<'a>> {
        if self.peek() == Some(prefix)
            && let name = Name::at_start_of(self.rest)
            && name.text.len() > 1
        {
            self.advance(name.text.len());
            return Ok(name);
        }
        Err(self.expected(what))
    }

    /// Decimal digits only, as in a shape.
    #[inline]
    pub fn decimal<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        let digits = &self.rest[..self.run(0, |byte| byte.is_ascii_digit())];
        let value =
            digits.iter().try_fold(0u64, |value, &digit| value.checked_mul(10)?.checked_add(u64::from(digit - b'0')));
        let value = value.filter(|_| !digits.is_empty()).and_then(|value| T::try_from(value).ok());
        let value = value.ok_or_else(|| self.expected(what))?;
        self.advance(digits.len());
        Ok(value)
    }

    /// An integer, hex or float literal without its sign. Empty if none comes next.
    #[inline]
    pub fn number(&mut self) -> &'a [u8] {
        let digits = |from| self.run(from, |byte| byte.is_ascii_digit());
        let rest = self.rest;
        if matches!(rest, [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit()) {
            return self.advance(self.run(2, |byte| byte.is_ascii_hexdigit()));
        }
        let mut len = digits(0);
        if len > 0 && rest.get(len) == Some(&b'.') {
            len = digits(len + 1);
            match rest[len..] {
                [b'e' | b'E', b'0'..=b'9', ..] => len = digits(len + 1),
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => len = digits(len + 2),
                _ => {}
            }
        }
        self.advance(len)
    }

    /// The value of a string literal.
    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let Some(body) = self.rest.strip_prefix(b"\"") else { return Err(self.expected("a string")) };
        let (mut value, mut done) = (Vec::new(), 0);
        loop {
            let stop = string_stop(&body[done..]).map_or(body.len(), |found| done + found);
            let (escaped, len) = match body[stop..] {
                [b'"', ..] if done == 0 => return Ok(Cow::Borrowed(&self.advance(stop + 2)[1..=stop])),
                [b'"', ..] => {
                    value.extend_from_slice(&body[done..stop]);
                    self.advance(stop + 2);
                    return Ok(Cow::Owned(value));
                }
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', high, low, ..] if let Ok([byte]) = const_hex::decode_to_array([high, low]) => (byte, 3),
                [b'\\', ..] => {
                    return Err(Error::new("unknown escape in string literal").at(self.position() + 1 + stop));
                }
                _ => return Err(Error::new("expected '\"' in string literal").at(self.position())),
            };
            value.extend_from_slice(&body[done..stop]);
            value.push(escaped);
            done = stop + len;
        }
    }

    /// Takes `opener`, its closing bracket and whatever is between. `->` closes nothing, and inside
    /// further brackets `<=` and `>=` are comparisons.
    pub fn bracketed(&mut self, opener: &str) -> Result<()> {
        let start = self.position();
        self.expect(opener)?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.rest {
                [] => return Err(Error::new(format!("this '{opener}' is never closed")).at(start)),
                [b'"', ..] => {
                    self.string()?;
                }
                [b'-', b'>', ..] | [b'<' | b'>', b'=', ..] if depth > 1 || self.sees("-") => {
                    self.advance(2);
                }
                [byte, ..] => {
                    depth = depth + usize::from(b"<([{".contains(byte)) - usize::from(b">)]}".contains(byte));
                    self.advance(self.run(1, |byte| !b"<([{>)]}\"-/".contains(&byte) && depth > 0));
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn expected_token(&self, token: &str) -> Error {
        self.expected(&format!("'{token}'"))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let rest = &self.rest[..self.rest.len().min(32)];
        match rest.split(u8::is_ascii_whitespace).next().unwrap_or_default() {
            [] => Error::new(format!("expected {what}, found the end of the text")).at(self.token_end()),
            token => Error::new(format!("expected {what}, found {}", quoted(&String::from_utf8_lossy(token))))
                .at(self.position()),
        }
    }
}
