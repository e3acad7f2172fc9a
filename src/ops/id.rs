//! Numbers that tell shared things apart without comparing them.

use std::sync::atomic::{AtomicU64, Ordering};

/// The same for all clones of an op, an attribute or a set of attributes, and for nothing else.
/// Work that depends only on one of those is remembered under it. Its order never reaches output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(u64);

impl Id {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// For tables whose keys are plain numbers.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
