//! Convolutions and their transposes.

use super::window::{Layout, windows};
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use tfuse_ir::{Conv, Op};
use tfuse_tensor::Dim;

#[tf_op("Conv2D")]
pub fn conv_2d(cx: &Import, x: Value, filter: Value) -> Result<Value> {
    convolve(cx, x, filter, 4)
}

#[tf_op("Conv3D")]
pub fn conv_3d(cx: &Import, x: Value, filter: Value) -> Result<Value> {
    convolve(cx, x, filter, 5)
}

/// Any number of leading axes are the batch.
#[tf_op("Conv")]
fn conv(cx: &Import, x: Value, filter: Value) -> Result<Value> {
    let (shape, rank, batch_rank) = (cx.shape(x)?, cx.rank(filter)?, cx.attr::<usize>("batch_dims")?);
    ensure!(rank >= 3, "a filter has at least 3 dimensions, not {rank}");
    let Some((batch, image)) = shape.split_at_checked(batch_rank).filter(|(_, image)| image.len() + 1 == rank) else {
        bail!("the shape {shape:?} does not fit {batch_rank} batch dimensions and a filter of rank {rank}");
    };
    let x = cx.reshape(x, [&[batch.iter().product()], image].concat())?;
    let channels = &cx.shape(filter)?[rank - 2] * cx.attr::<usize>("groups")?;
    let y = convolve(cx, cx.with_dim(x, Layout::of(cx)?.channel_axis(rank), channels)?, filter, rank)?;
    cx.reshape(y, [batch, &cx.shape(y)?[1..]].concat())
}

#[tf_op("DepthwiseConv2dNative")]
pub fn depthwise_conv_2d(cx: &Import, x: Value, filter: Value) -> Result<Value> {
    let (filter, channels) = grouped_filter(cx, filter)?;
    convolve(cx, cx.with_dim(x, Layout::of(cx)?.channel_axis(4), channels)?, filter, 4)
}

/// A depthwise filter as one with a group for each channel, and the number of those.
fn grouped_filter(cx: &Import, filter: Value) -> Result<(Value, Dim)> {
    let [height, width, channels, multiplier] = cx.shape_of_rank(filter)?;
    Ok((cx.reshape(filter, [height, width, Dim::ONE, &channels * multiplier])?, channels))
}

fn convolve(cx: &Import, x: Value, filter: Value, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let x = layout.import(cx, x, rank)?;
    let conv = geometry(cx, &cx.shape(x)?, &cx.shape(filter)?)?;
    layout.export(cx, cx.op(Op::Conv(conv), &[x, filter])?)
}

/// The convolution that the node's attributes describe, of a channels-last input with a filter.
pub fn geometry(cx: &Import, input: &[Dim], filter: &[Dim]) -> Result<Conv> {
    let (layout, rank) = (Layout::of(cx)?, input.len());
    ensure!(filter.len() == rank, "expected a filter of rank {rank}, not one of shape {filter:?}");
    let filter: Vec<usize> = filter.iter().map(|dim| cx.size(dim)).try_collect()?;
    ensure!(!filter[..rank - 1].contains(&0), "the filter of shape {filter:?} is empty");
    let (channels, per_group, outputs) = (cx.size(&input[rank - 1])?, filter[rank - 2], filter[rank - 1]);
    let groups = channels / per_group;
    ensure!(
        channels.is_multiple_of(per_group) && outputs.is_multiple_of(groups),
        "a filter of shape {filter:?} does not fit an input with {channels} channels"
    );
    let strides = layout.spatial("strides", cx.attr("strides")?, rank, 1)?;
    let dilations: Vec<usize> = cx.attr_or("dilations", Vec::new())?;
    let dilations =
        layout.spatial("dilations", if dilations.is_empty() { vec![1; rank] } else { dilations }, rank, 1)?;
    Ok(Conv { windows: windows(cx, input, &filter[..rank - 2], &strides, &dilations)?, groups })
}

/// The sizes may be those of the image alone.
#[tf_op("Conv2DBackpropInput")]
fn conv_2d_transpose(cx: &Import, sizes: Value, filter: Value, y: Value) -> Result<Value> {
    let shape = match &cx.dims(sizes)?[..] {
        [height, width] => {
            let ([batch, ..], [_, _, channels, _]) = (cx.shape_of_rank::<4>(y)?, cx.shape_of_rank(filter)?);
            vec![batch, height.clone(), width.clone(), channels]
        }
        sizes => Layout::of(cx)?.reorder("sizes", sizes.to_vec(), 4)?,
    };
    convolve_transposed(cx, &shape, filter, y)
}

#[tf_op("Conv3DBackpropInputV2")]
fn conv_3d_transpose(cx: &Import, sizes: Value, filter: Value, y: Value) -> Result<Value> {
    convolve_transposed(cx, &Layout::of(cx)?.reorder("sizes", cx.dims(sizes)?, 5)?, filter, y)
}

/// This form takes the convolution's input in place of its sizes.
#[tf_op("Conv3DBackpropInput")]
fn conv_3d_transpose_v1(cx: &Import, x: Value, filter: Value, y: Value) -> Result<Value> {
    convolve_transposed(cx, &cx.shape_of_rank::<5>(x)?, filter, y)
}

#[tf_op("DepthwiseConv2dNativeBackpropInput")]
fn depthwise_conv_2d_transpose(cx: &Import, sizes: Value, filter: Value, y: Value) -> Result<Value> {
    let (filter, channels) = grouped_filter(cx, filter)?;
    let mut shape = Layout::of(cx)?.reorder("sizes", cx.dims(sizes)?, 4)?;
    let message = "the shape [] does not have the filter's {} channels";
    cx.require_equal(&shape[3], &channels, message, &[&shape, std::slice::from_ref(&channels)])?;
    shape[3] = channels;
    convolve_transposed(cx, &shape, filter, y)
}

/// `shape` is that of the result, channels last.
fn convolve_transposed(cx: &Import, shape: &[Dim], filter: Value, y: Value) -> Result<Value> {
    let (layout, rank, filter_shape) = (Layout::of(cx)?, shape.len(), cx.shape(filter)?);
    cx.require_sizes(shape)?;
    let mut conv = geometry(cx, shape, &filter_shape)?;
    let y = cx.with_dim(layout.import(cx, y, rank)?, rank - 1, &filter_shape[rank - 1])?;
    let given = cx.shape(y)?;
    let message = "this convolution of the shape [] does not give the shape []";
    cx.require_equal(&shape[0], &given[0], message, &[shape, &given])?;
    for (window, size, given_size) in izip!(&mut conv.windows, &shape[1..], &given[1..]) {
        cx.require_equal(&window.output, given_size, message, &[shape, &given])?;
        window.output = size.clone();
    }
    layout.export(cx, cx.op(Op::ConvTranspose(conv), &[y, filter])?)
}
