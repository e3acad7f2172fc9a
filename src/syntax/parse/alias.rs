//! `#name = ...` and `!name = ...`, and the limits that keep a chain of them from exploding.

use super::name_map::NameMap;
use super::{Parser, ascii};
use crate::error::{Error, Result, bail, quoted};
use crate::ir::{Attr, Loc, LocData, Type};
use crate::limits;
use crate::syntax::lexer::{Lexer, Name};

#[derive(Clone, Copy)]
pub enum Target {
    Attr(Attr),
    Type(Type),
    Loc(Loc),
}

#[derive(Clone, Copy)]
struct Alias {
    target: Target,
    /// `None` for a location that is used but not yet defined.
    depth: Option<u16>,
    /// The bytes of text that it stands for; while undefined, where it was first used.
    size: usize,
}

pub struct Aliases<'a> {
    by_name: NameMap<'a, Alias>,
    undefined: usize,
    /// The deepest nesting since the current definition began.
    deepest: usize,
    /// The bytes that all uses of aliases so far stand for.
    expanded: usize,
    most_expanded: usize,
}

impl<'a> Aliases<'a> {
    pub fn new(text_len: usize) -> Self {
        let most_expanded = limits::ALIAS_EXPANSION.saturating_add(text_len.saturating_mul(limits::ALIAS_RATIO));
        Self { by_name: NameMap::new(text_len), undefined: 0, deepest: 0, expanded: 0, most_expanded }
    }

    #[inline]
    pub fn reach_depth(&mut self, depth: usize) -> Result<()> {
        if depth > limits::MLIR_DEPTH {
            bail!("this nests more than {} deep", limits::MLIR_DEPTH);
        }
        self.deepest = self.deepest.max(depth);
        Ok(())
    }

    /// What `name` stands for, if it is defined.
    #[inline]
    pub fn expand(&mut self, name: Name, depth: usize) -> Result<Option<Target>> {
        let Some(Alias { target, depth: Some(own_depth), size }) = self.by_name.get(name) else { return Ok(None) };
        self.reach_depth(depth + usize::from(own_depth))?;
        self.expanded += size;
        if self.expanded > self.most_expanded {
            bail!("aliases expand to more than {} bytes", self.most_expanded);
        }
        Ok(Some(target))
    }

    pub fn finish(&self, text: &[u8]) -> Result<()> {
        if self.undefined == 0 {
            return Ok(());
        }
        let uses = self.by_name.values().filter(|alias| alias.depth.is_none()).map(|alias| alias.size);
        let Some(first_use) = uses.min() else { return Ok(()) };
        let name = Lexer::new(text, first_use).prefixed(b'#', "a location")?.text;
        Err(Error::new(format!("location alias {} was never defined", quoted(&ascii(name)))).at(first_use))
    }
}

impl<'a> Parser<'a> {
    /// An op's location may name an alias that the end of the file defines.
    #[inline(always)]
    pub(super) fn deferred_location(&mut self, name: Name<'a>, start: usize) -> Result<Loc> {
        let (alias, _) = self.aliases.by_name.get_or_insert(name, || {
            self.aliases.undefined += 1;
            Alias { target: Target::Loc(self.module.add_location(LocData::Unknown)), depth: None, size: start }
        });
        match alias.target {
            Target::Loc(loc) => Ok(loc),
            _ => Err(Error::new(format!("{} is no location", quoted(&ascii(name.text)))).at(start)),
        }
    }

    /// alias-definition = "#" name "=" ( attribute | "loc(" location ")" ) | "!" name "=" type
    pub(super) fn alias_definition(&mut self) -> Result<()> {
        let start = self.lexer.position();
        let is_type = self.lexer.sees("!");
        let name = self.lexer.prefixed(if is_type { b'!' } else { b'#' }, "the name of an alias")?;
        let refuse = |cause: &str| Err(Error::new(format!("alias {} {cause}", quoted(&ascii(name.text)))).at(start));
        if name.text.contains(&b'.') {
            return refuse("has a '.', which is kept for the names of dialects");
        }
        self.lexer.expect("=")?;
        let expanded_before = self.aliases.expanded;
        self.aliases.deepest = 0;
        let mut location = None;
        let target = if is_type {
            Target::Type(self.ty()?)
        } else if self.lexer.eat_keyword("loc") {
            self.lexer.expect("(")?;
            location = Some(self.location_data()?);
            self.lexer.expect(")")?;
            Target::Loc(Loc::UNKNOWN)
        } else {
            Target::Attr(self.attribute()?)
        };
        let borrowed = self.aliases.expanded - expanded_before;
        if borrowed > limits::ALIAS_EXPANSION {
            return refuse(&format!("expands to more than {} bytes", limits::ALIAS_EXPANSION));
        }
        let (depth, size) = (Some(self.aliases.deepest as u16), self.lexer.token_end() - start + borrowed);
        let (alias, is_new) = self.aliases.by_name.get_or_insert(name, || Alias {
            target: location.map_or(target, |data| Target::Loc(self.module.add_location(data))),
            depth,
            size,
        });
        match (*alias, location) {
            _ if is_new => {}
            (Alias { target: target @ Target::Loc(loc), depth: None, .. }, Some(data)) => {
                *alias = Alias { target, depth, size };
                self.module.set_location(loc, data);
                self.aliases.undefined -= 1;
            }
            (Alias { depth: None, .. }, _) => return refuse("is used as a location, but is none"),
            _ => return refuse("is defined twice"),
        }
        Ok(())
    }

    /// Reads the rest of the text by itself. Returns whether it was all locations that need nothing before them.
    pub(super) fn only_locations(&mut self) -> bool {
        let is_read =
            std::iter::from_fn(|| self.lexer.sees("#").then(|| self.alias_definition())).all(|outcome| outcome.is_ok());
        let is_location = |alias: &Alias| matches!(alias.target, Target::Loc(_));
        is_read
            && self.lexer.peek().is_none()
            && !self.module.has_location_metadata()
            && self.aliases.by_name.values().all(is_location)
    }

    /// Takes what `other` found with [`Self::only_locations`] in place of reading the rest of the
    /// text, unless there is an error to report.
    pub(super) fn adopt_locations(&mut self, other: &Self) {
        let mut fills = Vec::with_capacity(self.aliases.undefined);
        for pair in self.aliases.by_name.paired_with(&other.aliases.by_name) {
            match pair {
                (
                    Alias { target: Target::Loc(own), depth: None, .. },
                    Some(Alias { target: Target::Loc(theirs), .. }),
                ) => fills.push((own, theirs)),
                (Alias { depth: Some(_), .. }, None) => {}
                _ => return,
            }
        }
        self.module.fill_locations(&other.module, &fills);
        (self.aliases.undefined, self.lexer) = (0, other.lexer);
    }

    /// What the alias `name`, which began at `start`, stands for.
    #[inline]
    pub(super) fn alias(&mut self, name: Name, start: usize) -> Result<Target> {
        let target = self.aliases.expand(name, self.depth).map_err(|error| error.at(start))?;
        target.ok_or_else(|| {
            Error::new(format!("undefined symbol alias id {}", quoted(&ascii(&name.text[1..])))).at(start)
        })
    }
}
