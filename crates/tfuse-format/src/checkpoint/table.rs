//! LevelDB's sorted table: blocks of records, then an index block that locates them, then a footer.

use crate::checksum::verify_checksum;
use crate::files::{Source, Weights};
use bytes::{Buf, Bytes};
use prost::encoding::decode_varint;
use std::path::Path;
use tfuse_tensor::{Error, Result, bail, ensure};

pub(crate) const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const FOOTER_BYTES: u64 = 48;
/// A byte for the kind of compression, then a checksum.
const TRAILER_BYTES: u64 = 5;
/// Snappy's densest code makes 64 bytes from 3.
const MAX_SNAPPY_RATIO: usize = 22;
/// Writers spell out every 16th key in full, so real keys take at most 16 times their block.
const MAX_KEY_RATIO: usize = 64;

pub(super) type Record = (Vec<u8>, Bytes);

/// All records, in the order of their keys.
pub(super) fn read(path: &Path) -> Result<Vec<Record>> {
    let source = Source::open(path, Weights::Owned)?;
    let mut footer = source.read(source.len().saturating_sub(FOOTER_BYTES), FOOTER_BYTES)?;
    if !footer.ends_with(&MAGIC) {
        bail!("the file is truncated or corrupt, or not part of a checkpoint");
    }
    let _meta_index = Handle::take(&mut footer)?;
    let index = Handle::take(&mut footer)?;

    let mut records = Vec::new();
    let mut read_up_to = 0;
    for (_, mut value) in block_records(index.read(&source)?)? {
        let handle = Handle::take(&mut value)?;
        // Blocks that overlapped could make a small file take any time to read.
        if handle.offset < read_up_to {
            return Err(corrupt());
        }
        records.extend(block_records(handle.read(&source)?)?);
        read_up_to = handle.offset + handle.size + TRAILER_BYTES;
    }
    Ok(records)
}

/// Where a block lies.
struct Handle {
    offset: u64,
    size: u64,
}

impl Handle {
    fn take(bytes: &mut Bytes) -> Result<Self> {
        Ok(Self { offset: take_varint(bytes)?, size: take_varint(bytes)? })
    }

    fn read(&self, source: &Source) -> Result<Bytes> {
        let mut trailer = source.read(self.offset, self.size.saturating_add(TRAILER_BYTES))?;
        let crc = crc32c::crc32c(&trailer[..=self.size as usize]);
        let block = trailer.split_to(self.size as usize);
        let compression = trailer.get_u8();
        verify_checksum(crc, trailer.get_u32_le())?;
        match compression {
            0 => Ok(block),
            1 => decompress(&block),
            _ => bail!("a block has the unknown compression {compression}"),
        }
    }
}

fn decompress(block: &[u8]) -> Result<Bytes> {
    let claimed = snap::raw::decompress_len(block).map_err(|_| corrupt())?;
    ensure!(claimed / MAX_SNAPPY_RATIO <= block.len(), "{}", corrupt());
    snap::raw::Decoder::new().decompress_vec(block).map(Bytes::from).map_err(|_| corrupt())
}

/// A record holds only the part of its key that differs from the key before.
fn block_records(mut block: Bytes) -> Result<Vec<Record>> {
    let mut key_bytes_left = block.len().saturating_mul(MAX_KEY_RATIO);
    // The block ends with offsets for searching it, which reading it whole does not need, and their count.
    let offsets = u32::from_le_bytes(*block.last_chunk().ok_or_else(corrupt)?);
    let records_end = (block.len() as u64).checked_sub(4 * (u64::from(offsets) + 1)).ok_or_else(corrupt)?;
    block.truncate(records_end as usize);

    let mut records = Vec::<Record>::new();
    while !block.is_empty() {
        let (shared, unshared, size) = (take_varint(&mut block)?, take_varint(&mut block)?, take_varint(&mut block)?);
        let previous = records.last().map_or(&[][..], |(key, _)| key);
        let key = [previous.get(..shared as usize).ok_or_else(corrupt)?, &take(&mut block, unshared)?].concat();
        key_bytes_left = key_bytes_left.checked_sub(key.len()).ok_or_else(corrupt)?;
        records.push((key, take(&mut block, size)?));
    }
    Ok(records)
}

fn take(bytes: &mut Bytes, count: u64) -> Result<Bytes> {
    (count <= bytes.len() as u64).then(|| bytes.split_to(count as usize)).ok_or_else(corrupt)
}

fn take_varint(bytes: &mut Bytes) -> Result<u64> {
    decode_varint(bytes).map_err(|_| corrupt())
}

fn corrupt() -> Error {
    Error::invalid("the file is corrupt: its table is malformed")
}
