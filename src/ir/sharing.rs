//! Makes equal locations one, so that they get one alias in the text.

use foldhash::HashMap;

use super::{Attribute, Ir, Loc, LocData, Span};

/// What a location is made of, once its parts are shared.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Unknown,
    File(Box<[u8]>, u32, u32),
    Name(Box<[u8]>, Loc),
    CallSite(Loc, Loc),
    Fused(Option<Attribute>, Vec<Loc>),
}

struct Sharing {
    /// By location, the first one that is equal to it.
    firsts: Vec<Option<Loc>>,
    by_key: HashMap<Key, Loc>,
}

impl Ir {
    pub fn share_equal_locations(&mut self) {
        let mut sharing = Sharing { firsts: vec![None; self.location_count()], by_key: HashMap::default() };
        let mut operations = Vec::new();
        self.walk(self.root, &mut |operation| operations.push(operation));
        for operation in operations {
            self[operation].loc = sharing.first_equal(self, self[operation].loc);
            let blocks = self.regions(operation).iter().flat_map(|&region| self.blocks(region));
            for argument in Vec::from_iter(blocks.flat_map(|block| self.arguments(block)).copied()) {
                let loc = sharing.first_equal(self, self.location_of(argument));
                self.set_argument_location(argument, loc);
            }
        }
    }
}

impl Sharing {
    /// This shares the parts of `loc` in place, which leaves it the location that it was.
    fn first_equal(&mut self, ir: &mut Ir, loc: Loc) -> Loc {
        if let Some(first) = self.firsts[loc.index()] {
            return first;
        }
        let (data, key) = match ir[loc] {
            LocData::Unknown => (LocData::Unknown, Key::Unknown),
            data @ LocData::File { path, line, column } => {
                (data, Key::File(ir.location_text(path).into(), line, column))
            }
            LocData::Name { name, child } => {
                let child = self.first_equal(ir, child);
                (LocData::Name { name, child }, Key::Name(ir.location_text(name).into(), child))
            }
            LocData::CallSite { callee, caller } => {
                let (callee, caller) = (self.first_equal(ir, callee), self.first_equal(ir, caller));
                (LocData::CallSite { callee, caller }, Key::CallSite(callee, caller))
            }
            LocData::Fused { metadata, parts } => {
                let shared = Vec::from_iter(
                    ir.location_parts(parts).to_vec().into_iter().map(|part| self.first_equal(ir, part)),
                );
                let parts = Span::push(&mut ir.location_lists, shared.iter().copied());
                (LocData::Fused { metadata, parts }, Key::Fused(metadata, shared))
            }
        };
        ir.set_location(loc, data);
        *self.firsts[loc.index()].insert(*self.by_key.entry(key).or_insert(loc))
    }
}
