//! Arithmetic on sparse tensors.

use super::{rank_of, sparse_input};
use crate::ops::array::operands::{shaped, with_rank};
use crate::ops::prelude::*;
use crate::ops::results::{axis_size, size_in, sparse_types, widened};
use crate::ops::scatter::combine_named_by;
use tfuse_host::scatter::{Combine, ScatterNd};
use tfuse_host::sparse::{PickFromDense, SparseDenseProduct, SparseMerge, SparseReduce, SparseSoftmax, SparseToDense};
use tfuse_ir::{Binary, Unary};
use tfuse_tensor::{Dim, MAX_RANK};

fn merge(cx: &Import, op: Binary, threshold: &[Value]) -> Result<Vec<Value>> {
    let (a @ [indices, values, shape], b) = (sparse_input(cx, 0)?, sparse_input(cx, 3)?);
    let types = sparse_types(cx.dtype(values), &cx.fresh_dim(), &rank_of(cx, indices, shape));
    cx.host_multi(SparseMerge { op }, &[&a, &b, threshold].concat(), types)
}

#[tf_op("SparseAdd")]
fn add(cx: &Import) -> Result<Vec<Value>> {
    merge(cx, Binary::Add, &[cx.argument(6)?])
}

#[tf_op("SparseSparseMaximum", "SparseSparseMinimum")]
fn extreme(cx: &Import) -> Result<Vec<Value>> {
    let op = if cx.op_name().ends_with("Maximum") { Binary::Max } else { Binary::Min };
    Ok(merge(cx, op, &[])?[..2].to_vec())
}

/// The shape that a reduction leaves, if the rank and the axes are known.
fn reduced_shape(cx: &Import, rank: &Dim, shape: Value, axes: Value, keeps_axes: bool) -> Option<Vec<Dim>> {
    let rank = rank.as_size().filter(|&rank| rank <= MAX_RANK)?;
    let axes = cx.as_constant(axes)?.to_integers().ok()?;
    let axes = axes.into_iter().map(|axis| cx.axis(axis, rank).ok()).collect::<Option<Vec<_>>>()?;
    let size =
        |axis| if axes.contains(&axis) { keeps_axes.then_some(Dim::ONE) } else { Some(size_in(cx, shape, axis)) };
    Some((0..rank).filter_map(size).collect())
}

#[tf_op("SparseReduceSum", "SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse")]
fn reduce(cx: &Import, indices: Value, values: Value, shape: Value, axes: Value) -> Result<Vec<Value>> {
    let (dtype, keeps_axes) = (cx.dtype(values), cx.attr("keep_dims")?);
    let reduced = reduced_shape(cx, &rank_of(cx, indices, shape), shape, axes, keeps_axes);
    let rank = reduced.as_ref().map_or_else(|| cx.fresh_dim(), |shape| shape.len().into());
    let op = SparseReduce { combine: combine_named_by(cx), keeps_axes };
    let sparse = cx.host_multi(op, &[indices, values, shape, axes], sparse_types(dtype, &cx.fresh_dim(), &rank))?;
    if cx.op_name().ends_with("Sparse") {
        return Ok(sparse);
    }
    let inputs = [sparse[0], sparse[2], sparse[1], cx.zeros(dtype, [0; 0])?];
    let ty = reduced.map_or(Type::unranked(dtype), |shape| Type::new(dtype, shape));
    cx.host_multi(SparseToDense { requires_order: false }, &inputs, vec![ty])
}

#[tf_op("SparseSoftmax")]
fn softmax(cx: &Import, indices: Value, values: Value, shape: Value) -> Result<Value> {
    cx.host(SparseSoftmax, &[indices, values, shape], Type::new(cx.dtype(values), [axis_size(cx, values, 0)]))
}

#[tf_op("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")]
fn with_dense(cx: &Import, indices: Value, values: Value, shape: Value, dense: Value) -> Result<Value> {
    let values = with_rank(cx, values, 1)?;
    let picked = cx.host(PickFromDense, &[indices, values, shape, dense], cx.ty(values))?;
    match combine_named_by(cx) {
        Combine::Mul => cx.mul(values, picked),
        Combine::Div => cx.div(values, picked),
        _ => cx.add(values, picked),
    }
}

#[tf_op("SparseTensorDenseAdd")]
fn add_to_dense(cx: &Import, indices: Value, values: Value, shape: Value, dense: Value) -> Result<Value> {
    let dense = shaped(cx, dense, &cx.dims(with_rank(cx, shape, 1)?)?)?;
    let inputs = [dense, with_rank(cx, indices, 2)?, with_rank(cx, values, 1)?];
    cx.host(ScatterNd { combine: Combine::Add, skip_bad: false }, &inputs, cx.ty(dense))
}

#[tf_op("SparseTensorDenseMatMul")]
fn product(cx: &Import, indices: Value, values: Value, shape: Value, dense: Value) -> Result<Value> {
    let (dtype, adjoint_a, adjoint_b) = (cx.dtype(values), cx.attr("adjoint_a")?, cx.attr("adjoint_b")?);
    let operand = |x, rank, is_adjoint: bool| {
        let x = widened(cx, with_rank(cx, x, rank)?)?;
        if is_adjoint && dtype.is_complex() { cx.unary(Unary::Conj, x) } else { Ok(x) }
    };
    let (values, dense) = (operand(values, 1, adjoint_a)?, operand(dense, 2, adjoint_b)?);
    let dense = if adjoint_b { cx.transpose(dense, [1, 0])? } else { dense };
    let inputs = [cx.cast(with_rank(cx, indices, 2)?, DType::I64)?, values, shape, dense];
    let ty = Type::new(cx.dtype(dense), [size_in(cx, shape, adjoint_a.into()), axis_size(cx, dense, 1)]);
    cx.cast(cx.host(SparseDenseProduct { transposes_sparse: adjoint_a }, &inputs, ty)?, dtype)
}
