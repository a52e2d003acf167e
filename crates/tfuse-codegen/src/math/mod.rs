//! Elementary functions on `F32` and `F64` vectors, written with the public builder alone.
//!
//! NaN gives NaN, and infinities, signed zeros and arguments out of domain behave as in C. Denormals are assumed to be
//! flushed to zero. Errors are the largest found against libm's `f64` functions on four million arguments, in units of
//! the last place; for `F64` they include libm's own.
//!
//! Coefficients are listed from the constant term up. Those for `F32` minimise the largest relative error of the final
//! result, by Lawson's reweighted least squares on Chebyshev nodes; a polynomial's are rounded one at a time, and the
//! rest refitted. Those for `F64` interpolate at Chebyshev nodes, in exact rational arithmetic.

mod error_function;
mod exponential;
mod logarithm;

pub use error_function::{erf, erfc};
pub use exponential::{exp, expm1, sigmoid, tanh};
pub use logarithm::{log, log1p};

use crate::{Kernel, Lane, Vector};

/// The constants of one floating-point format.
struct Format {
    fraction_bits: u32,
    bias: f64,
    /// ln 2 as a sum whose first term is short enough to be multiplied by any exponent exactly.
    ln2: [f64; 2],
    /// `(e^r - 1) / r` for `|r| <= ln 2 / 2`, with the error weighed against `e^r`.
    exp: &'static [f64],
    /// The same function, with the error weighed against itself.
    expm1: &'static [f64],
    /// `(2 atanh(s) / s - 2) / s^2` in powers of `s^2`, for `|s| <= 3 - 2 sqrt(2)`.
    log: &'static [f64],
}

const SINGLE: Format = Format {
    fraction_bits: 23,
    bias: 127.0,
    ln2: [0.693359375, -2.1219444005469057e-4],
    exp: &[0.9999997, 0.49999148, 0.1666765, 0.041898176, 0.008289499],
    expm1: &[1.0, 0.49999997, 0.16666546, 0.041667435, 0.008366262, 0.0013870656],
    log: &[0.66666776, 0.39977577, 0.29871053],
};

const DOUBLE_EXPM1: &[f64] = &[
    1.0,
    0.5,
    0.1666666666666667,
    0.04166666666666667,
    0.008333333333326112,
    0.001388888888888373,
    0.0001984126987490126,
    2.4801587325605324e-5,
    2.7557255297969643e-6,
    2.755727357010214e-7,
    2.5105259538448494e-8,
    2.0914717341716378e-9,
];

const DOUBLE: Format = Format {
    fraction_bits: 52,
    bias: 1023.0,
    ln2: [0.6931471803691238, 1.9082149292705877e-10],
    exp: DOUBLE_EXPM1,
    expm1: DOUBLE_EXPM1,
    log: &[
        0.666666666666667,
        0.3999999999989931,
        0.2857142862606338,
        0.22222211120449298,
        0.1818289017031397,
        0.15331686868638428,
        0.14616878919029822,
    ],
};

impl Format {
    fn of(x: Vector) -> &'static Format {
        match x.lane() {
            Lane::F32 => &SINGLE,
            Lane::F64 => &DOUBLE,
            lane => panic!("vector math is not defined on {lane:?}"),
        }
    }

    /// The power of two from which consecutive floats are 1 apart.
    fn first_whole(&self) -> f64 {
        (1u64 << self.fraction_bits) as f64
    }
}

/// A constant of the same lane as `x`.
fn like(k: &Kernel, x: Vector, value: f64) -> Vector {
    k.constant(x.lane(), value)
}

fn clamp(k: &Kernel, x: Vector, low: f64, high: f64) -> Vector {
    k.vmin(k.vmax(x, like(k, x, low)), like(k, x, high))
}

/// Horner's rule.
fn polynomial(k: &Kernel, x: Vector, coefficients: &[f64]) -> Vector {
    let terms = coefficients.iter().rev().map(|&coefficient| like(k, x, coefficient));
    terms.reduce(|sum, term| k.fma(sum, x, term)).expect("a polynomial has a term")
}
