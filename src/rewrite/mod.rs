//! Rewrites: changes to a graph. They work on any op, and change only what they touch.

pub mod cut;
pub mod lift;
