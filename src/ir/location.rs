//! Locations. They are not interned, since nearly each is made once: who wants two ops to share
//! one gives both the same id.

use std::ops::Index;

use super::{Attribute, Ir, Loc, Span};

/// Text is read with [`Ir::location_text`], parts with [`Ir::location_parts`].
#[derive(Clone, Copy, Debug)]
pub enum LocData {
    Unknown,
    File { path: Span, line: u32, column: u32 },
    Name { name: Span, child: Loc },
    CallSite { callee: Loc, caller: Loc },
    Fused { metadata: Option<Attribute>, parts: Span },
}

impl Loc {
    pub const UNKNOWN: Self = Self(0);
}

impl Ir {
    pub fn reserve_locations(&mut self, count: usize, text_len: usize) {
        self.locations.reserve(count);
        self.location_lists.reserve(count);
        self.location_text.reserve(text_len);
    }

    #[inline]
    pub fn add_location(&mut self, data: LocData) -> Loc {
        self.locations.push(data);
        Loc(super::narrow(self.locations.len() - 1))
    }

    /// Fills in a location that was handed out before it was known.
    pub fn set_location(&mut self, loc: Loc, data: LocData) {
        self.locations[loc.index()] = data;
    }

    pub fn location_count(&self) -> usize {
        self.locations.len()
    }

    /// Stores the text that `pieces` make up.
    pub fn add_location_text(&mut self, pieces: &[&[u8]]) -> Span {
        let start = self.location_text.len();
        for piece in pieces {
            self.location_text.extend_from_slice(piece);
        }
        Span::of(start..self.location_text.len())
    }

    pub fn name_location(&mut self, pieces: &[&[u8]], child: Loc) -> Loc {
        let name = self.add_location_text(pieces);
        self.add_location(LocData::Name { name, child })
    }

    /// As MLIR does, leaves out unknown and repeated parts, and opens parts fused with the same metadata.
    #[inline]
    pub fn fuse(&mut self, metadata: Option<Attribute>, parts: &[Loc]) -> LocData {
        // Nearly all are a node's op and its name.
        if let [first, second] = *parts
            && let (LocData::Name { name: a, .. }, LocData::Name { name: b, .. }) = (self[first], self[second])
            && self.location_text(a) != self.location_text(b)
        {
            return self.fuse_pair(metadata, [first, second]);
        }
        self.fuse_any(metadata, parts)
    }

    fn fuse_any(&mut self, metadata: Option<Attribute>, parts: &[Loc]) -> LocData {
        /// How far back a repeat is looked for, which keeps a huge list linear.
        const WINDOW: usize = 256;
        let start = self.location_lists.len();
        for &part in parts {
            let inner = match self[part] {
                LocData::Unknown => continue,
                LocData::Fused { metadata: inner, parts } if inner == metadata => Some(parts.range()),
                _ => None,
            };
            for index in inner.clone().unwrap_or(0..1) {
                let part = if inner.is_some() { self.location_lists[index] } else { part };
                if !self.location_lists[start..].iter().rev().take(WINDOW).any(|&kept| self.same_location(kept, part)) {
                    self.location_lists.push(part);
                }
            }
        }
        match (metadata, &self.location_lists[start..]) {
            (None, []) => LocData::Unknown,
            (None, &[only]) => self[only],
            _ => LocData::Fused { metadata, parts: Span::of(start..self.location_lists.len()) },
        }
    }

    pub fn fused_location(&mut self, metadata: Option<Attribute>, parts: &[Loc]) -> Loc {
        let data = self.fuse(metadata, parts);
        self.add_location(data)
    }

    /// Like [`Self::fused_location`], for two names that differ.
    pub fn fused_pair(&mut self, metadata: Option<Attribute>, names: [Loc; 2]) -> Loc {
        let data = self.fuse_pair(metadata, names);
        self.add_location(data)
    }

    #[inline]
    fn fuse_pair(&mut self, metadata: Option<Attribute>, names: [Loc; 2]) -> LocData {
        LocData::Fused { metadata, parts: Span::push(&mut self.location_lists, names) }
    }

    pub fn location_text(&self, text: Span) -> &[u8] {
        &self.location_text[text.range()]
    }

    pub fn location_parts(&self, parts: Span) -> &[Loc] {
        &self.location_lists[parts.range()]
    }

    /// The first metadata in a location that `wanted` takes. The outer comes before the inner, and a
    /// later part before an earlier one. What a call site's caller carries is about the call, and is left out.
    #[inline]
    pub fn find_metadata(&self, loc: Loc, wanted: &impl Fn(Attribute) -> bool) -> Option<Attribute> {
        match self[loc] {
            LocData::Unknown | LocData::File { .. } | LocData::Name { child: Loc::UNKNOWN, .. } => None,
            _ => self.find_nested_metadata(loc, wanted),
        }
    }

    fn find_nested_metadata(&self, loc: Loc, wanted: &impl Fn(Attribute) -> bool) -> Option<Attribute> {
        match self[loc] {
            LocData::Unknown | LocData::File { .. } => None,
            LocData::Name { child: inner, .. } | LocData::CallSite { callee: inner, .. } => {
                self.find_metadata(inner, wanted)
            }
            LocData::Fused { metadata: Some(metadata), .. } if wanted(metadata) => Some(metadata),
            LocData::Fused { parts, .. } => {
                self.location_parts(parts).iter().rev().find_map(|&part| self.find_metadata(part, wanted))
            }
        }
    }

    /// A fused location without its metadata; any other as it is.
    pub fn without_metadata(&mut self, loc: Loc) -> Loc {
        let LocData::Fused { metadata: Some(_), parts } = self[loc] else { return loc };
        self.add_location(LocData::Fused { metadata: None, parts })
    }

    #[inline]
    pub fn same_location(&self, a: Loc, b: Loc) -> bool {
        a == b || self.have_same_parts(a, b)
    }

    fn have_same_parts(&self, a: Loc, b: Loc) -> bool {
        use LocData::{CallSite, File, Fused, Name, Unknown};
        let same_text = |a, b| self.location_text(a) == self.location_text(b);
        match (self[a], self[b]) {
            (Unknown, Unknown) => true,
            (File { path: p, line: l, column: c }, File { path, line, column }) => {
                (l, c) == (line, column) && same_text(p, path)
            }
            (Name { name: n, child: c }, Name { name, child }) => same_text(n, name) && self.same_location(c, child),
            (CallSite { callee: e, caller: r }, CallSite { callee, caller }) => {
                self.same_location(e, callee) && self.same_location(r, caller)
            }
            (Fused { metadata: m, parts: p }, Fused { metadata, parts }) => {
                let (p, parts) = (self.location_parts(p), self.location_parts(parts));
                m == metadata && p.len() == parts.len() && p.iter().zip(parts).all(|(&a, &b)| self.same_location(a, b))
            }
            _ => false,
        }
    }
}

impl Index<Loc> for Ir {
    type Output = LocData;

    fn index(&self, loc: Loc) -> &LocData {
        &self.locations[loc.index()]
    }
}
