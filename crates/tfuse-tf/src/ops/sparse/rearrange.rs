//! Ops that move a sparse tensor's entries.

use super::rank_of;
use crate::ops::array::operands::with_rank;
use crate::ops::prelude::*;
use crate::ops::results::{axis_size, size_in, sparse_types, type_shaped_by};
use itertools::izip;
use tfuse_host::scatter::{Combine, ScatterRows};
use tfuse_host::sparse::{
    FillEmptyRows, SparseConcat, SparseLookup, SparseReorder, SparseReshape, SparseSlice, SparseSplit, SparseToDense,
};
use tfuse_ir::Reduction;

#[tf_op("SparseToDense")]
fn to_dense(cx: &Import, indices: Value, shape: Value, values: Value, default: Value) -> Result<Value> {
    let op = SparseToDense { requires_order: cx.attr("validate_indices")? };
    let ty = match cx.shape_of_rank(indices).ok().and_then(|[_, rank]| rank.as_size()) {
        Some(rank @ ..=tfuse_tensor::MAX_RANK) => {
            Type::new(cx.dtype(values), (0..rank).map(|axis| size_in(cx, shape, axis)))
        }
        _ => type_shaped_by(cx, cx.dtype(values), shape),
    };
    cx.host(op, &[indices, shape, values, default], ty)
}

#[tf_op("SparseReshape")]
fn reshape(cx: &Import, indices: Value, shape: Value, new_shape: Value) -> Result<Vec<Value>> {
    let rank = axis_size(cx, new_shape, 0);
    let types = vec![Type::new(DType::I64, [&axis_size(cx, indices, 0), &rank]), Type::new(DType::I64, [rank])];
    cx.host_multi(SparseReshape, &[indices, shape, new_shape], types)
}

#[tf_op("SparseReorder")]
fn reorder(cx: &Import, indices: Value, values: Value, shape: Value) -> Result<Vec<Value>> {
    let mut types = sparse_types(cx.dtype(values), &axis_size(cx, indices, 0), &rank_of(cx, indices, shape));
    types.pop();
    cx.host_multi(SparseReorder, &[indices, values, shape], types)
}

#[tf_op("SparseFillEmptyRows")]
fn fill_empty_rows(cx: &Import, indices: Value, values: Value, shape: Value, default: Value) -> Result<Vec<Value>> {
    let mut types = sparse_types(cx.dtype(values), &cx.fresh_dim(), &rank_of(cx, indices, shape));
    types[2] = Type::new(DType::Bool, [size_in(cx, shape, 0)]);
    types.push(Type::new(DType::I64, [axis_size(cx, indices, 0)]));
    cx.host_multi(FillEmptyRows, &[indices, values, shape, default], types)
}

#[tf_op("RaggedFillEmptyRows")]
fn fill_empty_ragged_rows(cx: &Import, ids: Value, values: Value, rows: Value, default: Value) -> Result<Vec<Value>> {
    let (indices, shape) = (cx.unsqueeze(with_rank(cx, ids, 1)?, 1)?, cx.unsqueeze(with_rank(cx, rows, 0)?, 0)?);
    let mut results = fill_empty_rows(cx, indices, values, shape, default)?;
    results[0] = cx.squeeze(results[0], &[1])?;
    Ok(results)
}

#[tf_op("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")]
fn fill_gradient(cx: &Import, places: Value, dy: Value) -> Result<[Value; 2]> {
    let (places, dy) = (with_rank(cx, places, 1)?, with_rank(cx, dy, 1)?);
    let zero = cx.zeros(cx.dtype(dy), [0; 0])?;
    let of_defaults = cx.host(ScatterRows { combine: Combine::Update }, &[dy, places, zero], cx.ty(dy))?;
    Ok([cx.gather(dy, places, 0)?, cx.squeeze(cx.reduce(Reduction::Sum, of_defaults, &[0])?, &[0])?])
}

#[tf_op("SparseConcat")]
fn concat(cx: &Import, indices: &[Value], values: &[Value], shapes: &[Value]) -> Result<Vec<Value>> {
    ensure!(!indices.is_empty(), "there is nothing to concatenate");
    let inputs =
        Vec::from_iter(izip!(indices, values, shapes).flat_map(|(&indices, &values, &shape)| [indices, values, shape]));
    let types = sparse_types(cx.dtype(values[0]), &cx.fresh_dim(), &rank_of(cx, indices[0], shapes[0]));
    cx.host_multi(SparseConcat { axis: cx.attr("concat_dim")? }, &inputs, types)
}

#[tf_op("SparseSplit")]
fn split(cx: &Import, axis: Value, indices: Value, values: Value, shape: Value) -> Result<Vec<Value>> {
    let (count, rank) = (cx.attr("num_split")?, rank_of(cx, indices, shape));
    let types = (0..count).flat_map(|_| sparse_types(cx.dtype(values), &cx.fresh_dim(), &rank)).collect();
    let parts = cx.host_multi(SparseSplit { count }, &[indices, values, shape, axis], types)?;
    Ok((0..3).flat_map(|kind| parts.iter().skip(kind).step_by(3).copied()).collect())
}

#[tf_op("SparseSlice")]
fn slice(cx: &Import, indices: Value, values: Value, shape: Value, start: Value, size: Value) -> Result<Vec<Value>> {
    let types = sparse_types(cx.dtype(values), &cx.fresh_dim(), &rank_of(cx, indices, shape));
    cx.host_multi(SparseSlice, &[indices, values, shape, start, size], types)
}

/// The values at the wanted indices, or zeros.
fn look_up(cx: &Import, indices: Value, values: Value, wanted: Value) -> Result<Value> {
    cx.host(SparseLookup, &[indices, values, wanted], Type::new(cx.dtype(values), [axis_size(cx, wanted, 0)]))
}

#[tf_op("SparseSliceGrad")]
fn slice_gradient(cx: &Import, dy: Value, indices: Value, start: Value, sliced: Value) -> Result<Value> {
    look_up(cx, cx.add(with_rank(cx, sliced, 2)?, with_rank(cx, start, 1)?)?, dy, indices)
}

#[tf_op("SparseAddGrad")]
fn add_gradient(cx: &Import, dy: Value, a: Value, b: Value, sum: Value) -> Result<[Value; 2]> {
    Ok([look_up(cx, sum, dy, a)?, look_up(cx, sum, dy, b)?])
}
