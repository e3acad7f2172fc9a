//! Gives values and blocks the names that MLIR's printer gives them.

use std::num::NonZeroU32;

use foldhash::HashMap;

use super::Style;
use crate::base::scan;
use crate::ir::{Block, Ir, Operation, Region, Value, Values};
use crate::syntax::Grammar;

/// Results that are printed together as `%name:3` differ only in their `index`.
#[derive(Clone, Copy, Default)]
pub struct Name {
    stem: u32,
    /// These two count from one, which makes a name as small as it can be.
    number: Option<NonZeroU32>,
    index: Option<NonZeroU32>,
}

impl Name {
    pub fn number(self) -> Option<u32> {
        self.number.map(|number| number.get() - 1)
    }

    /// `None` for a value that has its name to itself.
    pub fn index(self) -> Option<u32> {
        self.index.map(|index| index.get() - 1)
    }

    /// Whether it is the name of the argument before, with `.ctl`.
    pub fn is_argument_control(self) -> bool {
        self.index == Some(NonZeroU32::MAX)
    }
}

/// These two stems always have a number. The others get `_N` from their second use on.
const PLAIN: u32 = 0;
const ARGUMENT: u32 = 1;

#[derive(Default)]
pub struct Names {
    by_value: Vec<Name>,
    /// Each with its `%`, and with the `_` that goes before a number.
    stems: Vec<Box<[u8]>>,
    /// The first sixteen bytes of each stem.
    stem_blocks: Vec<[u8; 16]>,
    /// The numbers of the blocks that are not the first of their region.
    blocks: HashMap<Block, u32>,
    /// By operation: the one inside it that its custom form shows in place of its region.
    shown: Vec<Option<Operation>>,
}

impl Names {
    /// A region's values are named before those of the regions inside it. In the custom form
    /// sibling regions start from the same counters; in the generic form names are unique, and the
    /// last region comes first.
    pub fn assign(ir: &Ir, grammar: &Grammar, style: &Style) -> Self {
        let names = Self {
            by_value: vec![Name::default(); ir.value_count()],
            stems: vec![b"%"[..].into(), b"%arg"[..].into()],
            stem_blocks: Vec::new(),
            blocks: HashMap::default(),
            shown: vec![None; ir.operation_count()],
        };
        let (stem_numbers, is_used) = (HashMap::default(), vec![true; 2]);
        let (counters, is_generic) = (Counters::default(), style.generic);
        let (used, latest_stems) = (Vec::new(), [PLAIN; 2]);
        let lookalikes = Lookalikes::default();
        let mut namer =
            Namer { ir, grammar, is_generic, names, counters, stem_numbers, latest_stems, is_used, used, lookalikes };
        let mut pending = Vec::from_iter(ir.regions(ir.root).iter().map(|&region| (region, counters)));
        while let Some((region, outer)) = pending.pop() {
            if !is_generic {
                namer.go_back_to(outer);
            }
            let inner = namer.region(region);
            pending.extend(inner.into_iter().map(|region| (region, namer.counters)));
        }
        namer.names.stem_blocks = namer.names.stems.iter().map(|stem| scan::block(stem)).collect();
        namer.names
    }

    #[inline]
    pub fn of(&self, value: Value) -> Name {
        self.by_value[value.index()]
    }

    /// Appends what stands before the name's number.
    #[inline]
    pub fn put_start(&self, name: Name, out: &mut Vec<u8>) {
        let stem = &self.stems[name.stem as usize];
        let end = out.len() + stem.len() - usize::from(name.number.is_none());
        // A copy of a fixed size is one instruction.
        match self.stem_blocks[name.stem as usize] {
            block if stem.len() <= block.len() => out.extend_from_slice(&block),
            _ => out.extend_from_slice(stem),
        }
        out.truncate(end);
    }

    #[inline]
    pub fn shown_inside(&self, operation: Operation) -> Option<Operation> {
        self.shown[operation.index()]
    }

    pub fn block_number(&self, block: Block) -> u32 {
        self.blocks.get(&block).copied().unwrap_or(0)
    }
}

