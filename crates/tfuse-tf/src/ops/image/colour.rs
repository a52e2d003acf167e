//! Colour spaces and adjustments, over a last axis of three channels.

use crate::ops::prelude::*;
use tfuse_ir::{Range, Unary};

/// Half-precision images are worked on in float32.
fn widened(cx: &Import, images: Value) -> Result<Value> {
    cx.cast(images, if cx.dtype(images) == DType::F64 { DType::F64 } else { DType::F32 })
}

fn channels(cx: &Import, images: Value) -> Result<[Value; 3]> {
    let last = cx.axis(-1, cx.rank(images)?)?;
    let images = cx.with_dim(widened(cx, images)?, last, 3)?;
    let [first, second, third] = [0, 1, 2].map(|channel| cx.slice_axis(images, last, Range::new(channel, 1)));
    Ok([first?, second?, third?])
}

/// The scalar by which images, which have a height, a width and channels, are adjusted.
fn amount(cx: &Import, images: Value, amount: Value) -> Result<Value> {
    let shape = cx.shape(images)?;
    ensure!(shape.len() >= 3, "images must have a height, a width and channels, not the shape {shape:?}");
    cx.shape_of_rank::<0>(amount)?;
    cx.cast(amount, cx.dtype(widened(cx, images)?))
}

fn clamp_to_unit(cx: &Import, x: Value) -> Result<Value> {
    cx.min(cx.max(x, 0.0)?, 1.0)
}

/// Each pixel's channels, the highest of them, and the gap from that to the lowest.
struct Colours {
    rgb: [Value; 3],
    value: Value,
    chroma: Value,
}

impl Colours {
    fn of(cx: &Import, images: Value) -> Result<Self> {
        let rgb @ [red, green, blue] = channels(cx, images)?;
        let value = cx.max(cx.max(red, green)?, blue)?;
        Ok(Self { rgb, value, chroma: cx.sub(value, cx.min(cx.min(red, green)?, blue)?)? })
    }

    /// In turns, from -1/6 to 5/6.
    fn hue(&self, cx: &Import) -> Result<Value> {
        let [red, green, blue] = self.rgb;
        let by_highest = |of_red, of_green, of_blue| {
            cx.select(cx.equal(red, self.value)?, of_red, cx.select(cx.equal(green, self.value)?, of_green, of_blue)?)
        };
        let near = |primary: f64, next, last| cx.add(cx.div(cx.sub(next, last)?, self.chroma)?, primary);
        let sixths = by_highest(near(0.0, green, blue)?, near(2.0, blue, red)?, near(4.0, red, green)?)?;
        cx.select(cx.greater(self.chroma, 0.0)?, cx.div(sixths, 6.0)?, 0.0)
    }

    fn saturation(&self, cx: &Import) -> Result<Value> {
        cx.select(cx.greater(self.value, 0.0)?, cx.div(self.chroma, self.value)?, 0.0)
    }
}

fn fraction(cx: &Import, x: Value) -> Result<Value> {
    cx.sub(x, cx.unary(Unary::Floor, x)?)
}

/// Red, green and blue, for a hue in turns.
fn to_rgb(cx: &Import, hue: Value, chroma: Value, value: Value) -> Result<Value> {
    let by_channel = |numbers: [f64; 3]| cx.cast(cx.literal(Tensor::vector(numbers.to_vec()))?, cx.dtype(hue));
    // Red is absent within a sixth of cyan, and the others are full within a sixth of their own hues.
    let distance = cx.unary(Unary::Abs, cx.sub(cx.mul(hue, 6.0)?, by_channel([3.0, 2.0, 4.0])?)?)?;
    let absence = cx.add(cx.mul(distance, by_channel([-1.0, 1.0, 1.0])?)?, by_channel([2.0, -1.0, -1.0])?)?;
    cx.sub(value, cx.mul(chroma, clamp_to_unit(cx, absence)?)?)
}

#[tf_op("RGBToHSV")]
fn rgb_to_hsv(cx: &Import, images: Value) -> Result<Value> {
    let colours = Colours::of(cx, images)?;
    let parts = [fraction(cx, colours.hue(cx)?)?, colours.saturation(cx)?, colours.value];
    cx.cast(cx.concat(&parts, cx.rank(images)? - 1)?, cx.dtype(images))
}

#[tf_op("HSVToRGB")]
fn hsv_to_rgb(cx: &Import, images: Value) -> Result<Value> {
    let [hue, saturation, value] = channels(cx, images)?;
    cx.cast(to_rgb(cx, hue, cx.mul(saturation, value)?, value)?, cx.dtype(images))
}

#[tf_op("AdjustHue")]
fn adjust_hue(cx: &Import, images: Value, turns: Value) -> Result<Value> {
    let (turns, colours) = (amount(cx, images, turns)?, Colours::of(cx, images)?);
    let hue = fraction(cx, cx.add(colours.hue(cx)?, turns)?)?;
    cx.cast(to_rgb(cx, hue, colours.chroma, colours.value)?, cx.dtype(images))
}

#[tf_op("AdjustSaturation")]
fn adjust_saturation(cx: &Import, images: Value, factor: Value) -> Result<Value> {
    let (factor, colours) = (amount(cx, images, factor)?, Colours::of(cx, images)?);
    let chroma = cx.mul(clamp_to_unit(cx, cx.mul(colours.saturation(cx)?, factor)?)?, colours.value)?;
    cx.cast(to_rgb(cx, fraction(cx, colours.hue(cx)?)?, chroma, colours.value)?, cx.dtype(images))
}

#[tf_op("AdjustContrastv2")]
fn adjust_contrast(cx: &Import, images: Value, factor: Value) -> Result<Value> {
    let (factor, wide, rank) = (amount(cx, images, factor)?, widened(cx, images)?, cx.rank(images)?);
    let mean = cx.mean(wide, &[rank - 3, rank - 2])?;
    cx.cast(cx.add(cx.mul(cx.sub(wide, mean)?, factor)?, mean)?, cx.dtype(images))
}

#[tf_op("AdjustContrast")]
fn adjust_contrast_within(cx: &Import, images: Value, factor: Value, lowest: Value, highest: Value) -> Result<Value> {
    let images = cx.cast(images, DType::F32)?;
    let (lowest, highest) = (amount(cx, images, lowest)?, amount(cx, images, highest)?);
    cx.max(cx.min(adjust_contrast(cx, images, factor)?, highest)?, lowest)
}
