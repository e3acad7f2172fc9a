//! The names of SSA values.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::ascii;
use super::name_map::NameMap;
use crate::base::error::{Error, Result, quoted};
use crate::ir::{Value, Values};
use crate::syntax::name::Name;

pub struct Scopes<'a> {
    /// A name stays after its region has closed, unseen.
    names: NameMap<'a, Definition>,
    /// By the number of the region.
    is_closed: Vec<bool>,
    /// Names of open regions that an isolated one has taken for itself.
    shadowed: Vec<(Name<'a>, Definition)>,
    current: RegionNumber,
    isolated: Isolated<'a>,
}

/// Regions are numbered as they are entered, from one, so that a name without a definition takes no more room.
type RegionNumber = NonZeroU32;

#[derive(Clone, Copy)]
struct Definition {
    values: Values,
    region: RegionNumber,
}

/// The innermost region that sees no outer values.
struct Isolated<'a> {
    region: RegionNumber,
    first_shadowed: usize,
    early_uses: BTreeMap<&'a [u8], Vec<EarlyUse>>,
}

/// A use of a name that is not defined yet.
pub struct EarlyUse {
    /// Which of the name's values it asks for.
    pub number: usize,
    pub stand_in: Value,
    pub offset: usize,
    /// Which operand of its user it is.
    pub operand: usize,
}

/// What to go back to at the end of a region.
pub struct Outer<'a>(RegionNumber, Option<Isolated<'a>>);

impl<'a> Scopes<'a> {
    /// The outermost region never closes.
    pub fn new(text_len: usize) -> Self {
        let (is_closed, current) = (vec![false; 2], RegionNumber::MIN);
        let isolated = Isolated { region: current, first_shadowed: 0, early_uses: BTreeMap::new() };
        Self { names: NameMap::new(text_len), is_closed, shadowed: Vec::new(), current, isolated }
    }

    #[inline(always)]
    pub fn get(&self, name: Name<'a>) -> Option<Values> {
        let Definition { values, region } = self.names.get(name)?;
        (region >= self.isolated.region && !self.is_closed[region.get() as usize]).then_some(values)
    }

    pub fn note_early_use(&mut self, name: Name<'a>, early: EarlyUse) {
        self.isolated.early_uses.entry(name.text).or_default().push(early);
    }

    #[inline]
    pub fn has_early_uses(&self) -> bool {
        !self.isolated.early_uses.is_empty()
    }

    pub fn take_early_uses(&mut self, name: Name<'a>) -> Vec<EarlyUse> {
        self.isolated.early_uses.remove(name.text).unwrap_or_default()
    }

    #[inline(always)]
    pub fn define(&mut self, name: Name<'a>, values: Values, offset: usize) -> Result<()> {
        let earlier = self.names.entry(name).replace(Definition { values, region: self.current });
        if let Some(earlier) = earlier.filter(|earlier| !self.is_closed[earlier.region.get() as usize]) {
            if earlier.region >= self.isolated.region {
                return Err(Error::new(format!("redefinition of SSA value {}", quoted(&ascii(name.text)))).at(offset));
            }
            self.shadowed.push((name, earlier));
        }
        Ok(())
    }

    /// Grows with each region that is entered.
    pub fn region_count(&self) -> usize {
        self.is_closed.len()
    }

    pub fn enter_region(&mut self, is_isolated: bool) -> Outer<'a> {
        let region = RegionNumber::new(self.is_closed.len() as u32).expect("the outermost is there");
        self.is_closed.push(false);
        let isolated = Isolated { region, first_shadowed: self.shadowed.len(), early_uses: BTreeMap::new() };
        let isolated = is_isolated.then(|| std::mem::replace(&mut self.isolated, isolated));
        Outer(std::mem::replace(&mut self.current, region), isolated)
    }

    pub fn leave_region(&mut self, Outer(region, isolated): Outer<'a>) -> Result<()> {
        self.is_closed[std::mem::replace(&mut self.current, region).get() as usize] = true;
        let Some(isolated) = isolated else { return Ok(()) };
        self.finish()?;
        for (name, outer) in self.shadowed.drain(self.isolated.first_shadowed..) {
            *self.names.entry(name) = Some(outer);
        }
        self.isolated = isolated;
        Ok(())
    }

    /// Fails if a name was used and never defined.
    pub fn finish(&self) -> Result<()> {
        match self.isolated.early_uses.iter().map(|(name, uses)| (uses[0].offset, name)).min() {
            Some((offset, name)) => {
                Err(Error::new(format!("use of undeclared SSA value name {}", quoted(&ascii(name)))).at(offset))
            }
            None => Ok(()),
        }
    }
}
