//! Layers on codes. Each gives its result, and then the two ends of that result's range.

use super::convert::{decode, encode, to_codes};
use super::simulated::extremes;
use super::{Bounds, clamp, evaluate, forbid, scalars};
use crate::ops::nn::activation::bias_add;
use crate::ops::nn::conv::conv_2d;
use crate::ops::nn::pool::{average_pool, max_pool};
use crate::ops::nn::resize::{grid_of, neighbours, new_size, resize_bilinear};
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use tfuse_host::quantized::{Codes, Formula};
use tfuse_ir::Unary;
use tfuse_tensor::Dim;

type Quantized = [Value; 3];

/// The range that the node's inputs give from `first` on.
fn range_at(cx: &Import, first: usize) -> Result<Bounds> {
    scalars(cx, [cx.argument(first)?, cx.argument(first + 1)?])
}

fn with_range(codes: Value, [min, max]: Bounds) -> Quantized {
    [codes, min, max]
}

/// The code of a float, or the nearest that exists.
fn nearest_code(cx: &Import, x: f32, range: Bounds, dtype: DType) -> Result<Value> {
    let codes = Codes::of(dtype)?;
    let [code] = evaluate(cx, Formula::CodeOf(codes, x), &range, DType::F64)?;
    cx.cast(cx.min(cx.max(code, codes.lowest)?, codes.highest)?, dtype)
}

/// The two uint8 operands of a node, and their ranges.
fn operands(cx: &Import) -> Result<[(Value, Bounds); 2]> {
    let operand = |index: usize| {
        let x = cx.argument(index)?;
        if cx.dtype(x) != DType::U8 {
            unsupported!("{} codes are not supported here", cx.dtype(x));
        }
        Ok((x, range_at(cx, 2 + 2 * index)?))
    };
    Ok([operand(0)?, operand(1)?])
}

/// Multiplies the operands' distances from the code of zero. Float64 holds the sums exactly, and has kernels.
fn product(cx: &Import, multiply: impl FnOnce(Value, Value) -> Result<Value>) -> Result<Quantized> {
    let centred = |(x, range): (Value, Bounds)| {
        let [zero] = evaluate(cx, Formula::CodeOf(Codes::UINT8, 0.0), &range, DType::F64)?;
        cx.sub(cx.cast(x, DType::F64)?, zero)
    };
    let step = |(_, [min, max]): (Value, Bounds)| cx.div(cx.sub(max, min)?, Codes::UINT8.steps());
    let [a, b] = operands(cx)?;
    let sums = cx.cast(cx.unary(Unary::Round, multiply(centred(a)?, centred(b)?)?)?, DType::I64)?;
    let step = cx.mul(step(a)?, step(b)?)?;
    Ok([cx.cast(sums, DType::I32)?, cx.mul(step, Codes::INT32.lowest)?, cx.mul(step, Codes::INT32.highest)?])
}

#[tf_op("QuantizedConv2D")]
fn convolve(cx: &Import) -> Result<Quantized> {
    product(cx, |x, filter| conv_2d(cx, x, filter))
}

#[tf_op("QuantizedMatMul", ignores = ["Tactivation"])]
fn matmul(cx: &Import) -> Result<Quantized> {
    let turned = |x, name| cx.transpose(x, if cx.attr(name)? { [1, 0] } else { [0, 1] });
    product(cx, |a, b| cx.matmul(turned(a, "transpose_a")?, turned(b, "transpose_b")?))
}

#[tf_op("QuantizedMul")]
fn multiply(cx: &Import) -> Result<Quantized> {
    product(cx, |a, b| cx.mul(a, b))
}

/// A range around zero that holds both, with some bits to spare.
fn range_of_sum(cx: &Import, a: Bounds, b: Bounds, spare_bits: i32) -> Result<Bounds> {
    let reach = cx.max(cx.max(a[1], b[1])?, cx.unary(Unary::Neg, cx.min(a[0], b[0])?)?)?;
    Ok([cx.mul(reach, -2f64.powi(spare_bits))?, cx.mul(reach, 2f64.powi(spare_bits))?])
}

