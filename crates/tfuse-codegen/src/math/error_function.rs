//! The error function and its complement, for `F32`.

use super::exponential::{nearest_power, twice_exp, underflow};
use super::{SINGLE, clamp, like, polynomial};
use crate::{Compare, Kernel, Lane, Vector};

/// `erf(x) / (x sqrt(1 - erf(x)^2))` in powers of `x^2`, for `|x| <= 4`. It keeps growing beyond.
const STRETCHED_ERF: [f64; 9] = [
    std::f64::consts::FRAC_2_SQRT_PI,
    0.34221905,
    0.08048502,
    0.012578019,
    0.001473296,
    8.608118e-5,
    2.7180968e-5,
    -1.8748153e-6,
    2.3345874e-7,
];
/// Here `erf` rounds to 1.
const ERF_SATURATION: f64 = 4.5;

/// `e^(x^2) erfc(x)` as a ratio, for `0 <= x <= 9.35`.
const SCALED_ERFC: [&[f64]; 2] = [
    &[1.0, 1.2298613, 0.72258145, 0.2248889, 0.031874858],
    &[1.0, 2.3582408, 2.3835645, 1.3085116, 0.3986356, 0.056495875],
];

/// Within 3.9 ulps, and never beyond 1.
pub fn erf(k: &Kernel, x: Vector) -> Vector {
    assert_eq!(x.lane(), Lane::F32, "erf is defined on F32 only");
    // y / sqrt(1 + y^2) flattens out as erf does, which hides the errors of y where they are largest.
    let x = clamp(k, x, -ERF_SATURATION, ERF_SATURATION);
    let y = k.vmul(x, polynomial(k, k.vmul(x, x), &STRETCHED_ERF));
    k.vdiv(y, k.sqrt(k.fma(y, y, like(k, x, 1.0))))
}

/// `1 - erf(x)`, within 4.2 ulps for `x < 1` and 6.1 beyond.
pub fn erfc(k: &Kernel, x: Vector) -> Vector {
    assert_eq!(x.lane(), Lane::F32, "erfc is defined on F32 only");
    let a = k.vmin(k.vabs(x), like(k, x, (-underflow(&SINGLE)).sqrt()));
    let (n, half_power) = nearest_power(k, k.vmul(a, a), -1.0, -1.0);
    // The square is formed again inside the fused op, since its rounding error would cost up to 64 ulps.
    let [high, low] = SINGLE.ln2.map(|term| like(k, x, term));
    let r = k.fma(n, low, k.fma(a, a, k.vmul(n, high)));
    let [above, below] = SCALED_ERFC.map(|coefficients| polynomial(k, a, coefficients));
    let tail = k.vmul(half_power, k.vmul(twice_exp(k, r, -1.0), k.vdiv(above, below)));
    k.select(k.compare(Compare::Less, x, like(k, x, 0.0)), k.vsub(like(k, x, 2.0), tail), tail)
}
