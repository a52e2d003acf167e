//! Ops that round floats to the values that their codes would stand for.

use super::{Bounds, along, channel_axis, clamp, evaluate, forbid, scalars};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_host::quantized::{Codes, Formula};
use tfuse_ir::{Reduction, Unary};
use tfuse_tensor::dispatch;

/// TensorFlow's kernels differ in this, and so in which way some halves round.
#[derive(Clone, Copy)]
enum Scaling {
    ByDivision,
    ByReciprocal,
}

fn fake_quantize(cx: &Import, x: Value, range: Bounds, scaling: Scaling) -> Result<Value> {
    let bits: i64 = cx.attr("num_bits")?;
    ensure!((2..=16).contains(&bits), "num_bits must be from 2 to 16, not {bits}");
    let codes = Codes { lowest: 0.0, highest: f64::from((1 << bits) - 1) }.narrowed(cx.attr("narrow_range")?);
    let [min, max, step, scale, zero] = evaluate(cx, Formula::Nudge(codes), &range, DType::F32)?;
    let shifted = cx.sub(clamp(cx, x, [min, max])?, min)?;
    let scaled = match scaling {
        Scaling::ByDivision => cx.div(shifted, step)?,
        Scaling::ByReciprocal => cx.mul(shifted, scale)?,
    };
    let rounded = cx.mul(cx.unary(Unary::Floor, cx.add(cx.sub(scaled, zero)?, 0.5)?)?, step)?;
    cx.select(cx.or(cx.not_equal(range[0], 0.0)?, cx.not_equal(range[1], 0.0)?)?, rounded, 0.0)
}

#[tf_op("FakeQuantWithMinMaxArgs")]
fn fake_quantize_fixed(cx: &Import, x: Value) -> Result<Value> {
    let (min, max): (f32, f32) = (cx.attr("min")?, cx.attr("max")?);
    ensure!(min < max, "the range from {min} to {max} is empty");
    fake_quantize(cx, x, [cx.scalar(DType::F32, min)?, cx.scalar(DType::F32, max)?], Scaling::ByReciprocal)
}

#[tf_op("FakeQuantWithMinMaxVars")]
fn fake_quantize_learnt(cx: &Import, x: Value, min: Value, max: Value) -> Result<Value> {
    fake_quantize(cx, x, [cx.with_shape(min, &[])?, cx.with_shape(max, &[])?], Scaling::ByDivision)
}

#[tf_op("FakeQuantWithMinMaxVarsPerChannel")]
fn fake_quantize_channels(cx: &Import, x: Value, min: Value, max: Value) -> Result<Value> {
    let (last, [channels]) = (cx.axis(-1, cx.rank(x)?)?, cx.shape_of_rank(min)?);
    let x = cx.with_dim(x, last, channels)?;
    fake_quantize(cx, x, along(cx, x, Some(last), [min, max])?, Scaling::ByReciprocal)
}

#[tf_op("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")]
fn round_trip(cx: &Import, x: Value, min: Value, max: Value) -> Result<Value> {
    let is_given_for_axis = cx.attr("range_given")? && channel_axis(cx, x)?.is_some();
    ensure!(!is_given_for_axis, "a given range must be that of the whole tensor, with no axis");
    let halves_up = cx.choice("round_mode", &[("HALF_UP", true), ("HALF_TO_EVEN", false)])?;
    symmetric_round_trip(cx, x, [min, max], cx.attr("num_bits")?, halves_up)
}

#[tf_op("QuantizeAndDequantizeV3")]
fn round_trip_v3(cx: &Import, x: Value, min: Value, max: Value, bits: Value) -> Result<Value> {
    symmetric_round_trip(cx, x, [min, max], cx.integer(bits)?, false)
}

#[tf_op("QuantizeAndDequantize")]
fn round_trip_v1(cx: &Import, x: Value) -> Result<Value> {
    let end = |name| cx.scalar(cx.dtype(x), cx.attr::<f32>(name)?);
    symmetric_round_trip(cx, x, [end("input_min")?, end("input_max")?], cx.attr("num_bits")?, false)
}

fn symmetric_round_trip(cx: &Import, x: Value, given: Bounds, bits: i64, halves_up: bool) -> Result<Value> {
    let (signed, narrow): (bool, bool) = (cx.attr("signed_input")?, cx.attr_or("narrow_range", false)?);
    ensure!((1..if signed { 62 } else { 63 }).contains(&bits), "num_bits is out of range: {bits}");
    let count = (1i64 << (bits - i64::from(signed))) as f64;
    let (lowest, highest) = (if signed { f64::from(narrow) - count } else { 0.0 }, count - 1.0);

    let (axis, is_given) = (channel_axis(cx, x)?, cx.attr("range_given")?);
    let [min, max] = if is_given { along(cx, x, axis, given)? } else { extremes(cx, x, axis)? };
    if is_given {
        forbid(cx, cx.greater(min, max)?, "input_min is over input_max")?;
    }
    // Each end of the range limits the scale. The tighter one keeps its place, and the other moves outwards.
    let largest = dispatch!(floats, cx.dtype(x), T => Into::<f64>::into(T::MAX));
    let limit = |code: f64, end| cx.select(cx.greater(cx.mul(end, code)?, 0.0)?, cx.div(code, end)?, largest);
    let (from_min, from_max) = (limit(lowest, min)?, limit(highest, max)?);
    let min_holds = cx.less(from_min, from_max)?;
    let scale = cx.select(min_holds, from_min, from_max)?;
    let step = cx.select(min_holds, cx.div(min, lowest)?, cx.div(max, highest)?)?;
    let range = [cx.select(min_holds, min, cx.mul(step, lowest)?)?, cx.select(min_holds, cx.mul(step, highest)?, max)?];

    let scaled = cx.mul(if is_given { clamp(cx, x, range)? } else { x }, scale)?;
    let codes = if halves_up { cx.unary(Unary::Floor, cx.add(scaled, 0.5)?)? } else { cx.unary(Unary::Round, scaled)? };
    cx.mul(codes, step)
}

/// The range of each slice along an axis, or of the whole tensor.
pub fn extremes(cx: &Import, x: Value, axis: Option<usize>) -> Result<Bounds> {
    let others = (0..cx.rank(x)?).filter(|&other| Some(other) != axis).collect_vec();
    let range = [cx.reduce(Reduction::Min, x, &others)?, cx.reduce(Reduction::Max, x, &others)?];
    if axis.is_some() { Ok(range) } else { scalars(cx, range) }
}
