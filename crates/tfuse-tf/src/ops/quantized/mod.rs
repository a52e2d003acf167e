//! Quantization: its simulation in floats, and TensorFlow 1's ops on codes. Every rounding is TensorFlow's.

mod convert;
mod layers;
mod simulated;

use super::prelude::*;
use tfuse_host::math::Assert;
use tfuse_host::quantized::{Formula, RangeMath};
use tfuse_ir::{Reduction, Unary};
use tfuse_tensor::{Bytes, Dim, Error};

/// The least and the greatest float that a tensor's codes stand for.
type Bounds = [Value; 2];

/// The `N` results of a formula, which have the shape of its argument of highest rank.
fn evaluate<const N: usize>(cx: &Import, formula: Formula, arguments: &[Value], dtype: DType) -> Result<[Value; N]> {
    let types = arguments.iter().map(|&argument| cx.ty(argument).with_dtype(dtype));
    let ty = types.max_by_key(|ty| ty.shape.as_ref().map(|shape| shape.len())).unwrap_or(Type::scalar(dtype));
    let results = cx.host_multi(RangeMath { formula, dtype }, arguments, vec![ty; formula.result_count()])?;
    results.try_into().map_err(|_| Error::invalid(format_args!("{formula:?} does not have {N} results")))
}

/// One range for a whole tensor.
fn scalars(cx: &Import, [min, max]: Bounds) -> Result<Bounds> {
    Ok([cx.reshape(min, [0; 0])?, cx.reshape(max, [0; 0])?])
}

/// The axis along which the node has a range for each slice, if it has one.
fn channel_axis(cx: &Import, x: Value) -> Result<Option<usize>> {
    match cx.attr_or("axis", -1)? {
        -1_i64 => Ok(None),
        axis @ 0.. => cx.axis(axis, cx.rank(x)?).map(Some),
        axis => bail!("the axis must be at least -1, not {axis}"),
    }
}

/// A range for each slice along an axis, or else just one, shaped to broadcast against `x`.
fn along(cx: &Import, x: Value, axis: Option<usize>, [min, max]: Bounds) -> Result<Bounds> {
    let Some(axis) = axis else { return scalars(cx, [min, max]) };
    let shape = cx.shape(x)?;
    let spread = [vec![shape[axis].clone()], vec![Dim::ONE; shape.len() - axis - 1]].concat();
    let shaped = |end| cx.reshape(cx.with_shape(end, &spread[..1])?, &spread);
    Ok([shaped(min)?, shaped(max)?])
}

fn clamp(cx: &Import, x: Value, [min, max]: Bounds) -> Result<Value> {
    cx.max(cx.min(x, max)?, min)
}

/// Rounds float32 halves away from zero.
fn round_away(cx: &Import, x: Value) -> Result<Value> {
    // A whole half would carry the float just below it up to 1.
    let nearly_half = f64::from(0.5f32.next_down());
    let down = cx.unary(Unary::Ceil, cx.sub(x, nearly_half)?)?;
    cx.select(cx.less(x, 0.0)?, down, cx.unary(Unary::Floor, cx.add(x, nearly_half)?)?)
}

/// Fails, now or during the run, where a condition holds for any element.
fn forbid(cx: &Import, condition: Value, message: &'static str) -> Result<()> {
    let axes = Vec::from_iter(0..cx.rank(condition)?);
    let any = cx.reshape(cx.reduce(Reduction::Max, condition, &axes)?, [0; 0])?;
    if cx.as_constant(any) != Some(Tensor::scalar(false)) {
        let inputs = [cx.unary(Unary::Not, any)?, cx.literal(Tensor::scalar(Bytes::from(message)))?];
        cx.host_multi(Assert { shown: 1 }, &inputs, Vec::new())?;
    }
    Ok(())
}
