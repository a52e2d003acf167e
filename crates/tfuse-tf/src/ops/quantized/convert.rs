//! Between floats and codes, and between ranges.

use super::simulated::extremes;
use super::{Bounds, along, channel_axis, clamp, evaluate, round_away, scalars};
use crate::ops::prelude::*;
use tfuse_host::quantized::{Codes, Formula};
use tfuse_ir::{Binary, Unary};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The lowest code is the minimum.
    MinCombined,
    /// The minimum is rounded to a whole step first.
    MinFirst,
    /// Code 0 is zero.
    Scaled,
}

impl Mode {
    fn of(cx: &Import, axis: Option<usize>) -> Result<Self> {
        let modes = [("MIN_COMBINED", Self::MinCombined), ("MIN_FIRST", Self::MinFirst), ("SCALED", Self::Scaled)];
        let mode = cx.choice("mode", &modes)?;
        ensure!(mode != Self::MinFirst || axis.is_none(), "the mode MIN_FIRST cannot have an axis");
        Ok(mode)
    }
}

/// Whole floats as codes.
pub fn to_codes(cx: &Import, x: Value, dtype: DType) -> Result<Value> {
    cx.cast(cx.cast(x, DType::I32)?, dtype)
}

/// In the mode MIN_FIRST, which the ops on codes assume.
pub fn encode(cx: &Import, x: Value, range: Bounds, dtype: DType) -> Result<Value> {
    let codes = Codes::of(dtype)?;
    let [scale, offset] = evaluate(cx, Formula::Encoding(codes), &range, DType::F32)?;
    let rounded = cx.sub(round_away(cx, cx.mul(x, scale)?)?, offset)?;
    // As a float32, the highest int32 would be out of range.
    let highest = codes.highest.min((i32::MAX as f32).next_down().into());
    to_codes(cx, cx.min(cx.max(rounded, codes.lowest)?, highest)?, dtype)
}

/// The inverse of [`encode`].
pub fn decode(cx: &Import, x: Value, range: Bounds) -> Result<Value> {
    let [step, base] = evaluate(cx, Formula::Decoding(Codes::of(cx.dtype(x))?), &range, DType::F32)?;
    cx.add(cx.mul(cx.cast(x, DType::F32)?, step)?, base)
}

#[tf_op("QuantizeV2")]
fn quantize(cx: &Import, x: Value, min: Value, max: Value) -> Result<[Value; 3]> {
    let (axis, dtype, narrow) = (channel_axis(cx, x)?, cx.output_dtype(0)?, cx.attr("narrow_range")?);
    let (mode, codes) = (Mode::of(cx, axis)?, Codes::of(dtype)?);
    let to_even = cx.choice("round_mode", &[("HALF_AWAY_FROM_ZERO", false), ("HALF_TO_EVEN", true)])?;
    ensure!(!to_even || mode == Mode::Scaled, "only the mode SCALED can round halves to even");
    let widen = Formula::Widen(cx.attr("ensure_minimum_range")?);
    let mut range = evaluate(cx, widen, &along(cx, x, axis, [min, max])?, DType::F32)?;
    let y = match mode {
        Mode::MinFirst => encode(cx, x, range, dtype)?,
        Mode::MinCombined => {
            let [scale] = evaluate(cx, Formula::Scale(codes), &range, DType::F32)?;
            let scaled = cx.mul(cx.sub(clamp(cx, x, range)?, range[0])?, scale)?;
            let rounded =
                if dtype.is_unsigned() { cx.add(scaled, 0.5)? } else { round_away(cx, cx.add(scaled, codes.lowest)?)? };
            to_codes(cx, rounded, dtype)?
        }
        Mode::Scaled => {
            let [min, max, scale] = evaluate(cx, Formula::Symmetric(codes.narrowed(narrow)), &range, DType::F32)?;
            range = [min, max];
            let scaled = cx.mul(clamp(cx, x, range)?, scale)?;
            to_codes(cx, if to_even { cx.unary(Unary::Round, scaled)? } else { round_away(cx, scaled)? }, dtype)?
        }
    };
    let flat = |end| cx.reshape(end, cx.shape(end)?.iter().take(1));
    Ok([y, flat(range[0])?, flat(range[1])?])
}

#[tf_op("Dequantize")]
fn dequantize(cx: &Import, x: Value, min: Value, max: Value) -> Result<Value> {
    let (axis, codes, narrow) = (channel_axis(cx, x)?, Codes::of(cx.dtype(x))?, cx.attr("narrow_range")?);
    let ([min, max], floats) = (along(cx, x, axis, [min, max])?, cx.cast(x, DType::F32)?);
    let y = match Mode::of(cx, axis)? {
        Mode::MinFirst => decode(cx, x, [min, max])?,
        Mode::MinCombined => {
            let step = cx.div(cx.sub(max, min)?, codes.steps())?;
            cx.add(cx.mul(cx.sub(floats, codes.lowest)?, step)?, min)?
        }
        Mode::Scaled if codes.lowest == 0.0 => cx.mul(floats, cx.div(max, codes.highest)?)?,
        Mode::Scaled => {
            cx.mul(floats, cx.max(cx.div(min, codes.narrowed(narrow).lowest)?, cx.div(max, codes.highest)?)?)?
        }
    };
    cx.cast(y, cx.output_dtype(0)?)
}

#[tf_op("RequantizationRange")]
fn used_range(cx: &Import, x: Value, min: Value, max: Value) -> Result<Bounds> {
    let arguments = [scalars(cx, [min, max])?, extremes(cx, x, None)?].concat();
    evaluate(cx, Formula::Used(Codes::of(cx.dtype(x))?), &arguments, DType::F32)
}

#[tf_op("Requantize")]
fn requantize(cx: &Import, x: Value, min: Value, max: Value, new_min: Value, new_max: Value) -> Result<[Value; 3]> {
    ensure!(cx.dtype(x) == DType::I32, "expected qint32 codes, not {}", cx.dtype(x));
    let new_range = scalars(cx, [new_min, new_max])?;
    let [factor, offset] =
        evaluate(cx, Formula::Narrowing, &[scalars(cx, [min, max])?, new_range].concat(), DType::I64)?;
    let shifted = |x, bits: f64| cx.binary(Binary::ShiftRight, x, bits);
    let y = shifted(cx.add(shifted(cx.mul(cx.cast(x, DType::I64)?, factor)?, 32.0)?, offset)?, 16.0)?;
    Ok([cx.cast(cx.min(cx.max(y, 0.0)?, Codes::UINT8.highest)?, DType::U8)?, new_range[0], new_range[1]])
}

#[tf_op("QuantizeDownAndShrinkRange")]
fn requantize_to_used_range(cx: &Import, x: Value, min: Value, max: Value) -> Result<[Value; 3]> {
    let [new_min, new_max] = used_range(cx, x, min, max)?;
    requantize(cx, x, min, max, new_min, new_max)
}
