//! Scatters by row and by index.

use super::{combine_named_by, skips_bad_indices};
use crate::ops::array::operands::{shaped, with_rank};
use crate::ops::prelude::*;
use tfuse_host::scatter::{Combine, ScatterNd, ScatterRows};
use tfuse_ir::Binary;

#[tf_op("ScatterNd")]
fn scatter_into_zeros(cx: &Import, indices: Value, updates: Value, shape: Value) -> Result<Value> {
    let zeros = cx.zeros(cx.dtype(updates), cx.dims(with_rank(cx, shape, 1)?)?)?;
    scatter(cx, Combine::Add, zeros, not_a_vector(cx, indices)?, updates)
}

#[tf_op("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", "TensorScatterMin", "TensorScatterMax")]
fn tensor_scatter(cx: &Import, x: Value, indices: Value, updates: Value) -> Result<Value> {
    scatter(cx, combine_named_by(cx), x, not_a_vector(cx, indices)?, updates)
}

#[tf_op("ScatterNdNonAliasingAdd")]
fn scatter_add(cx: &Import, x: Value, indices: Value, updates: Value) -> Result<Value> {
    scatter(cx, Combine::Add, x, indices, updates)
}

/// Only the scatters that TensorFlow shares with variables take a vector for a column.
fn not_a_vector(cx: &Import, indices: Value) -> Result<Value> {
    ensure!(cx.rank(indices) != Ok(1), "the indices must have rank 2 or more");
    Ok(indices)
}

fn scatter(cx: &Import, combine: Combine, x: Value, indices: Value, updates: Value) -> Result<Value> {
    cx.host(ScatterNd { combine, skip_bad: skips_bad_indices(cx)? }, &[x, indices, updates], cx.ty(x))
}

/// Rows wrap around. TensorFlow also writes over its input, which others may then see; here the input stays.
#[tf_op("InplaceUpdate", "InplaceAdd", "InplaceSub")]
fn change_rows(cx: &Import, x: Value, rows: Value, updates: Value) -> Result<Value> {
    let (shape, rows) = (cx.shape(x)?, with_rank(cx, rows, 1)?);
    let Some((size, inner)) = shape.split_first() else { bail!("a scalar has no rows") };
    let updates = shaped(cx, updates, &[&cx.shape(rows)?[..], inner].concat())?;
    let rows = cx.binary(Binary::FloorMod, rows, cx.dim_scalar(DType::I32, size.at_least(1))?)?;
    cx.host(ScatterRows { combine: combine_named_by(cx) }, &[x, rows, updates], cx.ty(x))
}
