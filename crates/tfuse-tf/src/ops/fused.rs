//! Ops that Grappler and TensorFlow 1's graph transforms fused. They are taken apart, and fused again with the rest.

use super::math::arithmetic::{reciprocal, square, unary_named};
use super::math::matmul::matrix_product;
use super::math::widened;
use super::nn::activation::{bias_add, elu, leaky_relu, relu, relu6, selu};
use super::nn::conv::{conv_2d, conv_3d, depthwise_conv_2d};
use super::nn::mirror::Mirror;
use super::nn::normalise::{batch_norm, fused_batch_norm};
use super::nn::resize::resize_bilinear;
use super::nn::window::Layout;
use super::prelude::*;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use tfuse_host::image::Grid;
use tfuse_ir::Unary;

/// An op of one tensor, by its name in a list of fused ops.
fn apply(cx: &Import, name: &str, x: Value) -> Result<Value> {
    let gated =
        |gate: &dyn Fn(Value) -> Result<Value>| widened(cx, [x], |[x]| cx.mul(cx.mul(x, 0.5)?, cx.add(gate(x)?, 1.0)?));
    match name {
        "Identity" => Ok(x),
        "Relu" => relu(cx, x),
        "Relu6" => relu6(cx, x),
        "Elu" => elu(cx, x),
        "Selu" => selu(cx, x),
        "LeakyRelu" => leaky_relu(cx, x, cx.attr("leakyrelu_alpha")?),
        "Square" => square(cx, x),
        "Reciprocal" | "Inv" => reciprocal(cx, x),
        "GeluExact" => gated(&|x| cx.unary(Unary::Erf, cx.mul(x, FRAC_1_SQRT_2)?)),
        "GeluApproximate" => gated(&|x| {
            let cubic = cx.mul(x, cx.add(cx.mul(cx.mul(x, x)?, 0.044715)?, 1.0)?)?;
            cx.unary(Unary::Tanh, cx.mul(cubic, FRAC_2_PI.sqrt())?)
        }),
        _ => match unary_named(name) {
            Some(unary) => cx.unary(unary, x),
            None => unsupported!("the fused op '{name}' is not supported"),
        },
    }
}

/// Applies the node's `fused_ops` in order. Each takes what it needs from the front of `arguments`.
fn epilogue(cx: &Import, mut y: Value, mut arguments: &[Value]) -> Result<Value> {
    let names: Vec<String> = cx.attr("fused_ops")?;
    ensure!(!names.is_empty(), "attribute 'fused_ops' is empty");
    for name in &names {
        (y, arguments) = match (name.as_str(), arguments) {
            ("BiasAdd", [bias, rest @ ..]) => (bias_add(cx, y, *bias)?, rest),
            ("Add", [term, rest @ ..]) => (cx.add(y, cx.with_shape(*term, &cx.shape(y)?)?)?, rest),
            ("FusedBatchNorm", &[scale, offset, mean, variance, ref rest @ ..]) => {
                let layout = Layout::of(cx)?;
                let y = layout.import(cx, y, cx.rank(y)?)?;
                (layout.export(cx, batch_norm(cx, y, [scale, offset, mean, variance], cx.attr("epsilon")?)?)?, rest)
            }
            ("BiasAdd" | "Add" | "FusedBatchNorm", _) => bail!("the fused op '{name}' has too few arguments"),
            _ => (apply(cx, name, y)?, arguments),
        };
    }
    ensure!(arguments.is_empty(), "the fused ops {names:?} leave {} arguments unused", arguments.len());
    Ok(y)
}

#[tf_op("_FusedMatMul", ignores = ["epsilon", "leakyrelu_alpha"])]
fn fused_matmul(cx: &Import, a: Value, b: Value, arguments: &[Value]) -> Result<Value> {
    epilogue(cx, matrix_product(cx, a, b)?, arguments)
}

#[tf_op("_FusedConv2D", ignores = ["epsilon", "leakyrelu_alpha", "num_args"])]
fn fused_conv_2d(cx: &Import, x: Value, filter: Value, arguments: &[Value], scales: &[Value]) -> Result<Value> {
    if !scales.is_empty() || !cx.dtype(x).is_float() {
        unsupported!("the quantized form is not supported");
    }
    epilogue(cx, conv_2d(cx, x, filter)?, arguments)
}

#[tf_op("_FusedConv3D", ignores = ["epsilon", "leakyrelu_alpha"])]
fn fused_conv_3d(cx: &Import, x: Value, filter: Value, arguments: &[Value]) -> Result<Value> {
    epilogue(cx, conv_3d(cx, x, filter)?, arguments)
}

#[tf_op("_FusedDepthwiseConv2dNative", ignores = ["epsilon", "leakyrelu_alpha"])]
fn fused_depthwise_conv_2d(cx: &Import, x: Value, filter: Value, arguments: &[Value]) -> Result<Value> {
    epilogue(cx, depthwise_conv_2d(cx, x, filter)?, arguments)
}

#[tf_op("_FusedBatchNormEx", ignores = ["exponential_avg_factor"])]
fn batch_norm_with_activation(
    cx: &Import,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    terms: &[Value],
) -> Result<Vec<Value>> {
    let mut results = fused_batch_norm(cx, x, scale, offset, mean, variance)?;
    let sum = terms.iter().try_fold(results[0], |sum, &term| cx.add(sum, cx.with_shape(term, &cx.shape(sum)?)?))?;
    results[0] = apply(cx, &cx.attr::<String>("activation_mode")?, sum)?;
    Ok(results)
}

#[tf_op("_UnaryOpsComposition")]
fn composition(cx: &Import, x: Value) -> Result<Value> {
    cx.attr::<Vec<String>>("op_names")?.iter().try_fold(x, |x, name| apply(cx, name, x))
}

#[tf_op("FusedPadConv2D")]
fn pad_and_convolve(cx: &Import, mut x: Value, amounts: Value, filter: Value) -> Result<Value> {
    let (shape, mirrors) = (cx.shape_of_rank::<4>(x)?, Mirror::for_each_axis(cx, amounts, 4)?);
    for Mirror { before, after, .. } in [&mirrors[0], &mirrors[3]] {
        cx.require(
            -before.at_least(after).at_least(-before.at_most(after)),
            "only rows and columns can be padded",
            &[],
        )?;
    }
    for axis in [2, 1] {
        x = cx.gather(x, mirrors[axis].sources(cx, &shape[axis])?, axis)?;
    }
    conv_2d(cx, x, filter)
}

#[tf_op("FusedResizeAndPadConv2D")]
fn resize_pad_and_convolve(cx: &Import, x: Value, size: Value, amounts: Value, filter: Value) -> Result<Value> {
    if cx.dtype(x) == DType::F64 {
        unsupported!("float64 images are not supported");
    }
    let grid = if cx.attr("resize_align_corners")? { Grid::Corners } else { Grid::Origin };
    pad_and_convolve(cx, cx.cast(resize_bilinear(cx, x, size, grid)?, cx.dtype(x))?, amounts, filter)
}
