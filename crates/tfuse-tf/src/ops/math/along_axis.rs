//! Ops that walk along one axis: finding an extreme's position, and running totals.

use crate::ops::prelude::*;
use tfuse_host::math::{Accumulate, ArgExtreme, Scan};

fn axis_of(cx: &Import, x: Value, axis: Value) -> Result<usize> {
    cx.shape_of_rank::<0>(axis)?;
    cx.axis(cx.integer(axis)?, cx.rank(x)?)
}

#[tf_op("ArgMax")]
fn arg_max(cx: &Import, x: Value, axis: Value) -> Result<Value> {
    arg_extreme(cx, true, x, axis)
}

#[tf_op("ArgMin")]
fn arg_min(cx: &Import, x: Value, axis: Value) -> Result<Value> {
    arg_extreme(cx, false, x, axis)
}

fn arg_extreme(cx: &Import, largest: bool, x: Value, axis: Value) -> Result<Value> {
    let (axis, dtype, mut shape) = (axis_of(cx, x, axis)?, cx.output_dtype(0)?, cx.shape(x)?.to_vec());
    shape.remove(axis);
    let x = if cx.dtype(x) == DType::Bool { cx.cast(x, DType::U8)? } else { x };
    cx.host(ArgExtreme { largest, axis, dtype }, &[x], Type::new(dtype, shape))
}

#[tf_op("Cumsum")]
fn cumulative_sum(cx: &Import, x: Value, axis: Value) -> Result<Value> {
    scan(cx, Accumulate::Sum, x, axis)
}

#[tf_op("Cumprod")]
fn cumulative_product(cx: &Import, x: Value, axis: Value) -> Result<Value> {
    scan(cx, Accumulate::Product, x, axis)
}

#[tf_op("CumulativeLogsumexp")]
fn cumulative_log_sum_exp(cx: &Import, x: Value, axis: Value) -> Result<Value> {
    scan(cx, Accumulate::LogSumExp, x, axis)
}

fn scan(cx: &Import, accumulate: Accumulate, x: Value, axis: Value) -> Result<Value> {
    let (axis, exclusive, reverse) = (axis_of(cx, x, axis)?, cx.attr("exclusive")?, cx.attr("reverse")?);
    cx.host(Scan { accumulate, axis, exclusive, reverse }, &[x], cx.ty(x))
}
