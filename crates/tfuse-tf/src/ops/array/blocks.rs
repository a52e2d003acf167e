//! Ops that move blocks of an image into its batch or its channels, and back.

use super::operands::{dim_pairs, divide_evenly, positions, with_rank};
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use std::slice::from_ref;
use tfuse_ir::Range;
use tfuse_tensor::Dim;

fn block_size(cx: &Import) -> Result<Dim> {
    let size: usize = cx.attr("block_size")?;
    ensure!(size > 1, "the block size must be at least 2, not {size}");
    Ok(size.into())
}

/// Applies `change`, which expects channels last, to images in the node's format.
fn channels_last(cx: &Import, x: Value, change: impl Fn(Value, [Dim; 4]) -> Result<Value>) -> Result<Value> {
    let channel_axis = cx.choice("data_format", &[("NHWC", 3), ("NCHW", 1)])?;
    let x = cx.move_axis(with_rank(cx, x, 4)?, channel_axis, 3)?;
    cx.move_axis(change(x, cx.shape_of_rank(x)?)?, 3, channel_axis)
}

#[tf_op("SpaceToDepth")]
fn space_to_depth(cx: &Import, x: Value) -> Result<Value> {
    let block = &block_size(cx)?;
    channels_last(cx, x, |x, [batch, height, width, channels]| {
        let (rows, columns) = (divide_evenly(cx, &height, block)?, divide_evenly(cx, &width, block)?);
        let blocks = cx.reshape(x, [&batch, &rows, block, &columns, block, &channels])?;
        cx.reshape(cx.transpose(blocks, [0, 1, 3, 2, 4, 5])?, [batch, rows, columns, channels * block * block])
    })
}

#[tf_op("DepthToSpace")]
fn depth_to_space(cx: &Import, x: Value) -> Result<Value> {
    let block = &block_size(cx)?;
    channels_last(cx, x, |x, [batch, rows, columns, depth]| {
        let channels = divide_evenly(cx, &depth, &(block * block))?;
        let blocks = cx.reshape(x, [&batch, &rows, &columns, block, block, &channels])?;
        cx.reshape(cx.transpose(blocks, [0, 1, 3, 2, 4, 5])?, [batch, rows * block, columns * block, channels])
    })
}

/// A block's size along each of the axes that follow the batch.
fn block_shape(cx: &Import, x: Value, block: Value) -> Result<Vec<Dim>> {
    let (shape, block) = (cx.shape(x)?, cx.dims(with_rank(cx, block, 1)?)?);
    ensure!(block.len() < shape.len(), "a tensor of shape {shape:?} has too few axes for the block {block:?}");
    block.iter().try_for_each(|size| cx.require(size - 1, "the block's sizes [] must be positive", &[&block]))?;
    Ok(block)
}

#[tf_op("SpaceToBatchND")]
fn space_to_batch(cx: &Import, x: Value, block: Value, padding: Value) -> Result<Value> {
    let (block, rank) = (block_shape(cx, x, block)?, cx.rank(x)?);
    let spatial = block.len();
    let mut amounts = vec![[Dim::ZERO; 2]; rank];
    amounts[1..=spatial].clone_from_slice(&dim_pairs(cx, padding, spatial)?);
    let x = cx.pad(x, amounts)?;
    let shape = cx.shape(x)?;
    let (batch, rest) = (&shape[..1], &shape[spatial + 1..]);
    let counts: Vec<Dim> = izip!(&shape[1..], &block).map(|(size, by)| divide_evenly(cx, size, by)).try_collect()?;

    let blocks = cx.reshape(x, batch.iter().chain(counts.iter().interleave(&block)).chain(rest))?;
    let (within, between) = ((1..=spatial).map(|axis| 2 * axis), (1..=spatial).map(|axis| 2 * axis - 1));
    let moved = cx.transpose(blocks, within.chain([0]).chain(between).chain(2 * spatial + 1..rank + spatial))?;
    cx.reshape(moved, [&[block.iter().chain(batch).product()], &counts[..], rest].concat())
}

#[tf_op("BatchToSpaceND")]
fn batch_to_space(cx: &Import, x: Value, block: Value, crops: Value) -> Result<Value> {
    let (block, shape) = (block_shape(cx, x, block)?, cx.shape(x)?);
    let spatial = block.len();
    let batch = [divide_evenly(cx, &shape[0], &block.iter().product())?];

    let blocks = cx.reshape(x, [&block, &batch[..], &shape[1..]].concat())?;
    let pairs = (spatial + 1..=2 * spatial).interleave(0..spatial);
    let moved =
        cx.transpose(blocks, [spatial].into_iter().chain(pairs).chain(2 * spatial + 1..shape.len() + spatial))?;
    let sizes = izip!(&shape[1..], &block).map(|(count, by)| count * by).collect_vec();
    let whole = [&batch, &sizes[..], &shape[spatial + 1..]].concat();

    let mut ranges = whole.iter().map(Range::whole).collect_vec();
    for (range, crop) in izip!(&mut ranges[1..], dim_pairs(cx, crops, spatial)?) {
        let kept = &range.size - &crop[0] - &crop[1];
        for margin in [&crop[0], &crop[1], &kept] {
            cx.require(margin.clone(), "cannot crop [] from an axis of size {}", &[&crop, from_ref(&range.size)])?;
        }
        *range = Range::new(&crop[0], kept);
    }
    cx.slice(cx.reshape(moved, whole)?, ranges)
}

