//! Gradients of elementwise functions, and of a bias.

use crate::ops::math::arithmetic::unless_zero;
use crate::ops::math::{conjugate, widened};
use crate::ops::nn::activation::{SELU_SCALE, SELU_SCALE_TIMES_ALPHA};
use crate::ops::nn::window::Layout;
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_ir::{Reduction, Unary};

/// Computes on two tensors that must have one shape.
fn pointwise(cx: &Import, a: Value, b: Value, compute: impl FnOnce(Value, Value) -> Result<Value>) -> Result<Value> {
    let both = cx.same_shape(&[a, b], None)?;
    widened(cx, [both[0], both[1]], |[a, b]| compute(a, b))
}

/// For a power, whose derivative is known from its result `y`. A zero in `dy` hides a pole.
fn of_power(cx: &Import, y: Value, dy: Value, compute: impl FnOnce(Value, Value) -> Result<Value>) -> Result<Value> {
    pointwise(cx, conjugate(cx, y)?, dy, |y, dy| unless_zero(cx, dy, compute(y, dy)?))
}

#[tf_op("TanhGrad")]
fn tanh(cx: &Import, y: Value, dy: Value) -> Result<Value> {
    pointwise(cx, y, dy, |y, dy| cx.mul(dy, cx.sub(1.0, cx.mul(y, y)?)?))
}

#[tf_op("SigmoidGrad")]
fn sigmoid(cx: &Import, y: Value, dy: Value) -> Result<Value> {
    pointwise(cx, y, dy, |y, dy| cx.mul(cx.mul(dy, y)?, cx.sub(1.0, y)?))
}

#[tf_op("SqrtGrad")]
fn sqrt(cx: &Import, y: Value, dy: Value) -> Result<Value> {
    of_power(cx, y, dy, |y, dy| cx.div(cx.mul(dy, 0.5)?, y))
}

#[tf_op("RsqrtGrad")]
fn rsqrt(cx: &Import, y: Value, dy: Value) -> Result<Value> {
    of_power(cx, y, dy, |y, dy| cx.mul(cx.mul(cx.mul(dy, y)?, -0.5)?, cx.mul(y, y)?))
}

#[tf_op("ReciprocalGrad", "InvGrad")]
fn reciprocal(cx: &Import, y: Value, dy: Value) -> Result<Value> {
    of_power(cx, y, dy, |y, dy| cx.unary(Unary::Neg, cx.mul(dy, cx.mul(y, y)?)?))
}

/// A product rather than a choice: in TensorFlow, a gradient that is not finite gives NaN where it is blocked.
fn passed_where(cx: &Import, condition: Value, dy: Value) -> Result<Value> {
    cx.mul(dy, cx.cast(condition, cx.dtype(dy))?)
}

#[tf_op("ReluGrad")]
fn relu(cx: &Import, dy: Value, x: Value) -> Result<Value> {
    pointwise(cx, dy, x, |dy, x| passed_where(cx, cx.greater(x, 0.0)?, dy))
}

#[tf_op("Relu6Grad")]
fn relu6(cx: &Import, dy: Value, x: Value) -> Result<Value> {
    pointwise(cx, dy, x, |dy, x| passed_where(cx, cx.and(cx.greater(x, 0.0)?, cx.less(x, 6.0)?)?, dy))
}

#[tf_op("LeakyReluGrad")]
fn leaky_relu(cx: &Import, dy: Value, x: Value) -> Result<Value> {
    pointwise(cx, dy, x, |dy, x| cx.select(cx.greater(x, 0.0)?, dy, cx.mul(dy, cx.attr::<f64>("alpha")?)?))
}

#[tf_op("EluGrad")]
fn elu(cx: &Import, dy: Value, y: Value) -> Result<Value> {
    pointwise(cx, dy, y, |dy, y| cx.select(cx.less(y, 0.0)?, cx.mul(cx.add(y, 1.0)?, dy)?, dy))
}

#[tf_op("SeluGrad")]
fn selu(cx: &Import, dy: Value, y: Value) -> Result<Value> {
    pointwise(cx, dy, y, |dy, y| {
        cx.mul(dy, cx.select(cx.less(y, 0.0)?, cx.add(y, SELU_SCALE_TIMES_ALPHA)?, SELU_SCALE)?)
    })
}

#[tf_op("SoftplusGrad")]
fn softplus(cx: &Import, dy: Value, x: Value) -> Result<Value> {
    pointwise(cx, dy, x, |dy, x| cx.mul(dy, cx.unary(Unary::Sigmoid, x)?))
}

#[tf_op("SoftsignGrad")]
fn softsign(cx: &Import, dy: Value, x: Value) -> Result<Value> {
    pointwise(cx, dy, x, |dy, x| {
        let divisor = cx.add(cx.unary(Unary::Abs, x)?, 1.0)?;
        cx.div(dy, cx.mul(divisor, divisor)?)
    })
}

#[tf_op("BiasAddGrad")]
fn bias_add(cx: &Import, dy: Value) -> Result<Value> {
    let shape = cx.shape(dy)?;
    ensure!(shape.len() >= 2, "expected at least 2 dimensions, not the shape {shape:?}");
    let channels = Layout::of(cx)?.channel_axis(shape.len());
    let others = (0..shape.len()).filter(|&axis| axis != channels).collect_vec();
    widened(cx, [dy], |[dy]| cx.squeeze(cx.reduce(Reduction::Sum, dy, &others)?, &others))
}
