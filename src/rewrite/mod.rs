//! Rewrites: changes to a graph. They work on any op, and change only what they touch.

pub mod cut;
mod find;
pub mod lift;
mod passage;
mod tables;
