//! Parses MLIR text. Each grammar area has a file; the productions stand above the functions.

mod alias;
mod attr;
mod dense;
mod executor;
mod func;
mod location;
mod name_map;
mod op;
mod repeats;
mod scope;
mod split;
mod types;

use bytes::Bytes;

use self::alias::Aliases;
use self::repeats::Repeats;
use self::scope::Scopes;
use self::split::{Appendix, Borrowed, Split};
use super::lexer::Lexer;
use super::name::Name;
use crate::base::content::Content;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::ir::{Loc, Module, NewOp, Op, OpKind, Type, Value, Values};

/// Parses `text` from byte `start` on. Large tensors stay slices of it. Errors carry a byte offset.
pub fn parse(text: &Bytes, start: usize) -> Result<Module> {
    let split = Split::of(text, start);
    let appendix = split.map_or(text.len(), |split| split.appendix);
    let nodes = expected_lines(&text[start..appendix]);
    let mut parser = Parser { split, ..Parser::new(text, start, nodes) };
    parser.reserve_locations(nodes, expected_lines(&text[appendix..]), 0);
    parser.whole()
}

/// A guess from samples all over the text, to take room for.
fn expected_lines(text: &[u8]) -> usize {
    const STEP: usize = 16;
    let samples = text.chunks(text.len() / 4096 + 256).step_by(STEP);
    let lines = STEP * samples.map(|sample| memchr::memchr_iter(b'\n', sample).count()).sum::<usize>();
    (lines + lines / 16).min(text.len() / 32)
}

struct Parser<'a> {
    text: &'a Bytes,
    lexer: Lexer<'a>,
    module: Module,
    aliases: Aliases<'a>,
    scopes: Scopes<'a>,
    repeats: Repeats<'a>,
    /// The names before the ops being parsed, innermost last, each with its number of results.
    result_names: Vec<(Name<'a>, usize)>,
    /// The operands of the ops being parsed, innermost last, each with its place.
    operands: Vec<(Value, usize)>,
    scratch_values: Vec<Value>,
    scratch_types: Vec<Type>,
    scratch_locations: Vec<Loc>,
    depth: usize,
    spare_results: usize,
    /// Where the top-level op that is being parsed starts.
    top_level_start: usize,
    /// Until a region uses it.
    split: Option<Split>,
    appendix: Option<Appendix<'a>>,
    /// Only the parser of the later part of a split has this.
    borrowed: Option<Vec<Borrowed<'a>>>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a Bytes, start: usize, expected_ops: usize) -> Self {
        Self {
            text,
            lexer: Lexer::new(text, start),
            module: Module::with_room(expected_ops),
            aliases: Aliases::new(text.len()),
            scopes: Scopes::new(text.len()),
            repeats: Repeats::default(),
            result_names: Vec::new(),
            operands: Vec::new(),
            scratch_values: Vec::new(),
            scratch_types: Vec::new(),
            scratch_locations: Vec::new(),
            depth: 0,
            spare_results: limits::SPARE_RESULTS + text.len(),
            top_level_start: start,
            split: None,
            appendix: None,
            borrowed: None,
        }
    }

    /// Without an appendix of aliases, the ops have their locations inline.
    fn reserve_locations(&mut self, nodes: usize, aliases: usize, appendix_len: usize) {
        match aliases {
            0 => self.module.reserve_locations(3 * nodes, 48 * nodes),
            _ => self.module.reserve_locations(nodes + aliases, appendix_len.saturating_sub(24 * aliases)),
        }
    }

    /// top-level = { operation | alias-definition | file-metadata }, of those that start before `end`
    fn top_level(&mut self, ops: &mut Vec<Op>, end: usize) -> Result<()> {
        while self.lexer.position() < end {
            match self.lexer.peek() {
                Some(b'#' | b'!') => self.alias_definition()?,
                _ if self.lexer.eat("{-#") => self.file_metadata()?,
                _ => {
                    self.top_level_start = self.lexer.position();
                    ops.push(self.operation()?);
                    self.adopt_appendix();
                }
            }
        }
        Ok(())
    }

    /// Ops that are not one module get a module around them.
    fn whole(mut self) -> Result<Module> {
        let mut ops = Vec::new();
        self.top_level(&mut ops, self.text.len())?;
        self.scopes.finish()?;
        self.aliases.finish(self.text)?;
        self.module.root = match ops[..] {
            [] => return Err(Error::new("the text holds no operation")),
            [only] if self.module[only].kind() == OpKind::Module => only,
            _ => {
                let regions = &[self.module.new_region(Values::default(), &[], &ops)];
                self.module.add_op(NewOp { regions, offset: self.module[ops[0]].offset, ..NewOp::of(OpKind::Module) })
            }
        };
        Ok(self.module)
    }

    /// file-metadata = "{-#" section ":" "{" dialect ":" "{" key ":" value, ... "}", ... "}", ... "#-}"
    fn file_metadata(&mut self) -> Result<()> {
        self.list("#-}", |parser| {
            parser.key()?;
            parser.lexer.expect(":")?;
            parser.lexer.expect("{")?;
            parser.list("}", |parser| {
                let dialect = parser.key()?;
                parser.lexer.expect(":")?;
                parser.lexer.expect("{")?;
                parser.list("}", |parser| parser.resource(&parser.module[dialect] == "builtin"))
            })
        })
    }

    fn resource(&mut self, is_blob: bool) -> Result<()> {
        let key = self.key()?;
        self.lexer.expect(":")?;
        if !is_blob {
            return self.attribute().map(drop);
        }
        // The first four bytes give the alignment, which does not matter here.
        let start = self.lexer.position();
        let digits = self.string_bytes()?;
        let blob =
            (digits.starts_with(b"0x") && digits.len() >= 10).then(|| Content::hex(digits.slice(10..))).flatten();
        self.module.resources.insert(key, blob.ok_or_else(|| Error::new("expected a hex string blob").at(start))?);
        Ok(())
    }

    /// Parses `item, item, ...` up to and with `closer`. The list may be empty.
    #[inline]
    fn list(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.lexer.eat(closer) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.lexer.eat(closer) {
                return Ok(());
            } else if !self.lexer.eat(",") {
                return Err(self.lexer.expected(&format!("',' or '{closer}'")));
            }
        }
    }

    /// Like [`Self::list`], keeping the items.
    fn collect<T>(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.list(closer, |parser| item(parser).map(|value| items.push(value)))?;
        Ok(items)
    }

    /// Runs a production that can contain itself.
    #[inline]
    fn nested<T>(&mut self, production: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        self.aliases.reach_depth(self.depth).map_err(|error| error.at(self.lexer.position()))?;
        let result = production(self);
        self.depth -= 1;
        result
    }

    /// A string's value, as a slice of the input unless it has escapes.
    fn string_bytes(&mut self) -> Result<Bytes> {
        Ok(match self.lexer.string()? {
            std::borrow::Cow::Borrowed(value) => self.text.slice_ref(value),
            std::borrow::Cow::Owned(value) => value.into(),
        })
    }
}

/// Identifiers are ASCII, so this changes nothing.
fn ascii(token: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(token)
}
