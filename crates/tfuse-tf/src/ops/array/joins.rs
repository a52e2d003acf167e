//! Ops that join tensors along an axis, or split them.

use super::operands::{divide_evenly, require_one_open, size_or, vector_dims, with_rank, with_same_rank};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_ir::Range;
use tfuse_tensor::Dim;

#[tf_op("ConcatV2")]
fn concat(cx: &Import, parts: &[Value], axis: Value) -> Result<Value> {
    let parts = with_same_rank(cx, parts)?;
    cx.concat(&parts, cx.axis(cx.integer(axis)?, cx.rank(parts[0])?)?)
}

#[tf_op("Concat")]
fn concat_with_axis_first(cx: &Import, axis: Value, parts: &[Value]) -> Result<Value> {
    concat(cx, parts, axis)
}

#[tf_op("ParallelConcat", ignores = ["shape"])]
fn parallel_concat(cx: &Import, rows: &[Value]) -> Result<Value> {
    let rows: Vec<_> = with_same_rank(cx, rows)?.into_iter().map(|row| cx.with_dim(row, 0, 1)).try_collect()?;
    cx.concat(&rows, 0)
}

#[tf_op("Pack")]
fn pack(cx: &Import, parts: &[Value]) -> Result<Value> {
    let parts = cx.same_shape(&with_same_rank(cx, parts)?, None)?;
    let axis = cx.axis(cx.attr("axis")?, cx.rank(parts[0])? + 1)?;
    cx.concat(&parts.into_iter().map(|part| cx.unsqueeze(part, axis)).collect::<Result<Vec<_>>>()?, axis)
}

#[tf_op("Unpack")]
fn unpack(cx: &Import, x: Value) -> Result<Vec<Value>> {
    let (axis, count): (_, usize) = (cx.axis(cx.attr("axis")?, cx.rank(x)?)?, cx.attr("num")?);
    let parts = cut(cx, cx.with_dim(x, axis, count)?, axis, vec![Dim::ONE; count])?;
    parts.into_iter().map(|part| cx.squeeze(part, &[axis])).collect()
}

#[tf_op("Split")]
fn split(cx: &Import, axis: Value, x: Value) -> Result<Vec<Value>> {
    let (shape, count): (_, usize) = (cx.shape(x)?, cx.attr("num_split")?);
    let axis = cx.axis(cx.integer(with_rank(cx, axis, 0)?)?, shape.len())?;
    ensure!(count > 0, "cannot split a tensor into 0 parts");
    cut(cx, x, axis, vec![divide_evenly(cx, &shape[axis], &count.into())?; count])
}

#[tf_op("SplitV")]
fn split_by_sizes(cx: &Import, x: Value, sizes: Value, axis: Value) -> Result<Vec<Value>> {
    let shape = cx.shape(x)?;
    let axis = cx.axis(cx.integer(axis)?, shape.len())?;
    let given = vector_dims(cx, sizes, cx.attr("num_split")?)?;
    require_one_open(cx, &given)?;
    let rest = &shape[axis] - given.iter().map(|size| size_or(size, 0)).sum::<Dim>();
    let sizes = given.iter().map(|size| size_or(size, rest.at_least(0))).collect_vec();
    let message = "cannot split an axis of size {} into parts of sizes []";
    cx.require_equal(&sizes.iter().sum(), &shape[axis], message, &[&shape[axis..=axis], &given])?;
    cut(cx, x, axis, sizes)
}

/// Consecutive slices of the given sizes.
fn cut(cx: &Import, x: Value, axis: usize, sizes: Vec<Dim>) -> Result<Vec<Value>> {
    let mut end = Dim::ZERO;
    let next = |size: Dim| {
        let range = Range::new(&end, &size);
        end = &end + size;
        cx.slice_axis(x, axis, range)
    };
    sizes.into_iter().map(next).collect()
}
