//! Puts a fuzzer's bytes behind checksums that hold, since it would never find those itself.
// Each target uses its own part.
#![allow(dead_code)]

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xA282_EAD8).to_le_bytes()
}

/// One record of an event file.
pub fn record(event: &[u8]) -> Vec<u8> {
    let length = (event.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), event, &checksum(event)].concat()
}

/// A sorted table of one block. Its last byte is the kind of compression.
pub fn table(block: &[u8]) -> Vec<u8> {
    // Every varint here takes three bytes.
    let varint = |number: usize| [number as u8 | 0x80, (number >> 7) as u8 | 0x80, (number >> 14) as u8 & 0x7F];
    let span = |offset, block: &[u8]| [varint(offset), varint(block.len().saturating_sub(1))].concat();
    let index = [&[0, 1, 6, 0xFF][..], &span(0, block), &[0, 0, 0, 0, 1, 0, 0, 0, 0]].concat();
    let mut footer = [span(0, block), span(block.len() + 4, &index)].concat();
    footer.resize(40, 0);
    [block, &checksum(block), &index, &checksum(&index), &footer, &0xDB47_7524_8B80_FB57_u64.to_le_bytes()].concat()
}
