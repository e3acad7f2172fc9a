//! Rewrites: changes to a graph. They work on any op, and change only what they touch.

pub mod branches;
pub mod cut;
mod effects;
mod find;
pub mod freeze;
pub mod inline;
pub mod lift;
mod passage;
pub mod simplify;
pub mod tables;
mod waits;
