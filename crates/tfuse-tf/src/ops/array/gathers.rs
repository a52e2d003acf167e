//! Ops that pick elements by indices that are data.

use super::operands::{flatten, with_rank};
use crate::ops::prelude::*;
use crate::ops::read_variable;
use itertools::izip;
use std::slice::from_ref;
use tfuse_ir::{Binary, Range, Reduction};
use tfuse_tensor::Dim;

#[tf_op("Gather", "GatherV2", ignores = ["validate_indices"])]
fn gather(cx: &Import, x: Value, indices: Value, axis: Option<Value>) -> Result<Value> {
    let (shape, index_rank) = (cx.shape(x)?, cx.rank(indices)? as i64);
    let batch_rank: i64 = cx.attr_or("batch_dims", 0)?;
    ensure!((-index_rank..=index_rank).contains(&batch_rank), "the indices lack {batch_rank} batch axes");
    let batch_rank = if batch_rank < 0 { batch_rank + index_rank } else { batch_rank };
    let axis = axis.map_or(Ok(batch_rank), |axis| cx.integer(with_rank(cx, axis, 0)?))?;
    let (axis, batch_rank) = (cx.axis(axis, shape.len())?, batch_rank as usize);
    ensure!(batch_rank <= axis, "axis {axis} is one of the {batch_rank} batch axes");
    if batch_rank == 0 {
        return cx.gather(x, indices, axis);
    }
    gather_in_batches(cx, x, checked(cx, indices, &shape[axis])?, axis, batch_rank)
}

/// A variable's value. Its rank is known only once the variable itself is.
fn read_table(cx: &Import, handle: Value) -> Result<Value> {
    let table = read_variable(cx, cx.phase(), handle, cx.attr("dtype")?)?;
    if cx.rank(table).is_err() {
        cx.constant(handle)?;
    }
    Ok(table)
}

#[tf_op("ResourceGather", ignores = ["validate_indices"])]
fn resource_gather(cx: &Import, handle: Value, indices: Value) -> Result<Value> {
    gather(cx, read_table(cx, handle)?, indices, None)
}

/// The indices as int64, once each is known to lie within an axis of the given size.
/// After they are combined with others, a bad one could pass for a good one.
fn checked(cx: &Import, indices: Value, size: &Dim) -> Result<Value> {
    cx.gather(cx.iota(DType::I64, size)?, indices, 0)
}

/// Gathers from each item of a batch by that item's own indices, which are int64 and in range.
pub fn gather_in_batches(cx: &Import, x: Value, indices: Value, axis: usize, batch_rank: usize) -> Result<Value> {
    let (shape, index_shape) = (cx.shape(x)?, cx.shape(indices)?);
    let batch: Vec<Dim> = izip!(&shape[..batch_rank], &*index_shape).map(|(a, b)| a.min(b).clone()).collect();
    let x = cx.with_shape(x, &[&batch, &shape[batch_rank..]].concat())?;
    let indices = cx.with_shape(indices, &[&batch, &index_shape[batch_rank..]].concat())?;
    let (outer, inner, items) = (&shape[batch_rank..axis], &shape[axis + 1..], batch.iter().product::<Dim>());

    // With the batch next to the axis, the two merge into one.
    let x = cx.transpose(x, (batch_rank..axis).chain(0..batch_rank).chain(axis..shape.len()))?;
    let x = cx.reshape(x, [outer, &[&items * &shape[axis]], inner].concat())?;
    let starts = cx.mul(cx.iota(DType::I64, items)?, cx.dim_scalar(DType::I64, &shape[axis])?)?;
    let starts = cx.reshape(starts, [batch, vec![Dim::ONE; index_shape.len() - batch_rank]].concat())?;
    let picked = cx.gather(x, cx.add(indices, starts)?, outer.len())?;
    cx.transpose(picked, (outer.len()..axis).chain(0..outer.len()).chain(axis..cx.rank(picked)?))
}

