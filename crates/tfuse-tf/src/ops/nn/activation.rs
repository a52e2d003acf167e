//! Biases and activations.

use super::window::Layout;
use crate::ops::math::widened;
use crate::ops::prelude::*;
use tfuse_ir::{Op, Unary};
use tfuse_tensor::Dim;

#[tf_op("BiasAdd", "BiasAddV1")]
pub fn bias_add(cx: &Import, x: Value, bias: Value) -> Result<Value> {
    let (shape, [size]) = (cx.shape(x)?, cx.shape_of_rank(bias)?);
    ensure!(shape.len() >= 2, "expected at least 2 dimensions, not the shape {shape:?}");
    let axis = Layout::of(cx)?.channel_axis(shape.len());
    let message = "a bias of size {} does not fit the channels of the shape []";
    cx.require_equal(&size, &shape[axis], message, &[std::slice::from_ref(&size), &shape])?;
    let channels = size.min(shape[axis].clone());
    let x = cx.with_dim(x, axis, &channels)?;
    cx.add(x, cx.reshape(bias, [channels].into_iter().chain(vec![Dim::ONE; shape.len() - axis - 1]))?)
}

#[tf_op("Relu")]
pub fn relu(cx: &Import, x: Value) -> Result<Value> {
    cx.max(x, 0.0)
}

#[tf_op("Relu6")]
pub fn relu6(cx: &Import, x: Value) -> Result<Value> {
    cx.min(relu(cx, x)?, 6.0)
}

#[tf_op("LeakyRelu")]
fn leaky_relu_op(cx: &Import, x: Value) -> Result<Value> {
    leaky_relu(cx, x, cx.attr("alpha")?)
}

pub fn leaky_relu(cx: &Import, x: Value, alpha: f64) -> Result<Value> {
    let leak = cx.mul(x, alpha)?;
    if alpha > 0.0 && alpha <= 1.0 { cx.max(x, leak) } else { cx.select(cx.greater(x, 0.0)?, x, leak) }
}

/// For negative `x`. TensorFlow subtracts 1 from the exponential, so near zero the result is only its last few bits.
fn exp_minus_one(cx: &Import, x: Value) -> Result<Value> {
    if cx.dtype(x) != DType::F32 {
        return cx.sub(cx.unary(Unary::Exp, x)?, 1.0);
    }
    // Its float32 exponential rounds `1 + x` before it adds the rest of the series. The bound avoids cancellation.
    let linear = cx.max(x, -0.5)?;
    let rest = cx.sub(cx.unary(Unary::Expm1, x)?, linear)?;
    cx.sub(cx.add(cx.add(linear, 1.0)?, rest)?, 1.0)
}

#[tf_op("Elu")]
pub fn elu(cx: &Import, x: Value) -> Result<Value> {
    cx.select(cx.less(x, 0.0)?, exp_minus_one(cx, x)?, x)
}

pub const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
pub const SELU_SCALE_TIMES_ALPHA: f64 = 1.758_099_340_847_376_8;

#[tf_op("Selu")]
pub fn selu(cx: &Import, x: Value) -> Result<Value> {
    widened(cx, [x], |[x]| {
        cx.select(cx.less(x, 0.0)?, cx.mul(exp_minus_one(cx, x)?, SELU_SCALE_TIMES_ALPHA)?, cx.mul(x, SELU_SCALE)?)
    })
}

#[tf_op("Softplus")]
fn softplus(cx: &Import, x: Value) -> Result<Value> {
    widened(cx, [x], |[x]| {
        // From here on the result rounds to `x`, well before the exponential overflows.
        let epsilon = if cx.dtype(x) == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let is_large = cx.greater(x, -epsilon.ln() - 2.0)?;
        cx.select(is_large, x, cx.unary(Unary::Log1p, cx.unary(Unary::Exp, x)?)?)
    })
}

#[tf_op("Softsign")]
fn softsign(cx: &Import, x: Value) -> Result<Value> {
    widened(cx, [x], |[x]| cx.div(x, cx.add(cx.unary(Unary::Abs, x)?, 1.0)?))
}

#[tf_op("Softmax")]
fn softmax(cx: &Import, logits: Value) -> Result<Value> {
    widened(cx, [logits], |logits| cx.op(Op::Softmax, &logits))
}

#[tf_op("LogSoftmax")]
fn log_softmax(cx: &Import, logits: Value) -> Result<Value> {
    widened(cx, [logits], |logits| cx.op(Op::LogSoftmax, &logits))
}
