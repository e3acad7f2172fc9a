//! The tables of ops: a sorted row for each op, bisected in place.

use std::cmp::Ordering;

use prost::Message;

use crate::base::scan;
use crate::proto::OpDef;

/// Name, then where its OpDef starts in [`ENCODED`]. The build makes both from `definitions.tsv`.
pub const DEFINITIONS: &str = include_str!(concat!(env!("OUT_DIR"), "/op_starts.tsv"));
static ENCODED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/op_defs.bin"));

/// Name, properties, derived attributes.
pub const DIALECT: &str = include_str!("dialect.tsv");

/// Name, what the whole op does, what it does through its inputs and outputs.
pub const EFFECTS: &str = include_str!("effects.tsv");

/// The names of the ops that exist for TensorFlow's own tests, and that only its Python registers.
pub const TEST_OPS: &str = include_str!("test_ops.tsv");

/// The row of `name`, after the name.
pub fn find(table: &'static str, name: &str) -> Option<&'static str> {
    let mut rows = table;
    while !rows.is_empty() {
        let start = memchr::memrchr(b'\n', &rows.as_bytes()[..rows.len() / 2]).map_or(0, |newline| newline + 1);
        let (row, later) = scan::split_once(&rows[start..], b'\n')?;
        let (key, columns) = scan::split_once(row, b'\t')?;
        rows = match name.cmp(key) {
            Ordering::Less => &rows[..start],
            Ordering::Equal => return Some(columns.trim_end_matches('\r')),
            Ordering::Greater => later,
        };
    }
    None
}

pub fn definition(name: &str) -> Option<OpDef> {
    let start: usize = find(DEFINITIONS, name)?.parse().expect("the build wrote a number");
    let def = OpDef::decode_length_delimited(&ENCODED[start..]).expect("the build wrote an OpDef");
    Some(OpDef { name: name.to_owned(), ..def })
}

#[cfg(test)]
pub fn names(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter_map(|row| row.split('\t').next())
}