#[tf_op("GatherNd")]
fn gather_nd(cx: &Import, x: Value, indices: Value) -> Result<Value> {
    let policy: String = cx.attr_or("bad_indices_policy", String::new())?;
    ensure!(matches!(&*policy, "" | "DEFAULT" | "ERROR" | "IGNORE"), "'{policy}' is not a policy for bad indices");
    let (shape, index_shape) = (cx.shape(x)?, cx.shape(indices)?);
    let Some((depth, picks)) = index_shape.split_last() else { bail!("the indices must not be a scalar") };
    let depth = cx.size(depth)?;
    ensure!(depth.max(1) <= shape.len(), "a tensor of shape {shape:?} cannot take {depth} indices");
    let (count, pick_count): (Dim, Dim) = (shape.iter().product(), picks.iter().product());
    cx.require(count - pick_count.at_most(1), "cannot gather from an empty tensor of shape []", &[&shape])?;

    let (indexed, inner) = shape.split_at(depth);
    let rows = cx.reshape(x, [&[indexed.iter().product()], inner].concat())?;
    let coordinate = |axis: usize| cx.reshape(cx.slice_axis(indices, picks.len(), Range::new(axis, 1))?, picks);
    let coordinates: Vec<Value> = (0..depth).map(coordinate).collect::<Result<_>>()?;
    if policy == "IGNORE" {
        return gather_or_zero(cx, rows, &coordinates, indexed, picks);
    }
    if let [only] = coordinates[..] {
        return cx.gather(rows, only, 0);
    }
    let coordinates: Vec<Value> = izip!(coordinates, indexed).map(|(c, n)| checked(cx, c, n)).collect::<Result<_>>()?;
    cx.gather(rows, ravel(cx, &coordinates, indexed, picks)?, 0)
}

/// The row-major positions, in a tensor of shape `sizes`, of coordinates that each have the shape `picks`.
fn ravel(cx: &Import, coordinates: &[Value], sizes: &[Dim], picks: &[Dim]) -> Result<Value> {
    izip!(coordinates, sizes).try_fold(cx.zeros(DType::I64, picks)?, |position, (&coordinate, size)| {
        cx.add(cx.mul(position, cx.dim_scalar(DType::I64, size)?)?, cx.cast(coordinate, DType::I64)?)
    })
}

fn gather_or_zero(cx: &Import, rows: Value, coordinates: &[Value], sizes: &[Dim], picks: &[Dim]) -> Result<Value> {
    let mut is_valid = cx.broadcast(cx.scalar(DType::Bool, true)?, picks)?;
    for (&coordinate, size) in izip!(coordinates, sizes) {
        let is_below = cx.less(cx.cast(coordinate, DType::I64)?, cx.dim_scalar(DType::I64, size)?)?;
        is_valid = cx.and(is_valid, cx.and(cx.greater_equal(coordinate, 0.0)?, is_below)?)?;
    }
    let picked = cx.gather(rows, cx.select(is_valid, ravel(cx, coordinates, sizes, picks)?, 0.0)?, 0)?;
    let is_valid = cx.reshape(is_valid, [picks, &vec![Dim::ONE; cx.rank(rows)? - 1]].concat())?;
    cx.select(is_valid, picked, cx.zeros(cx.dtype(rows), [0; 0])?)
}

#[tf_op("ResourceGatherNd")]
fn resource_gather_nd(cx: &Import, handle: Value, indices: Value) -> Result<Value> {
    gather_nd(cx, read_table(cx, handle)?, indices)
}

/// The least or the greatest element of an integer tensor.
fn extreme(cx: &Import, reduction: Reduction, x: Value) -> Result<Dim> {
    cx.dim(cx.reduce(reduction, flatten(cx, x)?, &[0])?)
}

/// Requires each element of an integer tensor to lie in `0..=most`.
pub fn require_all_within(cx: &Import, x: Value, most: &Dim, what: &str) -> Result<()> {
    let message = format!("{what} must lie between 0 and {{}}, and one is {{}}");
    let (low, high) = (extreme(cx, Reduction::Min, x)?, extreme(cx, Reduction::Max, x)?);
    cx.require(low.clone(), &message, &[most, &low].map(from_ref))?;
    cx.require(most - high.at_least(0), &message, &[most, &high].map(from_ref))
}

#[tf_op("UnravelIndex")]
fn unravel_index(cx: &Import, indices: Value, sizes: Value) -> Result<Value> {
    let (dtype, shape) = (cx.dtype(indices), cx.shape(indices)?);
    ensure!(shape.len() <= 1, "the indices must be a scalar or a vector, not of shape {shape:?}");
    cx.require(shape.iter().product::<Dim>() - 1, "there must be at least one index", &[])?;
    let sizes = cx.dims(with_rank(cx, sizes, 1)?)?;
    sizes.iter().try_for_each(|size| cx.require(size - 1, "the sizes [] must be positive", &[&sizes]))?;
    let high = extreme(cx, Reduction::Max, indices)?;
    let margin = sizes.iter().product::<Dim>() - &high - 1;
    cx.require(margin, "index {} is out of range for the shape []", &[from_ref(&high), &sizes])?;

    let column_shape = [vec![sizes.len()], vec![1; shape.len()]].concat();
    let strides = (1..=sizes.len()).map(|next| sizes[next..].iter().product()).collect();
    let steps = cx.div(indices, cx.dims_tensor(dtype, &column_shape, strides)?)?;
    cx.binary(Binary::Rem, steps, cx.dims_tensor(dtype, &column_shape, sizes)?)
}
