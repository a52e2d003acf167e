//! Ragged tensors, each given as the row splits of its ragged axes, outermost first, and its flat values.

mod convert;
mod rows;
mod variant;

pub use convert::{Partition, RaggedToDense, RaggedToSparse};
pub use rows::{RaggedGather, RaggedRange};
pub use variant::{RaggedFromVariant, RaggedToVariant};

use crate::indexing::{index_vector, room_for, vector};
use std::borrow::Cow;
use std::ops::Range;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

/// Where each row starts, and then where the last one ends. They are sorted, and not negative.
pub(crate) struct Splits<'a>(Cow<'a, [i64]>);

impl<'a> Splits<'a> {
    /// Splits of some of `length` items.
    fn within(splits: &'a Tensor, length: usize) -> Result<Self> {
        let splits = vector(splits, "row splits")?;
        let (Some(&first), Some(&last)) = (splits.first(), splits.last()) else {
            bail!("row splits must not be empty")
        };
        ensure!(splits.is_sorted(), "the row splits are not in increasing order");
        ensure!(first >= 0 && last as usize <= length, "row splits from {first} to {last} do not fit {length} values");
        Ok(Self(splits))
    }

    /// Splits of all of `length` items.
    pub fn over(splits: &'a Tensor, length: usize) -> Result<Self> {
        let splits = Self::within(splits, length)?;
        let covered = splits.items(0..splits.rows());
        ensure!(covered == (0..length), "the row splits cover {covered:?} of {length} values");
        Ok(splits)
    }

    pub fn rows(&self) -> usize {
        self.0.len() - 1
    }

    /// The items in some rows.
    fn items(&self, rows: Range<usize>) -> Range<usize> {
        self.0[rows.start] as usize..self.0[rows.end] as usize
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.0.windows(2).map(|pair| (pair[1] - pair[0]) as usize)
    }

    /// The row of each item.
    pub fn row_ids(&self) -> impl Iterator<Item = i64> {
        (0..).zip(self.lengths()).flat_map(|(row, length)| std::iter::repeat_n(row, length))
    }
}

/// Where each row of a ragged tensor starts among its `count` values, and where the last one ends.
pub(crate) fn row_splits(splits: &Tensor, count: usize) -> Result<Vec<usize>> {
    Ok(Splits::over(splits, count)?.0.iter().map(|&split| split as usize).collect())
}

/// A ragged tensor whose parts fit each other.
struct Ragged<'a> {
    levels: Vec<Splits<'a>>,
    values: &'a Tensor,
}

impl<'a> Ragged<'a> {
    /// `check` is [`Splits::over`] or [`Splits::within`].
    fn new(parts: &'a [Tensor], check: fn(&'a Tensor, usize) -> Result<Splits<'a>>) -> Result<Self> {
        let [splits @ .., values] = parts else { bail!("expected the parts of a ragged tensor") };
        let Some(mut length) = values.shape().first().copied() else { bail!("ragged values must not be a scalar") };
        let mut levels = Vec::with_capacity(splits.len());
        for splits in splits.iter().rev() {
            let level = check(splits, length)?;
            length = level.rows();
            levels.push(level);
        }
        levels.reverse();
        Ok(Self { levels, values })
    }

    fn rows(&self) -> usize {
        self.levels.first().map_or(self.values.shape()[0], Splits::rows)
    }

    /// Appends some rows to other splits, one list for each level, and returns the range of their flat values.
    fn append_rows(&self, rows: Range<usize>, splits: &mut [Vec<i64>]) -> Range<usize> {
        self.levels.iter().zip(splits).fold(rows, |rows, (level, splits)| {
            let shift = splits[splits.len() - 1] - level.0[rows.start];
            splits.extend(level.0[rows.start + 1..=rows.end].iter().map(|split| split + shift));
            level.items(rows)
        })
    }
}

/// The splits that stand for all but the first axis of a dense shape.
fn uniform_splits(shape: &[usize], budget: &Budget) -> Result<Vec<Vec<i64>>> {
    let level = |axis: usize| {
        let rows: usize = shape[..axis].iter().product();
        let mut splits = room_for(rows + 1, budget)?;
        splits.extend((0..=rows).map(|row| (row * shape[axis]) as i64));
        Ok(splits)
    };
    (1..shape.len()).map(level).collect()
}

/// Splits and values as a list of results.
fn into_parts(dtype: DType, splits: Vec<Vec<i64>>, values: Tensor) -> Result<Vec<Tensor>> {
    splits.into_iter().map(|splits| index_vector(dtype, splits)).chain([Ok(values)]).collect()
}
