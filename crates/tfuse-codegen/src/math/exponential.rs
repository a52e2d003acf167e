//! The exponential and its relatives. All split `e^y` as `2^n e^r`, with `|r| <= ln 2 / 2`.

use std::f64::consts::{LN_2, LOG2_E};

use super::{Format, clamp, like, polynomial};
use crate::{Compare, Kernel, Vector};

/// Within 2 ulps for `F32` and 1 for `F64`. Results below 1.42 times the least normal number are flushed to zero.
pub fn exp(k: &Kernel, x: Vector) -> Vector {
    let (half_power, twice_rest) = exp_factors(k, x, 1.0);
    k.vmul(half_power, twice_rest)
}

/// `1 / (1 + e^-x)`, within 3.4 ulps for `F32` and 4 for `F64`.
pub fn sigmoid(k: &Kernel, x: Vector) -> Vector {
    let (half_power, twice_rest) = exp_factors(k, x, -1.0);
    let one = like(k, x, 1.0);
    k.vdiv(one, k.fma(half_power, twice_rest, one))
}

/// `e^x - 1`, within 1.5 ulps for `F32` and 2 for `F64`.
pub fn expm1(k: &Kernel, x: Vector) -> Vector {
    let format = Format::of(x);
    let bounded = clamp(k, x, -saturation(format), overflow(format));
    let (n, half_power) = nearest_power(k, bounded, 1.0, -1.0);
    let r = reduce(k, bounded, n, 1.0);
    let rest = k.fma(k.vmul(r, r), polynomial(k, r, &format.expm1[1..]), r);
    let half = k.fma(half_power, rest, k.vsub(half_power, like(k, x, 0.5)));
    // Halving would flush the least arguments, and lose the sign of zero.
    let is_tiny = k.compare(Compare::Less, k.vabs(x), like(k, x, 0.25 / format.first_whole()));
    k.select(is_tiny, x, k.vadd(half, half))
}

/// Within 3.1 ulps for `F32` and 4 for `F64`, and never beyond 1.
pub fn tanh(k: &Kernel, x: Vector) -> Vector {
    let format = Format::of(x);
    let x = clamp(k, x, -saturation(format) / 2.0, saturation(format) / 2.0);
    let (n, power) = nearest_power(k, x, 2.0, 0.0);
    // One term of ln 2 is enough: its error grows with n, but the slope of tanh falls much faster.
    let half_r = k.fnma(n, like(k, x, LN_2 / 2.0), x);
    let rest = k.vmul(half_r, polynomial(k, half_r, &stretched(format.expm1, 2.0, 2.0)));
    // This is e^2x - 1. Subtracting, where adding would do, keeps the sign of zero.
    let grown = k.fms(power, rest, k.vsub(like(k, x, 1.0), power));
    k.vdiv(grown, k.vadd(grown, like(k, x, 2.0)))
}

/// `2^(n-1)` and `2 e^r` for `e^(sign x)`. The whole of `2^n` would overflow before the product does.
fn exp_factors(k: &Kernel, x: Vector, sign: f64) -> (Vector, Vector) {
    let format = Format::of(x);
    let [a, b] = [underflow(format), overflow(format)].map(|limit| sign * limit);
    let x = clamp(k, x, a.min(b), a.max(b));
    let (n, half_power) = nearest_power(k, x, sign, -1.0);
    (half_power, twice_exp(k, reduce(k, x, n, sign), sign))
}

/// The whole number `n` nearest to `factor x / ln 2`, and `2^(n + shift)`, which is 0 just below the normal range.
pub(super) fn nearest_power(k: &Kernel, x: Vector, factor: f64, shift: f64) -> (Vector, Vector) {
    let format = Format::of(x);
    // Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits.
    let magic = like(k, x, 1.5 * format.first_whole() + format.bias + shift);
    let sum = k.fma(x, like(k, x, factor * LOG2_E), magic);
    (k.vsub(sum, magic), k.shift_left(sum, format.fraction_bits))
}

/// `2 e^(sign r)`
pub(super) fn twice_exp(k: &Kernel, r: Vector, sign: f64) -> Vector {
    k.fma(polynomial(k, r, &stretched(Format::of(r).exp, 2.0 * sign, sign)), r, like(k, r, 2.0))
}

/// `x - sign n ln 2`
fn reduce(k: &Kernel, x: Vector, n: Vector, sign: f64) -> Vector {
    Format::of(x).ln2.iter().fold(x, |r, term| k.fnma(n, like(k, x, sign * term), r))
}

/// The coefficients of `outer p(inner x)`.
fn stretched(p: &[f64], outer: f64, inner: f64) -> Vec<f64> {
    let factors = std::iter::successors(Some(outer), |factor| Some(factor * inner));
    p.iter().zip(factors).map(|(coefficient, factor)| coefficient * factor).collect()
}

/// The argument whose `2^(n-1)` is zero.
pub(super) fn underflow(format: &Format) -> f64 {
    (1.0 - format.bias) * LN_2
}

/// An argument whose exponential overflows, while its `2^(n-1)` does not.
fn overflow(format: &Format) -> f64 {
    (format.bias + 1.25) * LN_2
}

/// An argument whose exponential makes 1 negligible.
fn saturation(format: &Format) -> f64 {
    f64::from(format.fraction_bits + 5) * LN_2
}
