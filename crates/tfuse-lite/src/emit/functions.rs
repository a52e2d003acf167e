//! The float32 functions that LiteRT has no op for, to within a few units in the last place.

use super::Emitter;
use crate::graph::Builtin::{Abs, Atan2, Exp, Log, Neg, Sqrt, Square, Tanh};
use crate::graph::Id;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

/// `ln(erfc(x) / t) + x²` in powers of `t = 2 / (2 + x)`: a Chebyshev fit with a relative error of 1.2e-7.
const ERFC_SERIES: [f64; 10] = [
    -1.265_512_23,
    1.000_023_68,
    0.374_091_96,
    0.096_784_18,
    -0.186_288_06,
    0.278_868_07,
    -1.135_203_98,
    1.488_515_87,
    -0.822_152_23,
    0.170_872_77,
];

/// Taylor's series of `erf(x) / x` in powers of `x²`, apart from its constant factor. It serves below one half.
const ERF_SERIES: [f64; 6] = [1.0, -1.0 / 3.0, 1.0 / 10.0, -1.0 / 42.0, 1.0 / 216.0, -1.0 / 1320.0];

/// Taylor's series of `ln((1 + s) / (1 - s)) / s` in powers of `s²`.
const LOG_SERIES: [f64; 4] = [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0];

/// From here on `x² + 1` rounds to `x²`, well before it overflows.
const LARGE: f64 = 1e5;

impl Emitter {
    pub fn expm1(&self, x: Id) -> Id {
        self.mul(self.unary(Tanh, self.mul(x, 0.5)), self.add(self.unary(Exp, x), 1.0))
    }

    /// The logarithm loses its digits near 1, so a series covers that stretch.
    pub fn log1p(&self, x: Id) -> Id {
        let near = self.min(self.max(x, -0.25), 0.25);
        let ratio = self.div(near, self.add(near, 2.0));
        let series = self.mul(ratio, self.polynomial(self.unary(Square, ratio), &LOG_SERIES));
        self.add(series, self.unary(Log, self.div(self.add(x, 1.0), self.add(near, 1.0))))
    }

    pub fn erfc(&self, x: Id) -> Id {
        let t = self.div(2.0, self.add(self.unary(Abs, x), 2.0));
        let tail = self.mul(t, self.unary(Exp, self.sub(self.polynomial(t, &ERFC_SERIES), self.unary(Square, x))));
        self.select(self.less(x, 0.0), self.sub(2.0, tail), tail)
    }

    pub fn erf(&self, x: Id) -> Id {
        let near_zero = self.mul(self.polynomial(self.unary(Square, x), &ERF_SERIES), self.mul(x, FRAC_2_SQRT_PI));
        self.select(self.less(self.unary(Abs, x), 0.5), near_zero, self.sub(1.0, self.erfc(x)))
    }

    /// The kernel does not broadcast.
    pub fn atan2(&self, y: Id, x: Id) -> Id {
        let repeated = |own: Id, other: Id| self.select(self.equal(other, other), own, own);
        self.binary(Atan2, repeated(y, x), repeated(x, y))
    }

    /// `sqrt(1 - x²)`.
    pub fn other_leg(&self, x: Id) -> Id {
        self.unary(Sqrt, self.mul(self.sub(1.0, x), self.add(x, 1.0)))
    }

    /// Each exponential is halved before it can overflow.
    pub fn cosh(&self, x: Id) -> Id {
        self.add(self.unary(Exp, self.sub(x, LN_2)), self.unary(Exp, self.sub(-LN_2, x)))
    }

    pub fn asinh(&self, x: Id) -> Id {
        let (size, square) = (self.unary(Abs, x), self.unary(Square, x));
        let excess = self.add(size, self.div(square, self.add(self.unary(Sqrt, self.add(square, 1.0)), 1.0)));
        let result = self.inverse_hyperbolic(size, excess);
        self.select(self.less(x, 0.0), self.unary(Neg, result), result)
    }

    pub fn acosh(&self, x: Id) -> Id {
        let above = self.sub(x, 1.0);
        let root = self.mul(self.unary(Sqrt, above), self.unary(Sqrt, self.add(x, 1.0)));
        self.inverse_hyperbolic(x, self.add(above, root))
    }

    pub fn atanh(&self, x: Id) -> Id {
        self.mul(self.sub(self.log1p(x), self.log1p(self.unary(Neg, x))), 0.5)
    }

    /// `ln(1 + excess)`, which for a large `x` is `ln(2x)`.
    fn inverse_hyperbolic(&self, x: Id, excess: Id) -> Id {
        self.select(self.less(x, LARGE), self.log1p(excess), self.add(self.unary(Log, x), LN_2))
    }

    fn polynomial(&self, x: Id, coefficients: &[f64]) -> Id {
        let mut terms = coefficients.iter().rev();
        let highest = self.scalar(self.dtype(x), terms.next().copied().unwrap_or_default());
        terms.fold(highest, |sum, &coefficient| self.add(self.mul(x, sum), coefficient))
    }
}