/// The numbers that come next, and how many stems have been used.
#[derive(Clone, Copy, Default)]
struct Counters {
    value: u32,
    argument: u32,
    conflict: u32,
    used_stems: usize,
}

struct Namer<'a> {
    ir: &'a Ir,
    grammar: &'a Grammar,
    is_generic: bool,
    names: Names,
    counters: Counters,
    stem_numbers: HashMap<Box<str>, u32>,
    /// The stems that were last given to an operation's first result, and to a later one.
    latest_stems: [u32; 2],
    /// By stem: whether a value that is visible here has it.
    is_used: Vec<bool>,
    /// Those stems, in the order of their first use.
    used: Vec<u32>,
    lookalikes: Lookalikes,
}

/// A stem such as `ctl_3` is spelled like the stem `ctl` with a number, and only one of the two may name a value.
#[derive(Default)]
struct Lookalikes {
    /// The stems that end in each number.
    by_number: HashMap<u32, Vec<u32>>,
    /// For each number that the counter of conflicts has passed, the stem that took it.
    takers: Vec<u32>,
}

/// `%ctl_3_` as `%ctl_` and 3.
fn split_number(stem: &[u8]) -> Option<(&[u8], u32)> {
    let name = stem.strip_suffix(b"_")?;
    let (start, digits) = name.split_at(name.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    (digits.len() == 1 || digits[0] != b'0').then_some((start, number))
}

/// The name in the letters that a value's name may have.
fn sanitized(name: &str) -> String {
    let mut text = String::from(if name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" });
    for byte in name.bytes() {
        match byte {
            b' ' => text.push('_'),
            _ if byte.is_ascii_alphanumeric() || b"$._-".contains(&byte) => text.push(byte.into()),
            _ => text += &format!("{byte:X}"),
        }
    }
    if text.ends_with(".ctl") { text + "_" } else { text }
}

impl Namer<'_> {
    /// A region that the custom form leaves out needs no names, unless it has regions inside.
    #[inline]
    fn add_regions(&mut self, operation: Operation, regions: &mut Vec<Region>) {
        let ir = self.ir;
        let abbreviated = self.grammar.form(ir[operation].name).abbreviated.filter(|_| !self.is_generic);
        let shown = abbreviated.and_then(|shown| shown(ir, operation));
        self.names.shown[operation.index()] = shown;
        if shown.is_none_or(|inner| !ir.regions(inner).is_empty()) {
            regions.extend(ir.regions(operation));
        }
    }

    fn go_back_to(&mut self, outer: Counters) {
        for stem in self.used.drain(outer.used_stems..) {
            self.is_used[stem as usize] = false;
        }
        self.counters = outer;
    }

    /// Names its values, and returns the regions directly inside it that need names.
    fn region(&mut self, region: Region) -> Vec<Region> {
        let (ir, mut inner) = (self.ir, Vec::new());
        for (number, block) in (0..).zip(ir.blocks(region)) {
            if number > 0 {
                self.names.blocks.insert(block, number);
            }
            self.arguments(block, number == 0);
            for operation in ir.operations(block) {
                self.results(operation);
                self.add_regions(operation, &mut inner);
            }
        }
        inner
    }

    #[inline]
    fn arguments(&mut self, block: Block, is_entry: bool) {
        let (ir, arguments) = (self.ir, self.ir.arguments(block));
        let owner = if is_entry && !self.is_generic && !arguments.is_empty() { ir.owner(block) } else { None };
        let paired = owner.and_then(|owner| Some((owner, self.grammar.form(ir[owner].name).name_paired_argument?)));
        let Some((owner, wanted_name)) = paired else {
            for &argument in arguments {
                self.group(argument.into(), if is_entry { ARGUMENT } else { PLAIN });
            }
            return;
        };
        for (index, &[value, control]) in arguments.as_chunks().0.iter().enumerate() {
            let name = wanted_name(ir, owner, 2 * index).filter(|name| !name.is_empty());
            let stem = name.map_or(ARGUMENT, |name| self.stem(name));
            self.group(value.into(), stem);
            self.counters.argument += u32::from(stem == ARGUMENT);
            self.names.by_value[control.index()] = Name { index: Some(NonZeroU32::MAX), ..self.names.of(value) };
        }
    }

    fn results(&mut self, operation: Operation) {
        let (ir, results) = (self.ir, self.ir[operation].results);
        let (mut start, mut stem) = (0, PLAIN);
        if let Some(name_results) =
            self.grammar.form_in(ir, ir[operation].name).name_results.filter(|_| !self.is_generic)
        {
            name_results(ir, operation, &mut |position, name| {
                if (start..results.len()).contains(&position) {
                    if start < position {
                        self.group(results.slice(start..position), stem);
                    }
                    (start, stem) = (position, self.stem_at(position, name));
                }
            });
        }
        self.group(results.slice(start..results.len()), stem);
    }

    /// Neighbours mostly have the same op, so the stem of the one before is tried first.
    #[inline]
    fn stem_at(&mut self, position: usize, name: &str) -> u32 {
        let latest = self.latest_stems[position.min(1)];
        if matches!(&*self.names.stems[latest as usize], [b'%', known @ .., b'_'] if known == name.as_bytes()) {
            return latest;
        }
        self.latest_stems[position.min(1)] = self.stem(name);
        self.latest_stems[position.min(1)]
    }

    fn stem(&mut self, name: &str) -> u32 {
        if let Some(&stem) = self.stem_numbers.get(name) {
            return stem;
        }
        let text = sanitized(name);
        if text != name {
            let stem = self.stem(&text);
            return *self.stem_numbers.entry(name.into()).or_insert(stem);
        }
        let (stem, spelling) = (self.is_used.len() as u32, format!("%{name}_"));
        if let Some((_, number)) = split_number(spelling.as_bytes()) {
            self.lookalikes.by_number.entry(number).or_default().push(stem);
        }
        self.names.stems.push(spelling.as_bytes().into());
        self.is_used.push(false);
        *self.stem_numbers.entry(name.into()).or_insert(stem)
    }

    /// Whether a visible value has a stem that is spelled like this one with this number.
    #[inline]
    fn has_lookalike(&self, stem: u32, number: u32) -> bool {
        let stems = &self.names.stems;
        let is_alike = |&other: &u32| {
            self.is_used[other as usize]
                && split_number(&stems[other as usize]) == Some((&stems[stem as usize], number))
        };
        self.lookalikes.by_number.get(&number).is_some_and(|others| others.iter().any(is_alike))
    }

    /// Whether a visible value has a stem and a number that are spelled like this stem.
    fn is_spelled_already(&self, stem: u32) -> bool {
        let stems = &self.names.stems;
        match split_number(&stems[stem as usize]) {
            Some((b"%arg", number)) => number < self.counters.argument,
            Some((start, number)) if number < self.counters.conflict => {
                *stems[self.lookalikes.takers[number as usize] as usize] == *start
            }
            _ => false,
        }
    }

    /// Counts from one.
    #[inline]
    fn next_number(&mut self, stem: u32) -> Option<NonZeroU32> {
        loop {
            let counter = match stem {
                PLAIN => &mut self.counters.value,
                ARGUMENT => &mut self.counters.argument,
                _ => {
                    self.lookalikes.takers.truncate(self.counters.conflict as usize);
                    self.lookalikes.takers.push(stem);
                    &mut self.counters.conflict
                }
            };
            let number = *counter;
            *counter += 1;
            if !self.has_lookalike(stem, number) {
                return NonZeroU32::new(number + 1);
            }
        }
    }

    #[inline]
    fn group(&mut self, values: Values, stem: u32) {
        if values.is_empty() {
            return;
        }
        let number = if self.is_used[stem as usize] || self.is_spelled_already(stem) {
            self.next_number(stem)
        } else {
            self.is_used[stem as usize] = true;
            self.used.push(stem);
            self.counters.used_stems = self.used.len();
            None
        };
        for (index, value) in (1..).zip(values.iter()) {
            let index = NonZeroU32::new(index).filter(|_| values.len() > 1);
            self.names.by_value[value.index()] = Name { stem, number, index };
        }
    }
}
