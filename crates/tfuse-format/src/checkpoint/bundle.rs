//! Tensor bundles: a table that says where each tensor lies, and shards that hold the bytes.

use super::{Layout, Region, Store, decode_record, table};
use crate::checksum::verify_checksum;
use crate::files::{Source, Weights, with_suffix};
use crate::proto::bundle_header_proto::Endianness;
use crate::proto::{BundleEntryProto, BundleHeaderProto, TensorSliceProto};
use crate::tensors::{split_strings, take_string_lengths};
use crate::types::{dtype_from_proto, full_shape_from_proto, size_from_proto};
use bytes::{Buf, Bytes};
use crc32c::crc32c_append;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tfuse_tensor::{DType, Error, Result, Tensor, bail, element_count, ensure, unsupported};

const FORMAT_VERSION: i32 = 1;

/// The most of a mapped tensor that checking it keeps resident.
const CHECKED_AT_ONCE: usize = 4 << 20;

#[derive(Debug)]
pub(super) struct Bundle {
    entries: BTreeMap<Vec<u8>, BundleEntryProto>,
    /// A shard that cannot be opened matters only to the tensors in it.
    shards: BTreeMap<i32, (PathBuf, Result<Source>)>,
}

impl Bundle {
    pub(super) fn open(prefix: &Path, weights: Weights) -> Result<Self> {
        let index = with_suffix(prefix, ".index");
        Self::from_index(&index, prefix, weights).map_err(|error| error.at(index.display()))
    }

    fn from_index(index: &Path, prefix: &Path, weights: Weights) -> Result<Self> {
        let mut records = table::read(index)?.into_iter();
        let Some((_, header)) = records.next().filter(|(key, _)| key.is_empty()) else {
            bail!("the file is corrupt: it has no header");
        };
        let header: BundleHeaderProto = decode_record(header)?;
        if header.endianness() == Endianness::Big {
            unsupported!("big-endian checkpoints are not supported");
        }
        if let Some(version) = header.version.filter(|version| version.min_consumer > FORMAT_VERSION) {
            unsupported!("the checkpoint needs a reader of version {}, not {FORMAT_VERSION}", version.min_consumer);
        }

        let mut bundle = Self { entries: BTreeMap::new(), shards: BTreeMap::new() };
        for (key, value) in records {
            let entry: BundleEntryProto = decode_record(value)?;
            bundle.shards.entry(entry.shard_id).or_insert_with(|| {
                let path = with_suffix(prefix, &format!(".data-{:05}-of-{:05}", entry.shard_id, header.num_shards));
                let source = Source::open(&path, weights);
                (path, source)
            });
            bundle.entries.insert(key, entry);
        }
        Ok(bundle)
    }

    fn entry(&self, key: &[u8]) -> Result<&BundleEntryProto> {
        self.entries.get(key).ok_or_else(|| Error::invalid("the index lacks one of its slices"))
    }
}

impl Store for Bundle {
    fn keys(&self) -> Vec<&str> {
        let tensors = self.entries.keys().filter(|key| !key.starts_with(&[SLICE_MARK]));
        tensors.filter_map(|key| str::from_utf8(key).ok()).collect()
    }

    fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key.as_bytes())
    }

    fn layout(&self, key: &str) -> Result<Layout> {
        let entry = self.entry(key.as_bytes())?;
        let shape = full_shape_from_proto(entry.shape.as_ref())?;
        let pieces = match entry.slices.as_slice() {
            [] => vec![Region::whole(&shape)],
            slices => slices.iter().map(|slice| Region::from_proto(slice, &shape)).collect::<Result<_>>()?,
        };
        Ok(Layout { dtype: dtype_from_proto(entry.dtype)?, shape, pieces })
    }

    fn read_piece(&self, key: &str, layout: &Layout, index: usize) -> Result<Tensor> {
        let mut entry = self.entry(key.as_bytes())?;
        if let Some(slice) = entry.slices.get(index) {
            entry = self.entry(&slice_key(key, slice))?;
        }
        let (path, source) = &self.shards[&entry.shard_id];
        let source = source.as_ref().map_err(Error::clone);
        let tensor = source.and_then(|source| read_entry(source, entry, layout.dtype, &layout.pieces[index].shape()));
        tensor.map_err(|error| error.at(path.file_name().unwrap_or_default().display()))
    }
}

fn read_entry(source: &Source, entry: &BundleEntryProto, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let bytes = source.read(size_from_proto(entry.offset)? as u64, size_from_proto(entry.size)? as u64)?;
    match dtype {
        DType::String => read_strings(bytes, entry.crc32c, shape),
        _ if dtype.is_plain() => {
            // An optimiser's slots, and most rows of a large table, are never read again.
            let checksum = bytes.chunks(CHECKED_AT_ONCE).fold(0, |checksum, chunk| {
                let checksum = crc32c_append(checksum, chunk);
                tfuse_tensor::release_pages(chunk);
                checksum
            });
            verify_checksum(checksum, entry.crc32c)?;
            Tensor::from_shared(dtype, shape, bytes)
        }
        _ => unsupported!("{dtype} tensors in checkpoints are not supported"),
    }
}

/// The lengths, a checksum of the lengths, then the strings. Checksums take each length at a fixed width.
fn read_strings(mut bytes: Bytes, checksum: u32, shape: &[usize]) -> Result<Tensor> {
    let lengths = take_string_lengths(&mut bytes, element_count(shape)?)?;
    let lengths_crc = lengths.iter().fold(0, |crc, &length| match u32::try_from(length) {
        Ok(short) => crc32c_append(crc, &short.to_le_bytes()),
        Err(_) => crc32c_append(crc, &length.to_le_bytes()),
    });
    verify_checksum(crc32c_append(lengths_crc, &bytes), checksum)?;
    ensure!(bytes.try_get_u32_le().is_ok(), "the file is corrupt: the strings have no checksum");
    split_strings(shape, &lengths, bytes)
}

/// Starts the key of each slice, and no tensor's name.
const SLICE_MARK: u8 = 0;

/// The key of a slice's own entry: its tensor's name and its extents, in a code that keeps their order.
fn slice_key(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![SLICE_MARK];
    for byte in name.bytes() {
        key.push(byte);
        key.extend((byte == 0).then_some(0xff));
    }
    key.extend([0, 1]);
    match slice.extent.len() {
        0 => key.push(0),
        rank => key.extend([1, rank as u8]),
    }
    for extent in &slice.extent {
        push_ordered(&mut key, extent.start);
        push_ordered(&mut key, extent.length.unwrap_or(-1));
    }
    key
}

/// Big-endian in `n` bytes: seven bits of the signed number for each, under `n` inverted bits that give the length.
fn push_ordered(key: &mut Vec<u8>, number: i64) {
    let magnitude_bits = i64::BITS - number.max(!number).leading_zeros();
    let len = magnitude_bits as usize / 7 + 1;
    let header = ((1i128 << len) - 1) << (7 * len);
    key.extend(&(i128::from(number) ^ header).to_be_bytes()[size_of::<i128>() - len..]);
}