fn square_block(cx: &Import) -> Result<Value> {
    cx.dims_vector(DType::I64, &[block_size(cx)?, block_size(cx)?])
}

#[tf_op("SpaceToBatch")]
fn space_to_batch_2d(cx: &Import, x: Value, padding: Value) -> Result<Value> {
    space_to_batch(cx, with_rank(cx, x, 4)?, square_block(cx)?, padding)
}

#[tf_op("BatchToSpace")]
fn batch_to_space_2d(cx: &Import, x: Value, crops: Value) -> Result<Value> {
    batch_to_space(cx, with_rank(cx, x, 4)?, square_block(cx)?, crops)
}

#[tf_op("ExtractImagePatches")]
fn extract_image_patches(cx: &Import, x: Value) -> Result<Value> {
    extract_patches(cx, x, &spatial_attr(cx, "rates", 2)?)
}

#[tf_op("ExtractVolumePatches")]
fn extract_volume_patches(cx: &Import, x: Value) -> Result<Value> {
    extract_patches(cx, x, &[Dim::ONE; 3])
}

/// The middle of an attribute of the form `[1, spatial.., 1]`.
fn spatial_attr(cx: &Import, name: &'static str, spatial: usize) -> Result<Vec<Dim>> {
    let values: Vec<usize> = cx.attr(name)?;
    match &values[..] {
        [1, middle @ .., 1] if middle.len() == spatial && !middle.contains(&0) => {
            Ok(middle.iter().map(|&value| value.into()).collect())
        }
        _ => bail!("attribute '{name}' must be {spatial} positive numbers between two 1s, not {values:?}"),
    }
}

fn extract_patches(cx: &Import, x: Value, rates: &[Dim]) -> Result<Value> {
    let spatial = rates.len();
    let (sizes, strides) = (spatial_attr(cx, "ksizes", spatial)?, spatial_attr(cx, "strides", spatial)?);
    let is_padded = cx.choice("padding", &[("SAME", true), ("VALID", false)])?;
    let mut x = with_rank(cx, x, spatial + 2)?;
    for axis in (0..spatial).rev() {
        x = windows(cx, x, axis + 1, [&sizes[axis], &strides[axis], &rates[axis]], is_padded)?;
    }
    let (within, between) = ((1..=spatial).map(|axis| 2 * axis), (1..=spatial).map(|axis| 2 * axis - 1));
    let patches = cx.transpose(x, [0].into_iter().chain(between).chain(within).chain([2 * spatial + 1]))?;
    let shape = cx.shape(patches)?;
    cx.reshape(patches, [&shape[..=spatial], &[shape[spatial + 1..].iter().product()]].concat())
}

/// Replaces an axis by two: one over the windows along it, and one over each window's elements.
fn windows(cx: &Import, x: Value, axis: usize, [size, stride, rate]: [&Dim; 3], is_padded: bool) -> Result<Value> {
    let shape = cx.shape(x)?;
    let (length, span) = (&shape[axis], (size - 1) * rate + 1);
    let (x, count) = if is_padded {
        let count = length.ceil_div(stride);
        let lacking = ((&count - 1) * stride + &span - length).at_least(0);
        let mut amounts = vec![[Dim::ZERO; 2]; shape.len()];
        amounts[axis] = [lacking.floor_div(2), lacking.ceil_div(2)];
        (cx.pad(x, amounts)?, count)
    } else {
        // TensorFlow's division rounds towards zero, so an axis that is a little too short has no windows.
        let margin = length - &span + stride * 2 - 1;
        cx.require(margin, "an axis of size {} is too short for a window of {}", &[length, &span].map(from_ref))?;
        (x, ((length - &span).floor_div(stride) + 1).at_least(0))
    };
    if size == stride && span == *size {
        let covered = cx.slice_axis(x, axis, Range::new(0, &count * size))?;
        return cx.reshape(covered, [&shape[..axis], &[count, size.clone()], &shape[axis + 1..]].concat());
    }
    let steps = |count, after, step| cx.mul(positions(cx, DType::I64, count, after)?, cx.dim_scalar(DType::I64, step)?);
    cx.gather(x, cx.add(steps(&count, 1, stride)?, steps(size, 0, rate)?)?, axis)
}
