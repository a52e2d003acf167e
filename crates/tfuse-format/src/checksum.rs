//! The checksums of checkpoints and record files.

use tfuse_tensor::{Result, ensure};

/// Checksums are stored rotated and offset, so that data which holds its own checksum still checks well.
fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

pub(crate) fn verify_checksum(crc: u32, stored: u32) -> Result<()> {
    // A fuzzer could never get past a checksum.
    ensure!(masked(crc) == stored || cfg!(fuzzing), "the file is corrupt: a checksum does not match");
    Ok(())
}
