//! Reading operands so that as much as possible is known before the run.

use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_host::array::{EnsureRank, Flatten};
use tfuse_ir::Builder;
use tfuse_tensor::{Dim, MAX_RANK};

/// Requires a rank, which a tensor of unknown rank has from here on.
pub fn with_rank(cx: &Builder, x: Value, rank: usize) -> Result<Value> {
    ensure!(rank <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {rank}");
    let Ok(shape) = cx.shape(x) else {
        return cx.host(EnsureRank { rank }, &[x], Type::new(cx.dtype(x), cx.fresh_shape(rank)));
    };
    ensure!(shape.len() == rank, "expected a tensor of rank {rank}, not one of shape {shape:?}");
    Ok(x)
}

/// Requires one rank of all, which is known if any one's is.
pub fn with_same_rank(cx: &Import, values: &[Value]) -> Result<Vec<Value>> {
    let Some(&first) = values.first() else { bail!("expected at least one tensor") };
    let rank = values.iter().find_map(|&value| cx.rank(value).ok()).map_or_else(|| cx.rank(first), Ok)?;
    values.iter().map(|&value| with_rank(cx, value, rank)).collect()
}

/// Requires a shape, of a tensor of any rank.
pub fn shaped(cx: &Import, x: Value, shape: &[Dim]) -> Result<Value> {
    cx.with_shape(with_rank(cx, x, shape.len())?, shape)
}

/// The elements, of a tensor of any rank, as a vector.
pub fn flatten(cx: &Import, x: Value) -> Result<Value> {
    match cx.shape(x) {
        Ok(shape) => cx.reshape(x, [shape.iter().product::<Dim>()]),
        Err(_) => cx.host(Flatten, &[x], Type::new(cx.dtype(x), cx.fresh_shape(1))),
    }
}

pub fn scalar_dim(cx: &Import, scalar: Value) -> Result<Dim> {
    cx.dim(with_rank(cx, scalar, 0)?)
}

/// The elements of a vector that must have the given length.
pub fn vector_dims(cx: &Import, vector: Value, len: usize) -> Result<Vec<Dim>> {
    cx.dims(shaped(cx, vector, &[len.into()])?)
}

/// The rows of a matrix that must have the shape `[len, 2]`.
pub fn dim_pairs(cx: &Import, matrix: Value, len: usize) -> Result<Vec<[Dim; 2]>> {
    Ok(cx.dims(shaped(cx, matrix, &[len.into(), 2.into()])?)?.into_iter().tuples::<(_, _)>().map(Into::into).collect())
}

/// The elements of a vector, or of a scalar, which old graphs have in place of a vector of one.
pub fn list_dims(cx: &Import, list: Value) -> Result<Vec<Dim>> {
    let shape = cx.shape(list)?;
    ensure!(shape.len() <= 1, "expected a vector, not a tensor of shape {shape:?}");
    cx.dims(list)
}

/// Gives `x` its rank, if need be from a table that has a row for each of its axes.
pub fn ranked_by(cx: &Import, x: Value, table: Value) -> Result<Value> {
    if cx.rank(x).is_ok() {
        return Ok(x);
    }
    let shape = cx.shape(table)?;
    let Some(rows) = shape.first() else { bail!("expected an entry for each axis, not a scalar") };
    with_rank(cx, x, cx.size(rows)?)
}

/// Whether it is read from a tensor's elements, rather than computed from shapes and constants.
pub fn depends_on_data(dim: &Dim) -> bool {
    let mut signed = false;
    dim.for_each_symbol(&mut |symbol| signed |= symbol.signed);
    signed
}

/// 1 where a size is the -1 that leaves it to the op, and otherwise 0.
///
/// Arithmetic on shapes is taken to give a true size, and is refused where it does not. Otherwise each `n - 1` would
/// carry a condition into all later types.
fn is_open(size: &Dim) -> Dim {
    if depends_on_data(size) { size.if_equal(-1, 1, 0) } else { i64::from(size.is(-1)).into() }
}

/// A size, or `default` where it [is open](is_open).
pub fn size_or(size: &Dim, default: impl Into<Dim>) -> Dim {
    (-is_open(size)).if_negative(default, size)
}

/// Requires that at most one size [is open](is_open), and that no other is negative.
pub fn require_one_open(cx: &Import, sizes: &[Dim]) -> Result<()> {
    cx.require(Dim::ONE - sizes.iter().map(is_open).sum::<Dim>(), "only one of the sizes [] may be -1", &[sizes])?;
    sizes.iter().try_for_each(|size| cx.require(size_or(size, 0), "one of the sizes [] is negative", &[sizes]))
}

/// `total / parts`, which must leave no remainder.
pub fn divide_evenly(cx: &Import, total: &Dim, parts: &Dim) -> Result<Dim> {
    let quotient = total.floor_div(parts);
    let shown = [total, parts].map(std::slice::from_ref);
    cx.require_equal(&(&quotient * parts), total, "an axis of size {} is not divisible by {}", &shown)?;
    Ok(quotient)
}

/// 0, 1, 2… along an axis that has `after` axes of size 1 behind it.
pub fn positions(cx: &Import, dtype: DType, size: &Dim, after: usize) -> Result<Value> {
    cx.reshape(cx.iota(dtype, size)?, [vec![size.clone()], vec![Dim::ONE; after]].concat())
}
