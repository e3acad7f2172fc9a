//! Passes: changes to the IR.

mod effects;
pub mod flatten;
pub mod islands;
pub mod verify_for_export;