#[tf_op("QuantizedAdd")]
fn add(cx: &Import) -> Result<Quantized> {
    let [(a, a_range), (b, b_range)] = operands(cx)?;
    let range = range_of_sum(cx, a_range, b_range, 14)?;
    let is_single = |x| cx.equal(cx.dim_scalar(DType::I64, cx.shape(x)?.iter().product::<Dim>())?, 1.0);
    let widened = |x, own: Bounds, is_exact| {
        let rest = [cx.iota(DType::I32, 256)?, cx.cast(is_exact, DType::I32)?];
        let [table] = evaluate(cx, Formula::Widening, &[own, range, rest].concat(), DType::I32)?;
        cx.gather(table, cx.cast(x, DType::I32)?, 0)
    };
    // TensorFlow converts the first operand that has one element exactly.
    let b_is_exact = cx.and(is_single(b)?, cx.unary(Unary::Not, is_single(a)?)?)?;
    Ok(with_range(cx.add(widened(a, a_range, is_single(a)?)?, widened(b, b_range, b_is_exact)?)?, range))
}

#[tf_op("QuantizedBiasAdd")]
fn add_bias(cx: &Import, x: Value, bias: Value) -> Result<Quantized> {
    let (x_range, bias_range) = (range_at(cx, 2)?, range_at(cx, 4)?);
    let range = range_of_sum(cx, x_range, bias_range, 17)?;
    let widened = |x, own| encode(cx, decode(cx, x, own)?, range, DType::I32);
    let bias = cx.add(widened(bias, bias_range)?, nearest_code(cx, 0.0, range, DType::I32)?)?;
    Ok(with_range(bias_add(cx, widened(x, x_range)?, bias)?, range))
}

#[tf_op("QuantizedRelu")]
fn relu(cx: &Import, x: Value) -> Result<Quantized> {
    let range = range_at(cx, 1)?;
    Ok(with_range(cx.max(x, nearest_code(cx, 0.0, range, cx.dtype(x))?)?, range))
}

#[tf_op("QuantizedRelu6")]
fn relu6(cx: &Import, x: Value) -> Result<Quantized> {
    let range = range_at(cx, 1)?;
    let code = |end| nearest_code(cx, end, range, cx.dtype(x));
    Ok(with_range(clamp(cx, x, [code(0.0)?, code(6.0)?])?, range))
}

#[tf_op("QuantizedMaxPool")]
fn pool_maxima(cx: &Import, x: Value) -> Result<Quantized> {
    Ok(with_range(max_pool(cx, x)?, range_at(cx, 1)?))
}

/// Averages round towards zero.
#[tf_op("QuantizedAvgPool")]
fn pool_averages(cx: &Import, x: Value) -> Result<Quantized> {
    /// Keeps a whole average whole, even if it was computed through a reciprocal.
    const JUST_OVER_ONE: f64 = 1.0 + 4.0 * f64::EPSILON;
    let averages = cx.mul(average_pool(cx, cx.cast(x, DType::F64)?)?, JUST_OVER_ONE)?;
    Ok(with_range(to_codes(cx, averages, cx.dtype(x))?, range_at(cx, 1)?))
}

/// Its first two inputs are those of `Reshape`.
#[tf_op("QuantizedReshape")]
fn reshape(cx: &Import) -> Result<Vec<Value>> {
    let Some(plain) = crate::registry::find("Reshape") else { unsupported!("the op is not supported") };
    Ok([(plain.lower)(cx)?, range_at(cx, 2)?.into()].concat())
}

