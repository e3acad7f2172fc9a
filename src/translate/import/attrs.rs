//! Sorts attributes into those that an op shows and those that go into its notes.

use foldhash::HashMap;

use super::Plan;
use crate::base::error::Result;
use crate::ir::{self, Module, Symbol};
use crate::ops::Attr;
use crate::translate::attr::{self, Writer};
use crate::translate::notes::{self, NoteWriter};

pub type Entries = Vec<(Symbol, ir::Attr)>;

pub struct AttrImporter<'a> {
    plan: &'a Plan<'a>,
    /// By identity and prefix. The attribute is held so that no other gets its address.
    known: HashMap<(usize, &'static str), (Attr, Entries)>,
}

impl<'a> AttrImporter<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, known: HashMap::default() }
    }

    /// The entries for `attrs`. `reserved` are the keys that mean something else on this op.
    pub fn entries<'b>(
        &mut self,
        module: &mut Module,
        attrs: impl IntoIterator<Item = &'b Attr>,
        prefix: &'static str,
        reserved: &[&str],
        notes: &mut NoteWriter,
    ) -> Result<Entries> {
        let (mut entries, mut exact, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        for attr in attrs {
            if self.plan.keeps_everything {
                let survives = attr::survives(attr.key(), attr.value());
                if reserved.contains(&attr.key())
                    || !attr::is_plain_key(attr.key())
                    || (!survives && attr::read_back(attr).is_none())
                {
                    hidden.push(attr.clone());
                    continue;
                }
                exact.extend((!survives).then(|| attr.clone()));
            }
            let key = (attr.identity(), prefix);
            if !self.known.contains_key(&key) {
                let written = Writer { module, symbols: &self.plan.symbols }.entries(prefix, attr)?;
                self.known.insert(key, (attr.clone(), written));
            }
            entries.extend_from_slice(&self.known[&key].1);
        }
        notes.attrs(module, notes::EXACT, &exact)?;
        notes.attrs(module, notes::HIDDEN, &hidden)?;
        Ok(entries)
    }

    /// `@symbol` for the function of this name.
    pub fn function(&self, module: &mut Module, name: &str) -> ir::Attr {
        Writer { module, symbols: &self.plan.symbols }.function(name)
    }
}
