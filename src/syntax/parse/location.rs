//! Locations.

use super::Parser;
use super::alias::Target;
use crate::base::error::{Error, Result};
use crate::ir::{Loc, LocData};
use crate::syntax::Lines;

impl Parser<'_> {
    /// [ "loc(" ( alias | location ) ")" ], after an op or an argument.
    #[inline]
    pub(super) fn trailing_location(&mut self) -> Result<Option<Loc>> {
        if !self.lexer.eat_keyword("loc") {
            return Ok(None);
        }
        self.lexer.expect("(")?;
        let start = self.lexer.position();
        let loc = match self.lexer.peek() {
            Some(b'#') => {
                self.lexer.prefixed(b'#', "a location").and_then(|name| self.deferred_location(name, start))?
            }
            _ => self.location()?,
        };
        self.lexer.expect(")")?;
        Ok(Some(loc))
    }

    /// The location of a byte of the text, if the file has a name.
    pub(super) fn place_in_file(&mut self, offset: usize) -> Loc {
        let Some((path, lines)) = &mut self.file else { return Loc::UNKNOWN };
        let (line, column) = lines.get_or_insert_with(|| Lines::of(self.text)).line_and_column(offset);
        self.ir.add_location(LocData::File { path: *path, line: line as u32, column: column as u32 })
    }

    /// Whether an operation has a location shows only after its regions, so this waits for the end.
    pub(super) fn locate_the_unlocated(&mut self) {
        if self.file.is_none() {
            return;
        }
        for operation in self.ir.all_made() {
            if self.ir[operation].loc == self.unlocated {
                self.ir[operation].loc = self.place_in_file(self.ir[operation].offset);
            }
        }
    }

    #[inline]
    fn location(&mut self) -> Result<Loc> {
        if self.lexer.sees("#") {
            return self.location_alias();
        }
        Ok(match self.location_data()? {
            LocData::Unknown => Loc::UNKNOWN,
            data => self.ir.add_location(data),
        })
    }

    fn location_alias(&mut self) -> Result<Loc> {
        let start = self.lexer.position();
        let name = self.lexer.prefixed(b'#', "a location")?;
        match self.alias(name, start)? {
            Target::Loc(loc) => Ok(loc),
            _ => Err(Error::new("expected a location, but this alias is another attribute").at(start)),
        }
    }

    /// location = alias | "unknown" | string ":" line ":" column | string [ "(" location ")" ]
    ///          | "callsite(" location "at" location ")" | "fused" [ "<" attribute ">" ] "[" locations "]"
    pub(super) fn location_data(&mut self) -> Result<LocData> {
        self.nested(|parser| match parser.lexer.peek() {
            Some(b'"') => parser.name_or_file(),
            Some(b'#') => parser.location_alias().map(|loc| parser.ir[loc]),
            _ if parser.lexer.eat_keyword("fused") => parser.fused(),
            _ if parser.lexer.eat_keyword("unknown") => Ok(LocData::Unknown),
            _ if parser.lexer.eat_keyword("callsite") => {
                parser.lexer.expect("(")?;
                let callee = parser.location()?;
                parser.lexer.expect_keyword("at")?;
                let caller = parser.location()?;
                parser.lexer.expect(")")?;
                Ok(LocData::CallSite { callee, caller })
            }
            _ => Err(parser.lexer.expected("a location")),
        })
    }

    fn name_or_file(&mut self) -> Result<LocData> {
        let text = self.ir.add_location_text(&[&self.lexer.string()?]);
        if self.lexer.eat(":") {
            let line = self.lexer.decimal("a line number")?;
            let column = if self.lexer.eat(":") { self.lexer.decimal("a column number")? } else { 0 };
            // Of a range, the start is enough.
            if self.lexer.eat_keyword("to") {
                self.lexer.number();
                self.lexer.expect(":")?;
                self.lexer.decimal::<u32>("a column number")?;
            }
            return Ok(LocData::File { path: text, line, column });
        }
        let mut child = Loc::UNKNOWN;
        if self.lexer.eat("(") {
            child = self.location()?;
            self.lexer.expect(")")?;
        }
        Ok(LocData::Name { name: text, child })
    }

    fn fused(&mut self) -> Result<LocData> {
        let mut metadata = None;
        if self.lexer.eat("<") {
            metadata = Some(self.attribute()?);
            self.lexer.expect(">")?;
        }
        self.lexer.expect("[")?;
        let mark = self.scratch_locations.len();
        self.list("]", |parser| parser.location().map(|part| parser.scratch_locations.push(part)))?;
        let fused = self.ir.fuse(metadata, &self.scratch_locations[mark..]);
        self.scratch_locations.truncate(mark);
        Ok(fused)
    }
}
