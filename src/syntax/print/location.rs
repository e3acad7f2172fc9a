//! Locations.

use std::io;

use super::{Locations, Printer};
use crate::ir::{Loc, LocData};

impl Printer<'_> {
    /// A space and the location of an op or, never as an alias, of an argument.
    #[inline]
    pub(super) fn trailing_location(&mut self, loc: Loc, may_alias: bool) -> io::Result<()> {
        match self.style.locations {
            Locations::Hidden => Ok(()),
            Locations::Known if matches!(self.ir[loc], LocData::Unknown) => Ok(()),
            _ => {
                self.put(" ");
                self.whole_location(loc, may_alias)
            }
        }
    }

    #[inline]
    fn whole_location(&mut self, loc: Loc, may_alias: bool) -> io::Result<()> {
        if self.style.pretty_locations {
            return self.spell_location(loc);
        }
        self.put("loc(");
        if may_alias { self.location(loc) } else { self.spell_location(loc) }?;
        self.put(")");
        Ok(())
    }

    #[inline]
    fn location(&mut self, loc: Loc) -> io::Result<()> {
        match (self.aliases.number(loc), self.ir[loc]) {
            (Some(number), _) => {
                self.put("#loc");
                if number > 0 {
                    self.number(number);
                }
            }
            // Each node has two of these.
            (None, LocData::Name { name, child: Loc::UNKNOWN }) => self.string(self.ir.location_text(name)),
            (None, _) => self.spell_location(loc)?,
        }
        Ok(())
    }

    fn spell_location(&mut self, loc: Loc) -> io::Result<()> {
        let (ir, is_pretty) = (self.ir, self.style.pretty_locations);
        match ir[loc] {
            LocData::Unknown => self.put(if is_pretty { "[unknown]" } else { "unknown" }),
            LocData::File { path, line, column } => {
                if is_pretty {
                    self.put(ir.location_text(path))
                } else {
                    self.string(ir.location_text(path))
                }
                for number in [line, column] {
                    self.put(":");
                    self.number(number);
                }
            }
            LocData::Name { name, child } => {
                self.string(ir.location_text(name));
                if !matches!(ir[child], LocData::Unknown) {
                    self.put("(");
                    self.location(child)?;
                    self.put(")");
                }
            }
            LocData::CallSite { callee, caller } => {
                self.put(if is_pretty { "" } else { "callsite(" });
                self.location(callee)?;
                let is_short = matches!((ir[callee], ir[caller]), (LocData::Name { .. }, LocData::File { .. }));
                self.put(if is_pretty && !is_short { "\n at " } else { " at " });
                self.location(caller)?;
                self.put(if is_pretty { "" } else { ")" });
            }
            LocData::Fused { metadata, parts } => {
                self.put(if is_pretty { "" } else { "fused" });
                if let Some(metadata) = metadata {
                    self.put("<");
                    self.attr(metadata, false)?;
                    self.put(">");
                }
                self.put("[");
                self.try_comma_separated(ir.location_parts(parts).iter().copied(), Self::location)?;
                self.put("]");
            }
        }
        Ok(())
    }

    /// The aliases that go before the module, or those that go after it.
    pub(super) fn alias_definitions(&mut self, early: bool) -> io::Result<()> {
        for index in 0..self.aliases.order.len() {
            let loc = self.aliases.order[index];
            if self.aliases.is_early(loc) == early {
                self.location(loc)?;
                self.put(" = ");
                self.whole_location(loc, false)?;
                self.put("\n");
                self.flush_if_full()?;
            }
        }
        Ok(())
    }
}
