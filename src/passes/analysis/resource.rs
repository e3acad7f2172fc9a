//! The state that operations share.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ops::Access;

/// A piece of state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    /// It may be any other. It sorts first.
    Unknown,
    /// Any resource of a kind, such as `LookupTable`, that was allocated in this function.
    Kind(&'static str),
    /// What the handles with this number in one function stand for.
    Handle(u32),
    /// State that no tensor stands for: its kind, and which instance of it.
    Ambient(&'static str, Arc<str>),
}

/// What an operation does to each resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses(pub BTreeMap<Resource, Access>);

impl Accesses {
    pub fn anything() -> Self {
        Self([(Resource::Unknown, Access::ANY)].into())
    }

    /// Returns whether that was new.
    pub fn add(&mut self, resource: Resource, access: Access) -> bool {
        let known = self.0.entry(resource).or_default();
        std::mem::replace(known, *known | access) != *known
    }

    pub fn add_all(&mut self, other: &Self) -> bool {
        other.0.iter().fold(false, |is_new, (resource, &access)| self.add(resource.clone(), access) || is_new)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
