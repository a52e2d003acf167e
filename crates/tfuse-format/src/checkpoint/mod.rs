//! Reading tensors from checkpoints.

mod bundle;
mod region;
mod table;
mod v1;

pub(crate) use table::MAGIC as TABLE_MAGIC;

use crate::files::{Weights, with_suffix};
use crate::proto::{Message, TrackableObjectGraph};
use bundle::Bundle;
use bytes::Bytes;
use region::Region;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use tfuse_tensor::{DType, Error, Result, Shape, Tensor, ensure};

const OBJECT_GRAPH_KEY: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";

/// A checkpoint's format.
trait Store: Debug + Send + Sync {
    /// Sorted.
    fn keys(&self) -> Vec<&str>;
    fn contains(&self, key: &str) -> bool;
    /// How the tensor under a key that the store contains is laid out.
    fn layout(&self, key: &str) -> Result<Layout>;
    /// Reads the piece at `index` of the tensor's layout.
    fn read_piece(&self, key: &str, layout: &Layout, index: usize) -> Result<Tensor>;
}

struct Layout {
    dtype: DType,
    shape: Shape,
    /// The regions that are stored separately. Most tensors have one, which is all of them.
    pieces: Vec<Region>,
}

/// An open checkpoint. Each tensor's checksum is verified as it is read.
#[derive(Debug)]
pub struct Checkpoint {
    prefix: PathBuf,
    store: Box<dyn Store>,
}

impl Checkpoint {
    /// Opens the tensor bundle `prefix.index`, or else a V1 checkpoint: `prefix`, or shards like `prefix-00000-of-00002`.
    pub fn open(prefix: &Path, weights: Weights) -> Result<Self> {
        let old_files = if with_suffix(prefix, ".index").exists() { Vec::new() } else { v1::files(prefix) };
        let store: Box<dyn Store> = match old_files.as_slice() {
            [] => Box::new(Bundle::open(prefix, weights)?),
            files => Box::new(v1::Slices::open(files)?),
        };
        Ok(Self { prefix: prefix.to_owned(), store })
    }

    /// The keys of all tensors, sorted.
    pub fn keys(&self) -> Vec<&str> {
        self.store.keys()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.store.contains(key)
    }

    /// A tensor's dtype and shape, without reading it.
    pub fn describe(&self, key: &str) -> Result<(DType, Shape)> {
        self.layout(key).map(|layout| (layout.dtype, layout.shape))
    }

    fn layout(&self, key: &str) -> Result<Layout> {
        ensure!(self.contains(key), "{}: the checkpoint has no tensor {key:?}", self.prefix.display());
        self.store.layout(key).map_err(|error| self.locate(key, error))
    }

    pub fn read(&self, key: &str) -> Result<Tensor> {
        self.read_slice(key, "")
    }

    /// Reads the part of a tensor that `RestoreV2` would: `"4 6 1,2:-"` is rows 1 and 2 of a 4 by 6 tensor,
    /// and `""` is all of any tensor.
    pub fn read_slice(&self, key: &str, shape_and_slice: &str) -> Result<Tensor> {
        let layout = self.layout(key)?;
        let read = || {
            let wanted = Region::parse(shape_and_slice, &layout.shape)?;
            wanted.assemble(layout.dtype, &layout.pieces, |index| self.store.read_piece(key, &layout, index))
        };
        read().map_err(|error| self.locate(key, error))
    }

    /// The objects that a TensorFlow 2 checkpoint was made from, with the keys of their tensors.
    pub fn object_graph(&self) -> Result<Option<TrackableObjectGraph>> {
        if !self.contains(OBJECT_GRAPH_KEY) {
            return Ok(None);
        }
        let tensor = self.read(OBJECT_GRAPH_KEY)?;
        let graph = tensor.item().and_then(|bytes: &Bytes| decode_record(bytes.clone()));
        graph.map(Some).map_err(|error| self.locate(OBJECT_GRAPH_KEY, error))
    }

    fn locate(&self, key: &str, error: Error) -> Error {
        error.at(format_args!("{}: tensor {key:?}", self.prefix.display()))
    }
}

fn decode_record<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).map_err(|error| Error::invalid(format_args!("a record is corrupt ({error})")))
}
