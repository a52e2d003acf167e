//! Pooling.

use super::window::{Layout, Padding, paddings, windows};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_eval::{Number, Real};
use tfuse_ir::{Op, Pooling, Reduction, Window};
use tfuse_tensor::{Dim, Error, dispatch};

#[tf_op("AvgPool")]
pub fn average_pool(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Average, x, 4, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("AvgPool3D")]
fn average_pool_3d(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Average, x, 5, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPool")]
pub fn max_pool(cx: &Import, x: Value) -> Result<Value> {
    max_pool_2d(cx, x, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPool3D")]
fn max_pool_3d(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Max, x, 5, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPoolV2")]
fn max_pool_v2(cx: &Import, x: Value, sizes: Value, strides: Value) -> Result<Value> {
    max_pool_2d(cx, x, window_steps(cx, sizes)?, window_steps(cx, strides)?)
}

/// Window sizes or strides that are given as a tensor.
pub fn window_steps(cx: &Import, steps: Value) -> Result<Vec<usize>> {
    let steps = cx.integers(steps)?;
    let negative = |_| Error::invalid(format_args!("window sizes and strides must be positive, not {steps:?}"));
    steps.iter().map(|&step| usize::try_from(step).map_err(negative)).try_collect()
}

/// TensorFlow starts each window from the lowest finite number, so no result is minus infinity.
fn max_pool_2d(cx: &Import, x: Value, sizes: Vec<usize>, strides: Vec<usize>) -> Result<Value> {
    let (dtype, pooled) = (cx.dtype(x), pool(cx, Pooling::Max, x, 4, sizes, strides)?);
    if dtype.is_float() { cx.max(pooled, dispatch!(floats, dtype, T => T::LOWEST.as_f64())) } else { Ok(pooled) }
}

fn pool(cx: &Import, pooling: Pooling, x: Value, rank: usize, sizes: Vec<usize>, strides: Vec<usize>) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let x = layout.import(cx, x, rank)?;
    let pooled = if pooling == Pooling::Max && sizes.get(layout.channel_axis(rank)).is_some_and(|&size| size > 1) {
        max_over_channels(cx, x, &layout.reorder("sizes", sizes, rank)?, &layout.reorder("strides", strides, rank)?)?
    } else {
        cx.op(Op::Pool(pooling, pool_windows(cx, &cx.shape(x)?, sizes, strides)?), &[x])?
    };
    layout.export(cx, pooled)
}

/// The windows over a channels-last `shape`. The sizes and strides are as the node has them, for all axes.
pub fn pool_windows(cx: &Import, shape: &[Dim], sizes: Vec<usize>, strides: Vec<usize>) -> Result<Vec<Window>> {
    let (layout, rank) = (Layout::of(cx)?, shape.len());
    let (sizes, strides) = (layout.spatial("sizes", sizes, rank, 1)?, layout.spatial("strides", strides, rank, 1)?);
    let amounts: Vec<usize> = cx.attr_or("explicit_paddings", Vec::new())?;
    let windows = windows(cx, shape, &sizes, &strides, &vec![1; rank - 2])?;
    let fits = |(padding, &size)| !matches!(padding, Padding::Explicit([before, after]) if before.max(after) >= size);
    ensure!(
        paddings(cx, rank)?.into_iter().zip(&sizes).all(fits),
        "the paddings {amounts:?} must be smaller than the window {sizes:?}"
    );
    Ok(windows)
}

fn max_over_channels(cx: &Import, x: Value, sizes: &[usize], strides: &[usize]) -> Result<Value> {
    let (shape, last) = (cx.shape(x)?, sizes.len() - 1);
    ensure!(
        sizes == strides && sizes[..last].iter().all(|&size| size == 1),
        "pooling over channels needs equal sizes and strides that are 1 elsewhere, not {sizes:?} and {strides:?}"
    );
    cx.choice("padding", &[("SAME", ()), ("VALID", ())])?;
    let size = Dim::from(sizes[last]);
    let message = "windows of {} do not divide the channels of the shape []";
    cx.require(-shape[last].floor_mod(&size), message, &[std::slice::from_ref(&size), &shape])?;
    let split = cx.reshape(x, [&shape[..last], &[shape[last].floor_div(&size), size]].concat())?;
    cx.squeeze(cx.reduce(Reduction::Max, split, &[last + 1])?, &[last + 1])
}
