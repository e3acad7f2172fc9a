//! Most ops repeat the name, dictionaries and type of earlier ones, so these are known by their text.

use foldhash::HashMap;

use super::Parser;
use crate::error::Result;
use crate::ir::{Attr, Symbol, Type};
use crate::scan;

#[derive(Default)]
pub struct Repeats<'a> {
    op_names: HashMap<&'a [u8], Symbol>,
    dictionaries: HashMap<&'a [u8], Attr>,
    types: HashMap<&'a [u8], Type>,
}

/// Longer text is weights, which do not repeat.
const LONGEST: usize = 2048;

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn remembered_op_name(&mut self) -> Result<Symbol> {
        let len = scan::find(&self.ahead()[1..], *b"\"").map(|last| last + 2);
        self.remembered(len, |repeats| &mut repeats.op_names, Self::key)
    }

    #[inline]
    pub(super) fn remembered_dictionary(&mut self) -> Result<Attr> {
        let len = scan::find(self.ahead(), *b"}").map(|last| last + 1);
        self.remembered(len, |repeats| &mut repeats.dictionaries, Self::dictionary)
    }

    /// The type that runs to the op's location, or else to the end of the line.
    #[inline]
    pub(super) fn remembered_signature(&mut self) -> Result<Type> {
        let ahead = self.ahead();
        let next = |from: usize| scan::find(&ahead[from..], *b"l\n").map(|found| from + found);
        let end = std::iter::successors(next(0), |&last| next(last + 1))
            .find(|&end| ahead[end] == b'\n' || (ahead[end..].starts_with(b"loc(") && ahead[..end].ends_with(b" ")));
        self.remembered(end.map(|end| ahead[..end].trim_ascii_end().len()), |repeats| &mut repeats.types, Self::ty)
    }

    /// Any type. A tensor type runs to the last `>` of its first run of them.
    #[inline]
    pub(super) fn remembered_type(&mut self) -> Result<Type> {
        if !self.lexer.sees("tensor<") {
            return self.ty();
        }
        let ahead = self.ahead();
        let end = scan::find(ahead, *b">")
            .map(|first| first + ahead[first..].iter().take_while(|&&byte| byte == b'>').count());
        self.remembered(end, |repeats| &mut repeats.types, Self::ty)
    }

    #[inline]
    fn ahead(&self) -> &'a [u8] {
        &self.lexer.rest()[..self.lexer.rest().len().min(LONGEST)]
    }

    /// Runs `parse`, unless it once took exactly the next `len` bytes. A wrong `len` only costs time.
    #[inline(always)]
    fn remembered<T: Copy>(
        &mut self,
        len: Option<usize>,
        known: impl for<'m> Fn(&'m mut Repeats<'a>) -> &'m mut HashMap<&'a [u8], T>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (start, text) = (self.lexer.position(), &self.lexer.rest()[..len.unwrap_or(0)]);
        if let Some(&value) = known(&mut self.repeats).get(text) {
            self.lexer.advance(text.len());
            return Ok(value);
        }
        let expanded = self.aliases.expanded();
        let value = parse(self)?;
        // Each use of an alias must count against the limit.
        if self.lexer.token_end() == start + text.len() && self.aliases.expanded() == expanded {
            known(&mut self.repeats).insert(text, value);
        }
        Ok(value)
    }
}
