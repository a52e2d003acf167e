//! Resampling, cropping, warping and drawing.

use crate::ops::nn::resize::grid_of;
use crate::ops::prelude::*;
use crate::ops::results::{dims_or_fresh, sizes_or_fresh};
use tfuse_host::image::{
    CropAndResize, DrawBoxes, Fill, Filter, Glimpse, Interpolation, Project, Resize, ScaleAndTranslate,
};
use tfuse_tensor::Dim;

/// The shape of images with a new height and width.
fn resized(cx: &Import, images: Value, size: Value) -> Result<[Dim; 4]> {
    let ([batch, _, _, channels], [height, width]) = (dims_or_fresh(cx, images)?, sizes_or_fresh(cx, size)?);
    Ok([batch, height, width, channels])
}

#[tf_op("ResizeBicubic")]
fn resize_bicubic(cx: &Import, images: Value, size: Value) -> Result<Value> {
    cx.host(Resize::Bicubic(grid_of(cx)?), &[images, size], Type::new(DType::F32, resized(cx, images, size)?))
}

#[tf_op("ResizeArea")]
fn resize_area(cx: &Import, images: Value, size: Value) -> Result<Value> {
    cx.host(Resize::Area(grid_of(cx)?), &[images, size], Type::new(DType::F32, resized(cx, images, size)?))
}

#[tf_op("ScaleAndTranslate")]
fn scale_and_translate(cx: &Import, images: Value, size: Value, scale: Value, translation: Value) -> Result<Value> {
    let filter = match cx.attr::<String>("kernel_type")?.to_ascii_lowercase().as_str() {
        "lanczos1" => Filter::Lanczos(1),
        "lanczos3" => Filter::Lanczos(3),
        "lanczos5" => Filter::Lanczos(5),
        "gaussian" => Filter::Gaussian,
        "box" => Filter::Box,
        "triangle" => Filter::Triangle,
        "keyscubic" => Filter::KeysCubic,
        "mitchellcubic" => Filter::MitchellCubic,
        other => bail!("there is no sampling kernel named '{other}'"),
    };
    let op = ScaleAndTranslate { filter, antialias: cx.attr("antialias")? };
    cx.host(op, &[images, size, scale, translation], Type::new(DType::F32, resized(cx, images, size)?))
}

#[tf_op("CropAndResize")]
fn crop_and_resize(cx: &Import, images: Value, boxes: Value, owners: Value, size: Value) -> Result<Value> {
    let methods = [("bilinear", Interpolation::Bilinear), ("nearest", Interpolation::Nearest)];
    let op = CropAndResize { interpolation: cx.choice("method", &methods)?, outside: cx.attr("extrapolation_value")? };
    let mut shape = resized(cx, images, size)?;
    shape[0] =
        cx.ty(boxes).shape.filter(|boxes| boxes.len() == 2).map_or_else(|| cx.fresh_dim(), |boxes| boxes[0].clone());
    cx.host(op, &[images, boxes, owners, size], Type::new(DType::F32, shape))
}

#[tf_op("ExtractGlimpseV2", "ExtractGlimpse")]
fn glimpse(cx: &Import, images: Value, size: Value, offsets: Value) -> Result<Value> {
    let may_be_uniform = cx.choice("noise", &[("", true), ("uniform", true), ("gaussian", false), ("zero", false)])?;
    let (name, uniform): (String, bool) = (cx.attr("noise")?, cx.attr("uniform_noise")?);
    ensure!(may_be_uniform || !uniform, "the noise cannot be both uniform and '{name}'");
    let op = Glimpse {
        normalised: cx.attr("normalized")?,
        centred: cx.attr("centered")?,
        always_middle: cx.op_name() == "ExtractGlimpse",
        noisy: name != "zero",
    };
    cx.host(op, &[images, size, offsets], Type::new(DType::F32, resized(cx, images, size)?))
}

#[tf_op("ImageProjectiveTransformV3", "ImageProjectiveTransformV2")]
fn project(cx: &Import, images: Value, transforms: Value, size: Value, filler: Option<Value>) -> Result<Value> {
    let methods = [("BILINEAR", Interpolation::Bilinear), ("NEAREST", Interpolation::Nearest)];
    let fills =
        [("CONSTANT", Fill::Constant), ("REFLECT", Fill::Reflect), ("WRAP", Fill::Wrap), ("NEAREST", Fill::Nearest)];
    let op = Project { interpolation: cx.choice("interpolation", &methods)?, fill: cx.choice("fill_mode", &fills)? };
    let filler = filler.map_or_else(|| cx.scalar(DType::F32, 0.0), Ok)?;
    cx.host(op, &[images, transforms, size, filler], Type::new(cx.dtype(images), resized(cx, images, size)?))
}

#[tf_op("DrawBoundingBoxesV2", "DrawBoundingBoxes")]
fn draw_boxes(cx: &Import, images: Value, boxes: Value, colours: Option<Value>) -> Result<Value> {
    let colours = colours.map_or_else(|| cx.zeros(DType::F32, [0, 4]), Ok)?;
    cx.host(DrawBoxes, &[images, boxes, colours], Type::new(cx.dtype(images), dims_or_fresh::<4>(cx, images)?))
}
