//! Nearest-neighbour and bilinear resizing. Coordinates are float32, and round as TensorFlow's do.

use crate::ops::prelude::*;
use tfuse_ir::Unary;
use tfuse_tensor::Dim;

/// How the pixels of the result lie over those of the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grid {
    /// The first pixels coincide.
    Origin,
    /// The first pixels coincide, and so do the last.
    Corners,
    /// The outer edges coincide.
    HalfPixel,
}

impl Grid {
    fn of(cx: &Import) -> Result<Self> {
        match (cx.attr("align_corners")?, cx.attr("half_pixel_centers")?) {
            (false, false) => Ok(Self::Origin),
            (true, false) => Ok(Self::Corners),
            (false, true) => Ok(Self::HalfPixel),
            (true, true) => bail!("align_corners and half_pixel_centers cannot both be set"),
        }
    }

    /// Where each of `to` pixels lies among `from`. On the half-pixel grid, that is measured from the outer edge.
    fn positions(self, cx: &Import, from: &Dim, to: &Dim) -> Result<Value> {
        let (length, steps) =
            if self == Self::Corners { (from - 1, (to - 1).at_least(1)) } else { (from.clone(), to.clone()) };
        // In float64, the quotient rounds to the same float32 even if it is computed through a reciprocal.
        let scale = cx.div(cx.dim_scalar(DType::F64, length)?, cx.dim_scalar(DType::F64, steps)?)?;
        let pixels = cx.cast(cx.iota(DType::I32, to)?, DType::F32)?;
        cx.mul(if self == Self::HalfPixel { cx.add(pixels, 0.5)? } else { pixels }, cx.cast(scale, DType::F32)?)
    }

    /// How often each pixel repeats, if taking the nearest does no more than that.
    fn repeats(self, from: &Dim, to: &Dim) -> Option<usize> {
        /// Below this, rounding moves no position by half a pixel of the result.
        const EXACT_SIZES: i64 = 1 << 21;
        let factor = to.exact_div(from)?.as_size().filter(|_| !to.is_at_least(EXACT_SIZES))?;
        let is_exact = match self {
            // A scale that was rounded down can leave a position just short of its pixel.
            Self::Origin => f64::from(1.0 / factor as f32) * factor as f64 >= 1.0,
            Self::Corners => factor == 1,
            Self::HalfPixel => true,
        };
        is_exact.then_some(factor)
    }
}

/// The height and width of the result.
fn new_size(cx: &Import, images: Value, size: Value) -> Result<[Dim; 2]> {
    let shape = cx.shape_of_rank::<4>(images)?;
    let size = cx.dims(cx.with_shape(size, &[2.into()])?)?;
    for dim in shape[1..].iter().chain(&size) {
        cx.require(dim - 1, "cannot resize images of shape [] to []: sizes must be positive", &[&shape, &size])?;
    }
    Ok([size[0].clone(), size[1].clone()])
}

/// The pixels at whole-numbered positions along an axis, or the nearest that exist.
fn pixels_at(cx: &Import, images: Value, axis: usize, positions: Value) -> Result<Value> {
    let last = cx.dim_scalar(DType::I32, &cx.shape(images)?[axis] - 1)?;
    cx.gather(images, cx.min(cx.max(cx.cast(positions, DType::I32)?, 0.0)?, last)?, axis)
}

#[tf_op("ResizeNearestNeighbor")]
fn resize_nearest(cx: &Import, images: Value, size: Value) -> Result<Value> {
    let (grid, [new_height, new_width]) = (Grid::of(cx)?, new_size(cx, images, size)?);
    let [batch, height, width, channels] = &cx.shape_of_rank(images)?;
    if let Some((down, across)) = grid.repeats(height, &new_height).zip(grid.repeats(width, &new_width)) {
        let spaced = cx.reshape(images, [batch, height, &Dim::ONE, width, &Dim::ONE, channels])?;
        let repeated = cx.broadcast(spaced, [batch, height, &down.into(), width, &across.into(), channels])?;
        return cx.reshape(repeated, [batch, &new_height, &new_width, channels]);
    }
    let along = |images, axis, from, to| {
        let positions = grid.positions(cx, from, to)?;
        let mut nearest = cx.unary(Unary::Floor, positions)?;
        if grid == Grid::Corners {
            nearest = cx.select(cx.less(positions, cx.add(nearest, 0.5)?)?, nearest, cx.add(nearest, 1.0)?)?;
        }
        pixels_at(cx, images, axis, nearest)
    };
    along(along(images, 2, width, &new_width)?, 1, height, &new_height)
}

#[tf_op("ResizeBilinear")]
fn resize_bilinear_op(cx: &Import, images: Value, size: Value) -> Result<Value> {
    resize_bilinear(cx, images, size, Grid::of(cx)?)
}

/// The result is float32, whatever the images are.
pub fn resize_bilinear(cx: &Import, images: Value, size: Value, grid: Grid) -> Result<Value> {
    let (size, shape) = (new_size(cx, images, size)?, cx.shape(images)?);
    if shape[1..3] == size {
        return cx.cast(images, DType::F32);
    }
    let along = |images, axis: usize| {
        let mut positions = grid.positions(cx, &shape[axis], &size[axis - 1])?;
        if grid == Grid::HalfPixel {
            positions = cx.sub(positions, 0.5)?;
        }
        let (floor, ceil) = (cx.unary(Unary::Floor, positions)?, cx.unary(Unary::Ceil, positions)?);
        let column = [size[axis - 1].clone()].into_iter().chain(vec![Dim::ONE; 3 - axis]);
        let weights = cx.reshape(cx.sub(positions, floor)?, column)?;
        let pixels = |positions| cx.cast(pixels_at(cx, images, axis, positions)?, DType::F32);
        let (before, after) = (pixels(floor)?, pixels(ceil)?);
        cx.add(before, cx.mul(cx.sub(after, before)?, weights)?)
    };
    along(along(images, 2)?, 1)
}
