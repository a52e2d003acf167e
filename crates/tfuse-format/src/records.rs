//! TFRecord files: each record is its length and then its bytes, both followed by a checksum.

use crate::checksum::verify_checksum;
use crate::files::io_error;
use bytes::{Buf, Bytes};
use crc32c::crc32c;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use tfuse_tensor::{Result, ensure};

/// The records of a stream, up to the first that is corrupt.
pub struct Records<R> {
    reader: Option<R>,
    max_bytes: u64,
}

impl Records<BufReader<File>> {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a named pipe would block.
        ensure!(path.metadata().map_err(io_error)?.is_file(), "not a regular file");
        Ok(Self::new(BufReader::new(File::open(path).map_err(io_error)?), i32::MAX as u64))
    }
}

impl<R: Read> Records<R> {
    pub fn new(reader: R, max_bytes: u64) -> Self {
        Self { reader: Some(reader), max_bytes }
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = self.reader.take()?;
        let record = record(&mut reader, self.max_bytes).transpose()?;
        self.reader = record.is_ok().then_some(reader);
        Some(record)
    }
}

fn record(reader: &mut impl Read, max_bytes: u64) -> Result<Option<Bytes>> {
    let Some(mut head) = checked(reader, 8)? else { return Ok(None) };
    let length = head.get_u64_le();
    ensure!(length <= max_bytes, "a record has {length} bytes, over the limit of {max_bytes}");
    let record = checked(reader, length)?;
    ensure!(record.is_some(), "the file is truncated");
    Ok(record)
}

/// `None` at the end of the stream.
fn checked(reader: &mut impl Read, count: u64) -> Result<Option<Bytes>> {
    let mut bytes = Vec::with_capacity(count.min(1 << 20) as usize + 4);
    let found = reader.take(count + 4).read_to_end(&mut bytes).map_err(io_error)? as u64;
    if found == 0 {
        return Ok(None);
    }
    ensure!(found == count + 4, "the file is truncated");
    let mut bytes = Bytes::from(bytes);
    let stored = bytes.split_off(bytes.len() - 4).get_u32_le();
    verify_checksum(crc32c(&bytes), stored).map(|()| Some(bytes))
}
