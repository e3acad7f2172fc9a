//! The tables that `tools/regenerate.py` writes: a sorted row for each op, bisected in place.

use std::cmp::Ordering;

use crate::scan;

/// Name, then the OpDef as protobuf text.
pub const DEFINITIONS: &str = include_str!("definitions.tsv");

/// Name, properties, derived attributes.
pub const DIALECT: &str = include_str!("dialect.tsv");

/// The row of `name`, split after the name.
pub fn find(table: &'static str, name: &str) -> Option<(&'static str, &'static str)> {
    let mut rows = table;
    while !rows.is_empty() {
        let start = memchr::memrchr(b'\n', &rows.as_bytes()[..rows.len() / 2]).map_or(0, |newline| newline + 1);
        let (row, later) = scan::split_once(&rows[start..], b'\n')?;
        let (key, columns) = scan::split_once(row, b'\t')?;
        rows = match name.cmp(key) {
            Ordering::Less => &rows[..start],
            Ordering::Equal => return Some((key, columns.trim_end_matches('\r'))),
            Ordering::Greater => later,
        };
    }
    None
}

#[cfg(test)]
pub fn names(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter_map(|row| row.split('\t').next())
}
