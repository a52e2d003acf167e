//! Sparse tensors, each given as its indices, its values and its dense shape.

mod arithmetic;
mod dense;
mod fill;
mod packing;
mod rearrange;
mod sets;

pub use arithmetic::{SparseLookup, SparseMerge, SparseReduce, SparseSoftmax};
pub use dense::{PickFromDense, SparseDenseProduct, SparseToDense};
pub use fill::FillEmptyRows;
pub use packing::{MakeMatrix, OpenMatrix, PackSparse, UnpackSparse, pack, unpack};
pub use rearrange::{SparseConcat, SparseReorder, SparseReshape, SparseSlice, SparseSplit};
pub use sets::{EditDistance, SetOperation, SetRule, SetSize};

use crate::indexing::{shape_from, sizes};
use itertools::Itertools;
use tfuse_eval::layout::gather_rows;
use tfuse_tensor::{Budget, Result, Shape, Tensor, bail, ensure};

/// A sparse tensor whose three parts fit each other. Its indices may be in any order, and out of range.
#[derive(Clone, Copy)]
pub(crate) struct Sparse<'a> {
    pub indices: &'a [i64],
    pub values: &'a Tensor,
    pub shape: &'a [i64],
}

impl<'a> Sparse<'a> {
    pub fn new(indices: &'a Tensor, values: &'a Tensor, shape: &'a Tensor) -> Result<Self> {
        let needed = [sizes::<1>(values, "the sparse values")?[0], sizes::<1>(shape, "the dense shape")?[0]];
        let given = indices.shape();
        ensure!(given == needed, "the sparse indices must have the shape {needed:?}, not {given:?}");
        Ok(Self { indices: indices.as_slice()?, values, shape: shape.as_slice()? })
    }

    /// The tensor whose parts start the list, and the rest of the list.
    fn first_of(inputs: &'a [Tensor]) -> Result<(Self, &'a [Tensor])> {
        let [indices, values, shape, rest @ ..] = inputs else { bail!("expected the three parts of a sparse tensor") };
        Ok((Self::new(indices, values, shape)?, rest))
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn sizes(&self) -> Result<Shape> {
        shape_from(self.shape)
    }

    fn count(&self) -> usize {
        self.values.shape()[0]
    }

    fn index(&self, entry: usize) -> &'a [i64] {
        &self.indices[entry * self.rank()..][..self.rank()]
    }

    fn all_indices(self) -> impl ExactSizeIterator<Item = &'a [i64]> + Clone {
        (0..self.count()).map(move |entry| self.index(entry))
    }

    /// Each entry's position along one axis.
    pub fn column(self, axis: usize) -> Result<impl Iterator<Item = i64>> {
        ensure!(axis < self.rank(), "a sparse tensor of shape {:?} has no axis {axis}", self.shape);
        Ok(self.all_indices().map(move |index| index[axis]))
    }

    fn require_in_range(&self) -> Result<()> {
        let is_outside = |index: &&[i64]| index.iter().zip(self.shape).any(|(&at, &size)| at < 0 || at >= size);
        match self.all_indices().find_position(is_outside) {
            Some((entry, index)) => bail!("indices[{entry}] = {index:?} is outside the shape {:?}", self.shape),
            None => Ok(()),
        }
    }

    /// The entries in row-major order.
    fn order(&self) -> Vec<usize> {
        (0..self.count()).sorted_by_key(|&entry| self.index(entry)).collect()
    }

    /// The indices and the values of some entries.
    fn select(&self, entries: &[usize], budget: &Budget) -> Result<[Tensor; 2]> {
        let indices = entries.iter().flat_map(|&entry| self.index(entry)).copied().collect();
        Ok([Tensor::new(&[entries.len(), self.rank()], indices)?, gather_rows(self.values, entries, budget)?])
    }
}

/// Requires row-major order, with no index twice.
fn require_order<'a>(indices: impl Iterator<Item = &'a [i64]>) -> Result<()> {
    match indices.tuple_windows().find_position(|(before, index)| before >= index) {
        Some((at, (before, index))) if before == index => bail!("indices[{}] = {index:?} is repeated", at + 1),
        Some((at, (_, index))) => bail!("indices[{}] = {index:?} is out of order", at + 1),
        None => Ok(()),
    }
}

/// An axis that may count from the end.
fn axis_within(axis: i64, rank: usize) -> Result<usize> {
    ensure!((-(rank as i64)..rank as i64).contains(&axis), "axis {axis} is out of range for rank {rank}");
    Ok(axis.rem_euclid(rank as i64) as usize)
}
