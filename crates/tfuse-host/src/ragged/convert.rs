//! Turning ragged tensors into dense and sparse ones.

use super::{Ragged, Splits};
use crate::indexing::{count, integers, require_within, room_for, vector};
use crate::scatter::{Combine, SKIP, combine_rows};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::{Odometer, broadcast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Shape, Tensor, bail, element_count, ensure};

/// `(ragged) -> sparse`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RaggedToSparse;

#[tfuse_ir::tagged]
impl HostOp for RaggedToSparse {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let x = Ragged::new(&inputs, Splits::over)?;
        let (inner, count) = (&x.values.shape()[1..], x.values.len());
        let widths = x.levels.iter().map(|level| level.lengths().max().unwrap_or(0));
        let shape =
            [x.rows()].into_iter().chain(widths).chain(inner.iter().copied()).map(|size| size as i64).collect_vec();
        let mut indices = room_for(count.saturating_mul(shape.len()), budget)?;
        // The row that holds the current value at each level, and then the value itself. They only move forwards.
        let mut path = vec![0; x.levels.len() + 1];
        for value in (0..x.values.shape()[0]).take_while(|_| count > 0) {
            path[x.levels.len()] = value;
            for (depth, level) in x.levels.iter().enumerate().rev() {
                while level.0[path[depth] + 1] as usize <= path[depth + 1] {
                    path[depth] += 1;
                }
            }
            let mut odometer = Odometer::new(inner);
            while let Some(within) = odometer.advance() {
                indices.push(path[0] as i64);
                indices
                    .extend(izip!(&x.levels, &path, &path[1..]).map(|(level, &row, &item)| item as i64 - level.0[row]));
                indices.extend(within.iter().map(|&part| part as i64));
            }
        }
        Ok(vec![Tensor::new(&[count, shape.len()], indices)?, x.values.part(0, &[count])?, Tensor::vector(shape)])
    }
}

/// What a tensor says about the rows of one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Partition {
    /// A scalar, which only comes first.
    RowCount,
    Splits,
    RowIds,
}

/// `(shape, values, default, partitions..) -> dense`, padded or cut to the shape. A size of -1 fits all rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct RaggedToDense {
    pub partitions: Vec<Partition>,
}

/// The rows of one level that have items, in order: each row and its length.
fn runs(partition: Partition, tensor: &Tensor, rows: usize) -> Result<Vec<(usize, usize)>> {
    if partition == Partition::RowIds {
        let ids = vector(tensor, "row ids")?;
        require_within(&ids, rows, "value_rowids")?;
        ensure!(ids.is_sorted(), "the row ids are not in increasing order");
        return Ok(ids.chunk_by(i64::eq).map(|run| (run[0] as usize, run.len())).collect());
    }
    ensure!(partition == Partition::Splits, "only the first partition may be a number of rows");
    let splits = Splits::within(tensor, usize::MAX)?;
    ensure!(splits.0[0] == 0, "row splits must start at 0, not {}", splits.0[0]);
    ensure!(splits.rows() <= rows, "there are splits for {} rows, and only {rows} rows", splits.rows());
    Ok(splits.lengths().enumerate().filter(|run| run.1 > 0).collect())
}

#[tfuse_ir::tagged]
impl HostOp for RaggedToDense {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [wanted, values, default, tensors @ ..] = &inputs[..] else { bail!("expected a shape and values") };
        let Some((&length, inner)) = values.shape().split_first() else { bail!("ragged values must not be a scalar") };
        let mut partitions = izip!(self.partitions.iter().copied(), tensors).peekable();
        let rows = match partitions.next_if(|(partition, _)| *partition == Partition::RowCount) {
            Some((_, rows)) => count(rows, "the number of rows")?,
            None if self.partitions.first() == Some(&Partition::Splits) => tensors[0].len().saturating_sub(1),
            None => bail!("the first partition must be row splits or a number of rows"),
        };
        let wanted = wanted_sizes(wanted, partitions.len() + 1, inner)?;

        // Where each item of a level goes, among the positions of the axes so far.
        let mut shape = Shape::from_slice(&[wanted[0].unwrap_or(rows)]);
        let mut places = room_for(rows, budget)?;
        places.extend((0..rows).map(|row| if row < shape[0] { row } else { SKIP }));
        for ((partition, tensor), wanted) in partitions.zip(&wanted[1..]) {
            let runs = runs(partition, tensor, places.len())?;
            let width = wanted.unwrap_or_else(|| runs.iter().map(|run| run.1).max().unwrap_or(0));
            shape.push(width);
            element_count(&shape)?;
            let mut next = room_for(runs.iter().map(|run| run.1).sum(), budget)?;
            for (row, length) in runs {
                let kept = if places[row] == SKIP { 0 } else { width };
                next.extend((0..length).map(|column| if column < kept { places[row] * width + column } else { SKIP }));
            }
            places = next;
        }
        shape.extend_from_slice(inner);
        ensure!(default.rank() <= inner.len(), "a default of shape {:?} does not fit {inner:?}", default.shape());
        let mut dense = broadcast(default, &shape, budget)?;
        if !dense.is_empty() {
            ensure!(places.len() <= length, "the rows hold {} values, and there are {length}", places.len());
            combine_rows(&mut dense, &places, inner.iter().product(), values, Combine::Update)?;
        }
        Ok(vec![dense])
    }
}

/// The sizes asked for along the outer axes. A scalar asks for nothing.
fn wanted_sizes(shape: &Tensor, outer: usize, inner: &[usize]) -> Result<Vec<Option<usize>>> {
    let sizes = integers(shape)?;
    if shape.rank() == 0 && *sizes == [-1] {
        return Ok(vec![None; outer]);
    }
    let fits = shape.shape() == [outer + inner.len()]
        && sizes.iter().all(|&size| size >= -1)
        && izip!(&sizes[outer..], inner).all(|(&size, &own)| size == -1 || size == own as i64);
    ensure!(fits, "the shape {sizes:?} does not fit {outer} outer axes over elements of shape {inner:?}");
    Ok(sizes[..outer].iter().map(|&size| usize::try_from(size).ok()).collect())
}
