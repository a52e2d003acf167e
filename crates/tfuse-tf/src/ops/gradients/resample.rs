//! Gradients of ops that read an element several times: resizing and mirrored padding.

use crate::ops::math::widened;
use crate::ops::nn::mirror::Mirror;
use crate::ops::nn::resize::{grid_of, nearest, neighbours, new_size};
use crate::ops::prelude::*;
use itertools::izip;
use tfuse_host::scatter::{Combine, ScatterRows};
use tfuse_ir::Range;
use tfuse_tensor::Dim;

/// Adds each slice of `dy` along an axis to the one of `size` slices from which it was gathered.
fn gather_gradient(cx: &Import, dy: Value, sources: Value, axis: usize, size: &Dim) -> Result<Value> {
    let rows = cx.move_axis(dy, axis, 0)?;
    let zeros = cx.zeros(cx.dtype(dy), [size].into_iter().chain(&cx.shape(rows)?[1..]))?;
    cx.move_axis(cx.host(ScatterRows { combine: Combine::Add }, &[zeros, sources, rows], cx.ty(zeros))?, 0, axis)
}

#[tf_op("ResizeNearestNeighborGrad")]
fn resize_nearest(cx: &Import, dy: Value, size: Value) -> Result<Value> {
    let (grid, size, resized) = (grid_of(cx)?, new_size(cx, dy, size)?, cx.shape(dy)?);
    let along = |dy, axis: usize| {
        gather_gradient(cx, dy, nearest(cx, grid, &size[axis - 1], &resized[axis])?, axis, &size[axis - 1])
    };
    widened(cx, [dy], |[dy]| along(along(dy, 1)?, 2))
}

#[tf_op("ResizeBilinearGrad")]
fn resize_bilinear(cx: &Import, dy: Value, images: Value) -> Result<Value> {
    let (grid, shape, resized) = (grid_of(cx)?, cx.shape_of_rank::<4>(images)?, cx.shape_of_rank::<4>(dy)?);
    let dy = cx.with_dim(cx.with_dim(dy, 0, &shape[0])?, 3, &shape[3])?;
    let along = |dy, axis: usize| {
        let (sources, weights) = neighbours(cx, grid, axis, &shape[axis], &resized[axis])?;
        let shares = [cx.mul(dy, cx.sub(1.0, weights)?)?, cx.mul(dy, weights)?];
        gather_gradient(cx, cx.concat(&shares, axis)?, cx.concat(&sources, 0)?, axis, &shape[axis])
    };
    cx.cast(along(along(dy, 1)?, 2)?, cx.dtype(images))
}

#[tf_op("MirrorPadGrad")]
fn mirror_pad(cx: &Import, dy: Value, amounts: Value) -> Result<Value> {
    let (mut dx, shape) = (dy, cx.shape(dy)?);
    for (axis, padded, mirror) in izip!(0.., shape.iter(), Mirror::for_each_axis(cx, amounts, shape.len())?) {
        let Mirror { before, after, edge } = &mirror;
        let size = padded - before - after;
        mirror.require_fit(cx, &size)?;
        // A margin, turned over and placed where it came from.
        let folded = |last: Dim, length: &Dim, place: Dim| {
            let mut amounts = vec![[Dim::from(0), Dim::from(0)]; shape.len()];
            amounts[axis] = [place.clone(), &size - place - length];
            cx.pad(cx.slice_axis(dx, axis, Range { start: last, step: -1, size: length.clone() })?, amounts)
        };
        let mut sum = cx.slice_axis(dx, axis, Range::new(before, &size))?;
        if !before.is(0) {
            sum = cx.add(sum, folded(before - 1, before, edge.clone())?)?;
        }
        if !after.is(0) {
            sum = cx.add(sum, folded(padded - 1, after, &size - edge - after)?)?;
        }
        dx = sum;
    }
    Ok(dx)
}
