//! The list of all passes.

use super::pass::Pass;
use super::{device, executor_to_functional, saved_model, verify_for_export};

const GROUPS: &[&[Pass]] =
    &[&[executor_to_functional::PASS, verify_for_export::PASS], device::PASSES, saved_model::PASSES];

/// Every pass, those that belong together side by side.
pub fn all() -> impl Iterator<Item = &'static Pass> {
    GROUPS.iter().copied().flatten()
}
