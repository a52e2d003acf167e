//! Nearest-neighbour and bilinear resizing. Coordinates are float32, and round as TensorFlow's do.

use crate::ops::prelude::*;
use tfuse_host::image::Grid;
use tfuse_ir::Unary;
use tfuse_tensor::Dim;

pub fn grid_of(cx: &Import) -> Result<Grid> {
    match (cx.attr("align_corners")?, cx.attr_or("half_pixel_centers", false)?) {
        (false, false) => Ok(Grid::Origin),
        (true, false) => Ok(Grid::Corners),
        (false, true) => Ok(Grid::HalfPixel),
        (true, true) => bail!("align_corners and half_pixel_centers cannot both be set"),
    }
}

/// Where each of `to` pixels lies among `from`. On the half-pixel grid, that is measured from the outer edge.
fn positions(cx: &Import, grid: Grid, from: &Dim, to: &Dim) -> Result<Value> {
    let (length, steps) =
        if grid == Grid::Corners { (from - 1, (to - 1).at_least(1)) } else { (from.clone(), to.clone()) };
    // In float64, the quotient rounds to the same float32 even if it is computed through a reciprocal.
    let scale = cx.div(cx.dim_scalar(DType::F64, length)?, cx.dim_scalar(DType::F64, steps)?)?;
    let pixels = cx.cast(cx.iota(DType::I32, to)?, DType::F32)?;
    cx.mul(if grid == Grid::HalfPixel { cx.add(pixels, 0.5)? } else { pixels }, cx.cast(scale, DType::F32)?)
}

/// For each of `to` pixels, the index of the nearest among `from`.
pub fn nearest(cx: &Import, grid: Grid, from: &Dim, to: &Dim) -> Result<Value> {
    let positions = positions(cx, grid, from, to)?;
    let mut nearest = cx.unary(Unary::Floor, positions)?;
    if grid == Grid::Corners {
        nearest = cx.select(cx.less(positions, cx.add(nearest, 0.5)?)?, nearest, cx.add(nearest, 1.0)?)?;
    }
    indices_at(cx, nearest, from)
}

/// For each of `to` pixels, the indices of the two around it, and the second's weight along an axis of images.
pub fn neighbours(cx: &Import, grid: Grid, axis: usize, from: &Dim, to: &Dim) -> Result<([Value; 2], Value)> {
    let mut positions = positions(cx, grid, from, to)?;
    if grid == Grid::HalfPixel {
        positions = cx.sub(positions, 0.5)?;
    }
    let (floor, ceil) = (cx.unary(Unary::Floor, positions)?, cx.unary(Unary::Ceil, positions)?);
    let weights = cx.reshape(cx.sub(positions, floor)?, [to.clone()].into_iter().chain(vec![Dim::ONE; 3 - axis]))?;
    Ok(([indices_at(cx, floor, from)?, indices_at(cx, ceil, from)?], weights))
}

/// How often each pixel repeats, if taking the nearest does no more than that.
fn repeats(grid: Grid, from: &Dim, to: &Dim) -> Option<usize> {
    /// Below this, rounding moves no position by half a pixel of the result.
    const EXACT_SIZES: i64 = 1 << 21;
    let factor = to.exact_div(from)?.as_size().filter(|_| !to.is_at_least(EXACT_SIZES))?;
    let is_exact = match grid {
        // A scale that was rounded down can leave a position just short of its pixel.
        Grid::Origin => f64::from(1.0 / factor as f32) * factor as f64 >= 1.0,
        Grid::Corners => factor == 1,
        Grid::HalfPixel => true,
    };
    is_exact.then_some(factor)
}

/// The height and width of the result.
pub fn new_size(cx: &Import, images: Value, size: Value) -> Result<[Dim; 2]> {
    let shape = cx.shape_of_rank::<4>(images)?;
    let size = cx.dims(cx.with_shape(size, &[2.into()])?)?;
    for dim in shape[1..].iter().chain(&size) {
        cx.require(dim - 1, "cannot resize images of shape [] to []: sizes must be positive", &[&shape, &size])?;
    }
    Ok([size[0].clone(), size[1].clone()])
}

/// The indices of the pixels at whole-numbered positions, or of the nearest that exist.
fn indices_at(cx: &Import, positions: Value, size: &Dim) -> Result<Value> {
    cx.min(cx.max(cx.cast(positions, DType::I32)?, 0.0)?, cx.dim_scalar(DType::I32, size - 1)?)
}

#[tf_op("ResizeNearestNeighbor")]
fn resize_nearest(cx: &Import, images: Value, size: Value) -> Result<Value> {
    let (grid, [new_height, new_width]) = (grid_of(cx)?, new_size(cx, images, size)?);
    let [batch, height, width, channels] = &cx.shape_of_rank(images)?;
    if let Some((down, across)) = repeats(grid, height, &new_height).zip(repeats(grid, width, &new_width)) {
        let spaced = cx.reshape(images, [batch, height, &Dim::ONE, width, &Dim::ONE, channels])?;
        let repeated = cx.broadcast(spaced, [batch, height, &down.into(), width, &across.into(), channels])?;
        return cx.reshape(repeated, [batch, &new_height, &new_width, channels]);
    }
    let along = |images, axis, from, to| cx.gather(images, nearest(cx, grid, from, to)?, axis);
    along(along(images, 2, width, &new_width)?, 1, height, &new_height)
}

#[tf_op("ResizeBilinear")]
fn resize_bilinear_op(cx: &Import, images: Value, size: Value) -> Result<Value> {
    resize_bilinear(cx, images, size, grid_of(cx)?)
}

/// The result is float32, whatever the images are.
pub fn resize_bilinear(cx: &Import, images: Value, size: Value, grid: Grid) -> Result<Value> {
    let (size, shape) = (new_size(cx, images, size)?, cx.shape(images)?);
    if shape[1..3] == size {
        return cx.cast(images, DType::F32);
    }
    let along = |images, axis: usize| {
        let ([before, after], weights) = neighbours(cx, grid, axis, &shape[axis], &size[axis - 1])?;
        let pixels = |indices| cx.cast(cx.gather(images, indices, axis)?, DType::F32);
        let (before, after) = (pixels(before)?, pixels(after)?);
        cx.add(before, cx.mul(cx.sub(after, before)?, weights)?)
    };
    along(along(images, 2)?, 1)
}
