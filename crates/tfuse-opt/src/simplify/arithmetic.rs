//! Arithmetic with special constants. NaN, infinities and the signs of zeros stay as they were.

use crate::rewrite::{Context, Rule};
use tfuse_ir::Binary::{Add, Div, Mul, Pow, Sub};
use tfuse_ir::Op::{MatMul, Select};
use tfuse_ir::Unary::{Abs, Neg, Not, Sqrt};
use tfuse_ir::Value;
use tfuse_macros::rules;
use tfuse_tensor::{DType, Result};

pub const RULES: &[Rule] = rules! {
    exact multiply_by_one: y @ Mul(x, 1.0) => cx.like(x, y)?;
    exact divide_by_one: y @ Div(x, 1.0) => cx.like(x, y)?;
    exact subtract_zero: y @ Sub(x, 0.0) => cx.like(x, y)?;
    exact add_negative_zero: y @ Add(x, -0.0) => cx.like(x, y)?;
    exact add_integer_zero: y @ Add(x, 0.0) if cx.dtype(x).is_integer() => cx.like(x, y)?;
    exact divide_by_power_of_two: y @ Div(x, divisor)
        if let Some(factor) = exact_reciprocal(cx, divisor) => cx.like(cx.mul(x, factor)?, y)?;

    exact power_one: y @ Pow(x, 1.0) => cx.like(x, y)?;
    approx power_two: y @ Pow(x, 2.0) => cx.like(cx.mul(x, x)?, y)?;
    approx power_three: y @ Pow(x, 3.0) => cx.like(cx.mul(cx.mul(x, x)?, x)?, y)?;
    approx power_minus_one: y @ Pow(x, -1.0) if cx.dtype(x).is_float() => cx.like(cx.div(1.0, x)?, y)?;
    approx power_half: y @ Pow(x, 0.5) => cx.like(half_power(cx, x)?, y)?;

    approx outer_product: MatMul(a, b) if cx.shape(a)?.last().is_some_and(|depth| depth.is(1)) => cx.mul(a, b)?;

    exact select_first: y @ Select(1.0, x, _) => cx.like(x, y)?;
    exact select_second: y @ Select(0.0, _, x) => cx.like(x, y)?;
    exact double_negation: Neg(Neg(x)) => x;
    exact double_not: Not(Not(x)) => x;
};

/// The reciprocal of a power of two, where both are normal numbers.
fn exact_reciprocal(cx: &Context, divisor: Value) -> Option<f64> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let smallest: f64 = match cx.dtype(divisor) {
        DType::F16 => tfuse_tensor::f16::MIN_POSITIVE.into(),
        DType::BF16 | DType::F32 => f32::MIN_POSITIVE.into(),
        DType::F64 => f64::MIN_POSITIVE,
        _ => return None,
    };
    let number = cx.uniform(divisor)?;
    let is_power = number.to_bits().trailing_zeros() >= FRACTION_BITS;
    (is_power && (smallest..=smallest.recip()).contains(&number.abs())).then(|| number.recip())
}

/// Unlike a square root, the power of -0 is +0, and that of negative infinity is infinity.
fn half_power(cx: &Context, x: Value) -> Result<Value> {
    cx.select(cx.equal(x, f64::NEG_INFINITY)?, f64::INFINITY, cx.unary(Abs, cx.unary(Sqrt, x)?)?)
}
