//! Reductions over a list of axes.

use super::{conjugate, widened};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_ir::{Reduction, Unary};
use tfuse_tensor::Dim;

/// Reads the axes and `keep_dims` around a reduction that keeps its axes.
fn over_axes(cx: &Import, x: Value, axes: Value, reduce: impl FnOnce(&[usize]) -> Result<Value>) -> Result<Value> {
    let (rank, given) = (cx.rank(x)?, cx.integers(axes)?);
    let axes: Vec<usize> = given.iter().map(|&axis| cx.axis(axis, rank)).try_collect()?;
    ensure!(axes.iter().all_unique(), "the axes {given:?} name an axis twice");
    let reduced = reduce(&axes)?;
    if cx.attr("keep_dims")? { Ok(reduced) } else { cx.squeeze(reduced, &axes) }
}

#[tf_op("Sum")]
fn sum(cx: &Import, x: Value, axes: Value) -> Result<Value> {
    over_axes(cx, x, axes, |axes| cx.reduce(Reduction::Sum, x, axes))
}

#[tf_op("Prod")]
fn product(cx: &Import, x: Value, axes: Value) -> Result<Value> {
    over_axes(cx, x, axes, |axes| cx.reduce(Reduction::Product, x, axes))
}

#[tf_op("Min", "All")]
fn min(cx: &Import, x: Value, axes: Value) -> Result<Value> {
    over_axes(cx, x, axes, |axes| cx.reduce(Reduction::Min, x, axes))
}

#[tf_op("Max", "Any")]
fn max(cx: &Import, x: Value, axes: Value) -> Result<Value> {
    over_axes(cx, x, axes, |axes| cx.reduce(Reduction::Max, x, axes))
}

#[tf_op("Mean")]
fn mean(cx: &Import, x: Value, axes: Value) -> Result<Value> {
    over_axes(cx, x, axes, |axes| {
        if cx.dtype(x).is_integer() { integer_mean(cx, x, axes) } else { widened(cx, [x], |[x]| cx.mean(x, axes)) }
    })
}

/// Integers are summed in 64 bits, and the mean of none is 0.
fn integer_mean(cx: &Import, x: Value, axes: &[usize]) -> Result<Value> {
    let (dtype, shape) = (cx.dtype(x), cx.shape(x)?);
    let wide = if dtype.is_unsigned() { DType::U64 } else { DType::I64 };
    let count: Dim = axes.iter().map(|&axis| &shape[axis]).product();
    let sum = cx.reduce(Reduction::Sum, cx.cast(x, wide)?, axes)?;
    cx.cast(cx.div(sum, cx.dim_scalar(wide, count.at_least(1))?)?, dtype)
}

fn sum_of_squares(cx: &Import, x: Value, axes: &[usize]) -> Result<Value> {
    cx.reduce(Reduction::Sum, cx.mul(x, conjugate(cx, x)?)?, axes)
}

#[tf_op("EuclideanNorm")]
fn euclidean_norm(cx: &Import, x: Value, axes: Value) -> Result<Value> {
    over_axes(cx, x, axes, |axes| {
        widened(cx, [x], |[x]| {
            let sum = sum_of_squares(cx, x, axes)?;
            cx.unary(Unary::Sqrt, if cx.dtype(x).is_integer() { cx.cast(sum, DType::F64)? } else { sum })
        })
    })
}

#[tf_op("L2Loss")]
fn l2_loss(cx: &Import, x: Value) -> Result<Value> {
    let axes = (0..cx.rank(x)?).collect_vec();
    widened(cx, [x], |[x]| cx.squeeze(cx.mul(sum_of_squares(cx, x, &axes)?, 0.5)?, &axes))
}
