//! Ops that count how often each value occurs.

use crate::ops::prelude::*;
use crate::ops::results::{size_in, sparse_types};
use tfuse_host::search::{Batching, Bincount, Histogram, SparseCounts};
use tfuse_tensor::Dim;

/// `rows` is what stands before the size in the result's shape, if the rank is known.
fn count(cx: &Import, batching: Batching, inputs: &[Value], rows: Option<Vec<Dim>>) -> Result<Value> {
    let (dtype, binary) = (cx.output_dtype(0)?, cx.attr_or("binary_output", false)?);
    let shape = rows.map(|rows| [rows, vec![size_in(cx, inputs[2], 0)]].concat());
    cx.host(Bincount { batching, binary }, inputs, shape.map_or(Type::unranked(dtype), |shape| Type::new(dtype, shape)))
}

#[tf_op("Bincount")]
fn bincount(cx: &Import, values: Value, size: Value, weights: Value) -> Result<Value> {
    count(cx, Batching::None, &[values, weights, size], Some(Vec::new()))
}

#[tf_op("DenseBincount")]
fn dense_bincount(cx: &Import, values: Value, size: Value, weights: Value) -> Result<Value> {
    let rows = cx.shape(values).ok().and_then(|shape| Some(shape.split_last()?.1.to_vec()));
    count(cx, Batching::Dense, &[values, weights, size], rows)
}

#[tf_op("SparseBincount")]
fn sparse_bincount(cx: &Import, at: Value, values: Value, shape: Value, size: Value, weights: Value) -> Result<Value> {
    let rows = cx.ty(shape).static_len().map(|rank| Vec::from_iter((rank > 1).then(|| size_in(cx, shape, 0))));
    count(cx, Batching::Sparse, &[values, weights, size, at, shape], rows)
}

#[tf_op("RaggedBincount")]
fn ragged_bincount(cx: &Import, splits: Value, values: Value, size: Value, weights: Value) -> Result<Value> {
    count(cx, Batching::Ragged, &[values, weights, size, splits], Some(cx.fresh_shape(1)))
}

fn count_sparsely(cx: &Import, batching: Batching, inputs: &[Value], rank: Option<usize>) -> Result<Vec<Value>> {
    let max_length = Some(cx.attr("maxlength")?).filter(|&length: &i64| length >= 0);
    let op =
        SparseCounts { batching, binary: cx.attr("binary_output")?, min_length: cx.attr("minlength")?, max_length };
    let rank = rank.map_or_else(|| cx.fresh_dim(), |rank| rank.min(2).into());
    cx.host_multi(op, inputs, sparse_types(cx.output_dtype(1)?, &cx.fresh_dim(), &rank))
}

#[tf_op("DenseCountSparseOutput")]
fn dense_count(cx: &Import, values: Value, weights: Value) -> Result<Vec<Value>> {
    count_sparsely(cx, Batching::Dense, &[values, weights], cx.rank(values).ok())
}

#[tf_op("SparseCountSparseOutput")]
fn sparse_count(cx: &Import, indices: Value, values: Value, shape: Value, weights: Value) -> Result<Vec<Value>> {
    count_sparsely(cx, Batching::Sparse, &[values, weights, indices, shape], cx.ty(shape).static_len())
}

#[tf_op("RaggedCountSparseOutput")]
fn ragged_count(cx: &Import, splits: Value, values: Value, weights: Value) -> Result<Vec<Value>> {
    count_sparsely(cx, Batching::Ragged, &[values, weights, splits], Some(2))
}

#[tf_op("HistogramFixedWidth")]
fn histogram(cx: &Import, values: Value, range: Value, size: Value) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    cx.host(Histogram { dtype }, &[values, range, size], Type::new(dtype, [size_in(cx, size, 0)]))
}
