//! Logarithms.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{Format, like, polynomial};
use crate::{Compare, Kernel, Vector};

/// Within 0.9 ulps for `F32` and 1 for `F64`.
pub fn log(k: &Kernel, x: Vector) -> Vector {
    corrected_log(k, x, like(k, x, 0.0))
}

/// `log(1 + x)`, within 0.9 ulps for `F32` and 1 for `F64`.
pub fn log1p(k: &Kernel, x: Vector) -> Vector {
    let one = like(k, x, 1.0);
    let sum = k.vadd(x, one);
    let lost = k.vsub(x, k.vsub(sum, one));
    k.select(k.compare(Compare::Equal, sum, one), x, corrected_log(k, sum, k.vdiv(lost, sum)))
}

/// `log(x) + correction`, for a correction near the rounding error of `x`.
fn corrected_log(k: &Kernel, x: Vector, correction: Vector) -> Vector {
    let format = Format::of(x);
    let constant = |value| like(k, x, value);
    let (exponent, mantissa) = split(k, x);

    // With s = f / (2 + f), log(1 + f) = 2 atanh(s) = 2s + s tail, and 2s = f - s f.
    let f = k.vsub(mantissa, constant(1.0));
    let s = k.vdiv(f, k.vadd(f, constant(2.0)));
    let square = k.vmul(s, s);
    let f_less_tail = k.fnma(square, polynomial(k, square, format.log), f);
    let small = k.fnma(s, f_less_tail, k.fma(exponent, constant(format.ln2[1]), correction));
    let ordinary = k.fma(exponent, constant(format.ln2[0]), k.vadd(f, small));

    let result = k.select(k.compare(Compare::Less, x, constant(f64::INFINITY)), ordinary, x);
    let result = k.select(k.compare(Compare::Less, x, constant(0.0)), constant(f64::NAN), result);
    k.select(k.compare(Compare::Equal, x, constant(0.0)), constant(f64::NEG_INFINITY), result)
}

/// `e` and `m` such that `x = 2^e m` and `sqrt(1/2) <= m < sqrt(2)`, for a positive normal `x`.
fn split(k: &Kernel, x: Vector) -> (Vector, Vector) {
    let (format, integer) = (Format::of(x), x.lane().integer());
    let bits = |v| k.reinterpret(v, integer);
    let float = |v| k.reinterpret(v, x.lane());
    let least = bits(like(k, x, FRAC_1_SQRT_2));
    // This carries into the exponent exactly when the mantissa reaches sqrt(2).
    let shifted = k.vadd(bits(x), k.vsub(bits(like(k, x, 1.0)), least));
    let fraction = k.vand(shifted, k.constant_bits(integer, (1 << format.fraction_bits) - 1));
    let biased = k.vor(float(k.shift_right(shifted, format.fraction_bits)), like(k, x, format.first_whole()));
    (k.vsub(biased, like(k, x, format.first_whole() + format.bias)), float(k.vadd(fraction, least)))
}
