//! Pooling.

use super::window::{Layout, windows};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_ir::{Op, Pooling, Reduction, Window};
use tfuse_tensor::{Dim, Error};

#[tf_op("AvgPool")]
fn average_pool(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Average, x, 4, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("AvgPool3D")]
fn average_pool_3d(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Average, x, 5, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPool")]
fn max_pool(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Max, x, 4, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPool3D")]
fn max_pool_3d(cx: &Import, x: Value) -> Result<Value> {
    pool(cx, Pooling::Max, x, 5, cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPoolV2")]
fn max_pool_v2(cx: &Import, x: Value, sizes: Value, strides: Value) -> Result<Value> {
    let steps = |value| {
        let steps = cx.integers(value)?;
        let negative = |_| Error::invalid(format_args!("window sizes and strides must be positive, not {steps:?}"));
        steps.iter().map(|&step| usize::try_from(step).map_err(negative)).try_collect()
    };
    pool(cx, Pooling::Max, x, 4, steps(sizes)?, steps(strides)?)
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
    windows(cx, shape, &sizes, &strides, &vec![1; rank - 2])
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
