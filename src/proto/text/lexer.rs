//! The tokens of protobuf text. The parser knows what it expects, so it asks for each by kind.

use super::escape;
use crate::base::error::{Error, Result, quoted};
use crate::base::scan;

pub struct Lexer<'a> {
    text: &'a [u8],
    /// Always at the start of a token, or at the end.
    position: usize,
}

static IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_');
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], start: usize) -> Self {
        let mut lexer = Self { text, position: 0 };
        lexer.move_to(start);
        lexer
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    /// Goes on to the first token at or after `position`.
    #[inline(always)]
    pub fn move_to(&mut self, mut position: usize) {
        while let Some(&byte) = self.text.get(position) {
            match byte {
                b'\n' => {
                    position += 1;
                    // Indentation is nearly half of a printed graph.
                    position += scan::indentation(&self.text[position..]);
                }
                b' ' | b'\t' | b'\r' | 0x0B | 0x0C => position += 1,
                b'#' => {
                    position +=
                        memchr::memchr2(b'\n', b'\r', &self.text[position..]).unwrap_or(self.text.len() - position)
                }
                _ => break,
            }
        }
        self.position = position;
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.position).copied()
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == Some(punctuation);
        if found {
            self.move_to(self.position + 1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected_token(punctuation)) }
    }

    /// Takes the bytes that `belongs` accepts, which may be none.
    #[inline(always)]
    pub fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let token = &rest[..rest.iter().position(|&byte| !belongs(byte)).unwrap_or(rest.len())];
        self.move_to(self.position + token.len());
        token
    }

    #[inline(always)]
    pub fn identifier(&mut self) -> &'a [u8] {
        self.take_while(|byte| IS_WORD[usize::from(byte)])
    }

    /// A number without its sign, or a word such as `inf` or `DT_FLOAT`.
    #[inline]
    pub fn number_or_word(&mut self) -> &'a [u8] {
        self.take_while(|byte| IS_WORD[usize::from(byte)] || matches!(byte, b'.' | b'+' | b'-'))
    }

    /// Appends the value of one or more adjacent string literals.
    pub fn string(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if !matches!(self.peek(), Some(b'"' | b'\'')) {
            return Err(self.expected("a string"));
        }
        while matches!(self.peek(), Some(b'"' | b'\'')) {
            self.move_to(escape::unescape(self.text, self.position, out)?);
        }
        Ok(())
    }

    #[cold]
    fn expected_token(&self, punctuation: u8) -> Error {
        self.expected(&format!("'{}'", char::from(punctuation)))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let token = self.rest().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let found = match token.len() {
            0 => "the end of the text".to_owned(),
            len => quoted(&String::from_utf8_lossy(&token[..len.min(40)])),
        };
        Error::new(format!("expected {what}, found {found}")).at(self.position)
    }
}
