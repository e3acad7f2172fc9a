//! What every other module may use.

pub mod checksum;
pub mod content;
pub mod error;
pub mod float;
pub mod limits;
pub mod parallel;
#[cfg(test)]
pub mod random;
pub mod scan;
