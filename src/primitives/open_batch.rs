//! A batch of any size, as one number.
//!
//! While a model is traced, its open batch has the size [`BATCH`], a prime that no real tensor comes near. A size
//! that is a multiple of it is that many times the batch. A recorder refuses any other size that is as large.

pub const BATCH: i64 = 1_610_612_741;

/// No size of a traced tensor that does not depend on the batch reaches this, nor any factor of the batch.
pub const LARGEST_FIXED: i64 = 1 << 29;

/// The cause that is given for an op which cannot carry an open batch.
pub const NEEDS_FIXED: &str = "it needs a batch of a fixed size";

/// How many times the batch this size is, if it is open.
pub fn factor(size: i64) -> Option<i64> {
    Some(size / BATCH).filter(|factor| size % BATCH == 0 && (1..LARGEST_FIXED).contains(factor))
}

pub fn is_open(size: i64) -> bool {
    factor(size).is_some()
}
