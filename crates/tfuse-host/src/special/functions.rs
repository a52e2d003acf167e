//! Special functions, in double precision. Poles and arguments outside the domain give what they do in TensorFlow.

use serde::{Deserialize, Serialize};
use spec_math::cephes64 as cephes;
use std::f64::consts::FRAC_1_SQRT_2;
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

/// `(arguments..) -> values`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Special {
    LogGamma,
    Digamma,
    /// `(order, x)`.
    Polygamma,
    /// Hurwitz's, `(x, q)`.
    Zeta,
    /// Regularised and incomplete, `(a, x)`.
    LowerGamma,
    UpperGamma,
    /// Regularised, `(a, b, x)`.
    IncompleteBeta,
    NormalQuantile,
    InverseErf,
    BesselI0,
    BesselI0Scaled,
    BesselI1,
    BesselI1Scaled,
    BesselJ0,
    BesselJ1,
    BesselK0,
    BesselK0Scaled,
    BesselK1,
    BesselK1Scaled,
    BesselY0,
    BesselY1,
    Dawson,
    ExponentialIntegral,
    FresnelCos,
    FresnelSin,
    Spence,
}

#[tfuse_ir::tagged]
impl HostOp for Special {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        /// Roughly the multiply-adds of a series or a continued fraction.
        const STEPS: usize = 256;
        const MAX_ARGUMENTS: usize = 3;
        let Some(first) = inputs.first().filter(|_| inputs.len() <= MAX_ARGUMENTS) else {
            bail!("expected 1 to {MAX_ARGUMENTS} inputs, not {}", inputs.len());
        };
        let mut columns = Vec::new();
        for input in &inputs {
            ensure!(input.dtype().is_float(), "expected floats, not {}", input.dtype());
            ensure!(input.shape() == first.shape(), "the shapes {:?} and {:?} differ", first.shape(), input.shape());
            budget.admit_tensor(DType::F64, input.shape())?;
            columns.push(input.to_floats()?);
        }
        let mut meter = Meter::new(budget);
        for index in 0..first.len() {
            meter.spend(STEPS)?;
            let arguments = [0, 1, 2].map(|column| columns.get(column).map_or(0.0, |column| column[index]));
            columns[0][index] = self.at(arguments, first.dtype());
        }
        Ok(vec![cast(&Tensor::new(first.shape(), columns.swap_remove(0))?, first.dtype())?])
    }
}

impl Special {
    fn at(self, [x, y, z]: [f64; 3], dtype: DType) -> f64 {
        match self {
            Self::LowerGamma if y == 0.0 => 0.0,
            Self::Zeta if x == 1.0 => f64::INFINITY,
            _ if x.is_nan() || y.is_nan() || z.is_nan() => f64::NAN,
            Self::LowerGamma | Self::UpperGamma if x <= 0.0 => f64::NAN,
            Self::BesselK0 | Self::BesselK0Scaled | Self::BesselK1 | Self::BesselK1Scaled if x < 0.0 => f64::INFINITY,
            Self::BesselY0 | Self::BesselY1 if x < 0.0 => f64::NEG_INFINITY,
            Self::BesselY1 if x == 0.0 && dtype != DType::F64 => f64::NAN,
            Self::LowerGamma => cephes::igam(x, y),
            Self::UpperGamma => cephes::igamc(x, y),
            Self::LogGamma => libm::lgamma(x),
            Self::Digamma => digamma(x),
            Self::Polygamma => polygamma(x, y),
            Self::Zeta => zeta(x, y),
            Self::IncompleteBeta => cephes::incbet(x, y, z),
            Self::NormalQuantile => cephes::ndtri(x),
            Self::InverseErf => cephes::ndtri(0.5 * x + 0.5) * FRAC_1_SQRT_2,
            Self::BesselI0 => cephes::i0(x),
            Self::BesselI0Scaled => cephes::i0e(x),
            Self::BesselI1 => cephes::i1(x),
            Self::BesselI1Scaled => cephes::i1e(x),
            Self::BesselJ0 => cephes::j0(x),
            Self::BesselJ1 => cephes::j1(x),
            Self::BesselK0 => cephes::k0(x),
            Self::BesselK0Scaled => cephes::k0e(x),
            Self::BesselK1 => cephes::k1(x),
            Self::BesselK1Scaled => cephes::k1e(x),
            Self::BesselY0 => cephes::y0(x),
            Self::BesselY1 => cephes::y1(x),
            Self::Dawson => cephes::dawsn(x),
            Self::ExponentialIntegral => exponential_integral(x),
            Self::FresnelCos => cephes::fresnl(x).1,
            Self::FresnelSin => cephes::fresnl(x).0,
            Self::Spence => cephes::spence(x),
        }
    }
}

fn digamma(x: f64) -> f64 {
    if x == 0.0 { f64::NAN } else { cephes::psi(x) }
}

fn polygamma(order: f64, x: f64) -> f64 {
    if order < 0.0 || order.fract() != 0.0 {
        return f64::NAN;
    }
    if order == 0.0 {
        return digamma(x);
    }
    (-1f64).powf(order + 1.0) * libm::tgamma(order + 1.0) * zeta(order + 1.0, x)
}

fn zeta(x: f64, q: f64) -> f64 {
    if x < 1.0 {
        return f64::NAN;
    }
    if q > 0.0 {
        // Where the terms leave the range of floats the library gives NaN, and the first is the whole sum.
        return cephes::zeta(x, q).max(q.powf(-x));
    }
    let fraction = q - q.floor();
    if q == q.floor() {
        return if x % 2.0 == 0.0 { f64::INFINITY } else { f64::NAN };
    }
    // The terms with a negative base, in closed form: there may be too many to add up.
    (-1f64).powf(x) * (zeta(x, 1.0 - fraction) - zeta(x, 1.0 - q)) + zeta(x, fraction)
}

fn exponential_integral(x: f64) -> f64 {
    /// From here on, the asymptotic series reaches double precision within as many terms.
    const LARGE: u8 = 40;
    if x < 0.0 {
        return f64::NAN;
    }
    if x < LARGE.into() {
        let (sinh_integral, cosh_integral) = cephes::shichi(x);
        return sinh_integral + cosh_integral;
    }
    x.exp() / x * (1..LARGE).rev().fold(1.0, |rest, k| 1.0 + rest * f64::from(k) / x)
}
