//! Scatters by row and by index. Each checks all of its input before it changes anything.

use super::{Combine, SKIP, combine_rows};
use crate::arguments;
use crate::indexing::{integers, ravel, require_within};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, bail, ensure, unsupported};

/// `target[indices[i..], ..] op= updates[i.., ..]`, in place. The indices have any shape; `updates` may be a scalar.
pub fn scatter_rows(target: &mut Tensor, indices: &Tensor, updates: &Tensor, how: Combine) -> Result<()> {
    let Some((&size, inner)) = target.shape().split_first() else { bail!("cannot scatter into a scalar") };
    ensure!(
        updates.rank() == 0 || updates.shape().iter().eq(indices.shape().iter().chain(inner)),
        "the updates must be a scalar or have the shape {:?}, not {:?}",
        [indices.shape(), inner].concat(),
        updates.shape()
    );
    let (indices, width) = (integers(indices)?, inner.iter().product());
    require_within(&indices, size, "indices")?;
    combine_rows(target, &indices.iter().map(|&row| row as usize).collect_vec(), width, updates, how)
}

/// `target[indices[i.., :], ..] op= updates[i.., ..]`, in place. A single index may be a vector.
/// An index that is out of range is an error, unless `skip_bad` is set.
pub fn scatter_nd(target: &mut Tensor, indices: &Tensor, updates: &Tensor, how: Combine, skip_bad: bool) -> Result<()> {
    const MAX_DEPTH: usize = 7;
    let shape = target.shape();
    let (outer, depth) = match indices.shape() {
        [] => bail!("the indices must not be a scalar"),
        column @ [0 | 1] => (column, 1),
        // TensorFlow takes such a vector for a column, and then applies only its first index.
        [count] => unsupported!("{count} indices must be a matrix, not a vector"),
        [outer @ .., depth] => (outer, *depth),
    };
    ensure!(depth.max(1) <= shape.len(), "a tensor of shape {shape:?} cannot take {depth} indices");
    let (indexed, inner) = shape.split_at(depth);
    ensure!(
        updates.shape().iter().eq(outer.iter().chain(inner)),
        "the updates must have the shape {:?}, not {:?}",
        [outer, inner].concat(),
        updates.shape()
    );
    if target.is_empty() {
        ensure!(indices.is_empty() && updates.is_empty(), "cannot scatter into an empty tensor of shape {shape:?}");
        return Ok(());
    }
    ensure!((1..=MAX_DEPTH).contains(&depth), "an index must have 1 to {MAX_DEPTH} parts, not {depth}");
    let locate = |(at, index): (usize, &[i64])| match ravel(index, indexed) {
        Some(row) => Ok(row),
        None if skip_bad => Ok(SKIP),
        None => bail!("indices[{at}] = {index:?} does not index into the shape {shape:?}"),
    };
    let rows: Vec<usize> = integers(indices)?.chunks_exact(depth).enumerate().map(locate).try_collect()?;
    let width = inner.iter().product();
    combine_rows(target, &rows, width, updates, how)
}

/// `(x, indices, updates) -> x`, by [`scatter_rows`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ScatterRows {
    pub combine: Combine,
}

#[tfuse_ir::tagged]
impl HostOp for ScatterRows {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [mut x, indices, updates] = arguments(inputs)?;
        scatter_rows(&mut x, &indices, &updates, self.combine)?;
        Ok(vec![x])
    }
}

/// `(x, indices, updates) -> x`, by [`scatter_nd`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ScatterNd {
    pub combine: Combine,
    pub skip_bad: bool,
}

#[tfuse_ir::tagged]
impl HostOp for ScatterNd {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [mut x, indices, updates] = arguments(inputs)?;
        scatter_nd(&mut x, &indices, &updates, self.combine, self.skip_bad)?;
        Ok(vec![x])
    }
}
