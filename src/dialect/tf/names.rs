//! The names of nodes, as locations hold them.

use crate::base::scan;
use crate::ir::{Ir, Loc, LocData, Operation};

/// Passes on the names in a location, without `@function` and without `Op:` entries. Any other
/// kind of location gives an empty one.
fn for_each_name<'a>(ir: &'a Ir, loc: Loc, visit: &mut impl FnMut(&'a [u8])) {
    match ir[loc] {
        LocData::Name { name, .. } => {
            if let Some(name) = node_name(ir.location_text(name)) {
                visit(name);
            }
        }
        LocData::CallSite { callee, .. } => for_each_name(ir, callee, visit),
        LocData::Fused { parts, .. } => {
            for &part in ir.location_parts(parts) {
                for_each_name(ir, part, visit);
            }
        }
        LocData::Unknown | LocData::File { .. } => visit(b""),
    }
}

/// The last of those names that is not empty.
pub fn last_name(ir: &Ir, loc: Loc) -> Option<&[u8]> {
    let own = |name| node_name(ir.location_text(name)).filter(|name| !name.is_empty());
    let of_part = |&part: &Loc| if let LocData::Name { name, .. } = ir[part] { own(name) } else { last_name(ir, part) };
    match ir[loc] {
        LocData::Name { name, .. } => own(name),
        LocData::CallSite { callee, .. } => last_name(ir, callee),
        LocData::Fused { parts, .. } => ir.location_parts(parts).iter().rev().find_map(of_part),
        LocData::Unknown | LocData::File { .. } => None,
    }
}

#[inline]
fn node_name(text: &[u8]) -> Option<&[u8]> {
    Some(&text[..scan::find(text, *b"@").unwrap_or(text.len())]).filter(|name| !name.ends_with(b":"))
}

/// The name that TensorFlow gives an operation: all those in its location joined, or else its op's.
pub fn joined_names(ir: &Ir, operation: Operation) -> Vec<u8> {
    let (mut joined, mut count, mut is_named) = (Vec::new(), 0, false);
    for_each_name(ir, ir[operation].loc, &mut |name| {
        joined.extend((count > 0).then_some(b';'));
        joined.extend_from_slice(name);
        (count, is_named) = (count + 1, is_named || !name.is_empty());
    });
    if is_named { joined } else { ir.op_name(operation).into() }
}
