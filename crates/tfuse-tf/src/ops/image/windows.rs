//! Maxima over sliding windows that a plain pooling cannot give.

use crate::ops::nn::pool::pool_windows;
use crate::ops::nn::window::{Layout, windows};
use crate::ops::prelude::*;
use tfuse_host::image::{Dilate, MaxPoolWithPositions, Slide};
use tfuse_ir::Window;
use tfuse_tensor::Dim;

/// Two windows as host ops take them, and the shape of the result.
fn slides(cx: &Import, shape: &[Dim; 4], windows: &[Window]) -> Result<([Slide; 2], Value, [Dim; 4])> {
    let [down, across] = [&windows[0], &windows[1]];
    let slides = [down, across].map(|&Window { size, stride, dilation, .. }| Slide { size, stride, dilation });
    let fits = slides.iter().all(|slide| i32::try_from(slide.size.max(slide.stride).max(slide.dilation)).is_ok());
    ensure!(fits, "a window's size, stride and rate must each fit in an int32");
    let layout = [&down.before, &down.output, &across.before, &across.output].map(Dim::clone);
    let result = [&shape[0], &down.output, &across.output, &shape[3]].map(Dim::clone);
    cx.require_sizes(&result)?;
    Ok((slides, cx.dims_vector(DType::I64, &layout)?, result))
}

#[tf_op("Dilation2D")]
fn dilate(cx: &Import, images: Value, filter: Value) -> Result<Value> {
    let (shape, [height, width, _]) = (cx.shape_of_rank(images)?, cx.shape_of_rank(filter)?);
    let steps = |name| Layout::ChannelsLast.spatial(name, cx.attr(name)?, 4, 1);
    let windows = windows(cx, &shape, &[cx.size(&height)?, cx.size(&width)?], &steps("strides")?, &steps("rates")?)?;
    let (slides, layout, result) = slides(cx, &shape, &windows)?;
    cx.host(Dilate(slides), &[images, filter, layout], Type::new(cx.dtype(images), result))
}

#[tf_op("MaxPoolWithArgmax")]
fn max_pool_with_positions(cx: &Import, images: Value) -> Result<Vec<Value>> {
    let (shape, dtype) = (cx.shape_of_rank(images)?, cx.output_dtype(1)?);
    let windows = pool_windows(cx, &shape, cx.attr("ksize")?, cx.attr("strides")?)?;
    let (slides, layout, result) = slides(cx, &shape, &windows)?;
    let op = MaxPoolWithPositions { slides, across_batch: cx.attr("include_batch_in_index")?, dtype };
    cx.host_multi(op, &[images, layout], vec![Type::new(cx.dtype(images), &result), Type::new(dtype, &result)])
}
