//! The checkpoints from before TensorFlow 0.12: tables whose records hold the slices of tensors as messages.

use super::{Layout, Region, Store, decode_record, table};
use crate::files::{entry_names, parent_folder};
use crate::proto::{SavedSlice, SavedSliceMeta, SavedTensorSlices, TensorProto};
use crate::tensors::tensor_from_values;
use crate::types::{dtype_from_proto, full_shape_from_proto};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tfuse_tensor::{Error, Result, Tensor};

/// The file `prefix`, or else its shards, which are named like `prefix-00000-of-00002`.
pub(super) fn files(prefix: &Path) -> Vec<PathBuf> {
    if prefix.is_file() {
        return vec![prefix.to_owned()];
    }
    let stem = format!("{}-", prefix.file_name().unwrap_or_default().display());
    let is_shard = |name: &&String| {
        let numbers = name.strip_prefix(&stem).and_then(|rest| rest.split_once("-of-"));
        numbers.is_some_and(|(index, count)| index.parse::<u32>().is_ok() && count.parse::<u32>().is_ok())
    };
    let folder = parent_folder(prefix);
    entry_names(folder).unwrap_or_default().iter().filter(is_shard).map(|name| folder.join(name)).collect()
}

#[derive(Debug, Default)]
pub(super) struct Slices {
    tensors: BTreeMap<String, (SavedSliceMeta, Vec<SavedSlice>)>,
}

impl Slices {
    pub(super) fn open(files: &[PathBuf]) -> Result<Self> {
        let mut slices = Self::default();
        for path in files {
            slices.add_file(path).map_err(|error| error.at(path.display()))?;
        }
        Ok(slices)
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        for (_, value) in table::read(path)? {
            let record: SavedTensorSlices = decode_record(value)?;
            for meta in record.meta.into_iter().flat_map(|meta| meta.tensor) {
                self.tensors.entry(meta.name.clone()).or_insert((meta, Vec::new()));
            }
            if let Some(slice) = record.data {
                let unlisted =
                    || Error::invalid(format_args!("the file is corrupt: it does not list {:?}", slice.name));
                self.tensors.get_mut(&slice.name).ok_or_else(unlisted)?.1.push(slice);
            }
        }
        Ok(())
    }
}

impl Store for Slices {
    fn keys(&self) -> Vec<&str> {
        self.tensors.keys().map(String::as_str).collect()
    }

    fn contains(&self, key: &str) -> bool {
        self.tensors.contains_key(key)
    }

    fn layout(&self, key: &str) -> Result<Layout> {
        let (meta, slices) = &self.tensors[key];
        let shape = full_shape_from_proto(meta.shape.as_ref())?;
        let pieces = slices.iter().map(|saved| Region::from_proto(&saved.slice.clone().unwrap_or_default(), &shape));
        Ok(Layout { dtype: dtype_from_proto(meta.r#type)?, pieces: pieces.collect::<Result<_>>()?, shape })
    }

    fn read_piece(&self, key: &str, layout: &Layout, index: usize) -> Result<Tensor> {
        let (_, slices) = &self.tensors[key];
        let no_values = TensorProto::default();
        let values = slices[index].data.as_ref().unwrap_or(&no_values);
        let shape = layout.pieces[index].shape();
        // Unlike a constant, a slice lists every value. Only the field for its dtype has any.
        let listed = [
            values.bool_val.len(),
            values.int_val.len(),
            values.int64_val.len(),
            values.uint32_val.len(),
            values.uint64_val.len(),
            values.half_val.len(),
            values.float_val.len(),
            values.double_val.len(),
            values.scomplex_val.len() / 2,
            values.dcomplex_val.len() / 2,
            values.string_val.len(),
        ];
        tensor_from_values(layout.dtype, &[listed.iter().sum()], values)?.reshaped(&shape)
    }
}
