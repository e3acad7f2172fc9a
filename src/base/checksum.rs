//! The checksum of checkpoints and event files.

/// CRC-32C of the parts in a row, rotated and offset so that data which holds checksums does not confuse it.
pub fn masked_crc<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    parts.into_iter().fold(0, crc32c::crc32c_append).rotate_right(15).wrapping_add(0xA282_EAD8)
}
