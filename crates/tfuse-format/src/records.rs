//! TFRecord files: each record is its length and then its bytes, both followed by a checksum.

use crate::checksum::verify_checksum;
use crate::files::{Source, Weights};
use bytes::{Buf, Bytes};
use crc32c::crc32c;
use std::path::Path;
use tfuse_tensor::Result;

/// The records of an uncompressed file, up to the first that is corrupt.
pub struct Records {
    source: Source,
    offset: u64,
}

impl Records {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { source: Source::open(path, Weights::Owned)?, offset: 0 })
    }

    fn checked(&mut self, count: u64) -> Result<Bytes> {
        let mut bytes = self.source.read(self.offset, count.saturating_add(4))?;
        self.offset += bytes.len() as u64;
        let stored = bytes.split_off(bytes.len() - 4).get_u32_le();
        verify_checksum(crc32c(&bytes), stored).map(|()| bytes)
    }
}

impl Iterator for Records {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.offset < self.source.len()).then(|| {
            let record = self.checked(8).and_then(|mut length| self.checked(length.get_u64_le()));
            record.inspect_err(|_| self.offset = self.source.len())
        })
    }
}