#[tf_op("QuantizedConcat")]
fn concat(cx: &Import, axis: Value, parts: &[Value], mins: &[Value], maxes: &[Value]) -> Result<Quantized> {
    let ranges: Vec<_> = izip!(mins, maxes).map(|(&min, &max)| scalars(cx, [min, max])).try_collect()?;
    let (Some(&first), dtype) = (parts.first(), cx.output_dtype(0)?) else { bail!("expected at least one tensor") };
    let mut min = ranges.iter().try_fold(cx.scalar(DType::F32, 0.0)?, |min, range| cx.min(min, range[0]))?;
    let mut max = ranges.iter().try_fold(ranges[0][1], |max, range| cx.max(max, range[1]))?;
    if !dtype.is_unsigned() {
        max = cx.max(cx.unary(Unary::Abs, min)?, cx.unary(Unary::Abs, max)?)?;
        min = cx.unary(Unary::Neg, max)?;
    }
    let recoded = |(&part, own): (&Value, Bounds)| {
        let is_kept = cx.and(cx.equal(own[0], min)?, cx.equal(own[1], max)?)?;
        cx.select(is_kept, part, encode(cx, decode(cx, part, own)?, [min, max], dtype)?)
    };
    let parts: Vec<_> = izip!(parts, ranges).map(recoded).try_collect()?;
    let axis = cx.integer(axis)?;
    ensure!(axis >= 0, "the axis must not be negative, and is {axis}");
    Ok([cx.concat(&parts, cx.axis(axis, cx.rank(first)?)?)?, min, max])
}

#[tf_op("QuantizedInstanceNorm", ignores = ["given_y_min", "given_y_max"])]
fn instance_norm(cx: &Import, x: Value) -> Result<Quantized> {
    let (dtype, [min, max]) = (cx.dtype(x), range_at(cx, 1)?);
    cx.shape_of_rank::<4>(x)?;
    forbid(cx, cx.greater_equal(min, max)?, "x_min is not below x_max")?;
    let x = cx.cast(x, DType::F32)?;
    let centred = cx.mul(cx.sub(x, cx.mean(x, &[1, 2])?)?, cx.div(cx.sub(max, min)?, Codes::of(dtype)?.steps())?)?;
    let variance = cx.add(cx.mean(cx.mul(centred, centred)?, &[1, 2])?, cx.attr::<f64>("variance_epsilon")?)?;
    let y = cx.mul(centred, cx.unary(Unary::Rsqrt, variance)?)?;

    let [min, max] = if cx.attr("output_range_given")? {
        let (min, max): (f32, f32) = (cx.attr("given_y_min")?, cx.attr("given_y_max")?);
        ensure!(min < max, "the range from {min} to {max} is empty");
        [cx.scalar(DType::F32, min)?, cx.scalar(DType::F32, max)?]
    } else {
        extremes(cx, y, None)?
    };
    let least: f64 = cx.attr("min_separation")?;
    let range = [min, cx.select(cx.less(cx.sub(max, min)?, least)?, cx.add(min, least)?, max)?];
    Ok(with_range(encode(cx, y, range, dtype)?, range))
}

/// Interpolates in fixed point.
#[tf_op("QuantizedResizeBilinear")]
fn resize(cx: &Import, x: Value, size: Value) -> Result<Quantized> {
    const UNIT: f64 = 128.0;
    let (grid, range) = (grid_of(cx)?, range_at(cx, 2)?);
    match cx.dtype(x) {
        DType::U8 => {}
        DType::F32 => return Ok(with_range(resize_bilinear(cx, x, size, grid)?, range)),
        other => unsupported!("{other} codes are not supported here"),
    }
    let (size, shape) = (new_size(cx, x, size)?, cx.shape(x)?);
    let neighbours = |x, axis: usize| -> Result<[Value; 3]> {
        let ([before, after], weights) = neighbours(cx, grid, axis, &shape[axis], &size[axis - 1])?;
        let (before, after) = (cx.gather(x, before, axis)?, cx.gather(x, after, axis)?);
        Ok([before, cx.sub(after, before)?, cx.cast(cx.mul(weights, UNIT)?, DType::I32)?])
    };
    let [left, rise, weights] = neighbours(cx.cast(x, DType::I32)?, 2)?;
    let [top, rise, weights] = neighbours(cx.add(cx.mul(left, UNIT)?, cx.mul(rise, weights)?)?, 1)?;
    let y = cx.add(top, cx.mul(cx.div(rise, UNIT)?, weights)?)?;
    Ok(with_range(cx.cast(cx.div(cx.add(y, UNIT / 2.0)?, UNIT)?, DType::U8)?, range))
}
