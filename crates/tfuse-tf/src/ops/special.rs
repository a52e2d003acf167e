//! Special functions, and others that only the host computes.

use super::prelude::*;
use itertools::Itertools;
use tfuse_host::special::{NextAfter, PopulationCount, Special};
use tfuse_ir::HostOp;

/// Broadcasts for a host op. One operand alone may have any rank.
fn elementwise(cx: &Import, function: impl HostOp, inputs: &[Value]) -> Result<Value> {
    if let &[x] = inputs {
        return cx.host(function, inputs, cx.ty(x).with_dtype(cx.output_dtype(0)?));
    }
    let shapes: Vec<_> = inputs.iter().map(|&input| cx.shape(input)).try_collect()?;
    let shape = cx.common_shape(&shapes.iter().map(|shape| &shape[..]).collect_vec())?;
    let inputs: Vec<_> = inputs.iter().map(|&input| cx.broadcast(input, &shape)).try_collect()?;
    cx.host(function, &inputs, cx.ty(inputs[0]))
}

macro_rules! special_ops {
    ($($function:ident($($input:ident),+): $name:tt => $op:expr;)+) => {$(
        #[tf_op($name)]
        fn $function(cx: &Import, $($input: Value),+) -> Result<Value> {
            elementwise(cx, $op, &[$($input),+])
        }
    )+};
}

special_ops! {
    log_gamma(x): "Lgamma" => Special::LogGamma;
    digamma(x): "Digamma" => Special::Digamma;
    polygamma(order, x): "Polygamma" => Special::Polygamma;
    zeta(x, q): "Zeta" => Special::Zeta;
    lower_gamma(a, x): "Igamma" => Special::LowerGamma;
    upper_gamma(a, x): "Igammac" => Special::UpperGamma;
    normal_quantile(x): "Ndtri" => Special::NormalQuantile;
    inverse_erf(x): "Erfinv" => Special::InverseErf;
    bessel_i0(x): "BesselI0" => Special::BesselI0;
    bessel_i0_scaled(x): "BesselI0e" => Special::BesselI0Scaled;
    bessel_i1(x): "BesselI1" => Special::BesselI1;
    bessel_i1_scaled(x): "BesselI1e" => Special::BesselI1Scaled;
    bessel_j0(x): "BesselJ0" => Special::BesselJ0;
    bessel_j1(x): "BesselJ1" => Special::BesselJ1;
    bessel_k0(x): "BesselK0" => Special::BesselK0;
    bessel_k0_scaled(x): "BesselK0e" => Special::BesselK0Scaled;
    bessel_k1(x): "BesselK1" => Special::BesselK1;
    bessel_k1_scaled(x): "BesselK1e" => Special::BesselK1Scaled;
    bessel_y0(x): "BesselY0" => Special::BesselY0;
    bessel_y1(x): "BesselY1" => Special::BesselY1;
    dawson(x): "Dawsn" => Special::Dawson;
    exponential_integral(x): "Expint" => Special::ExponentialIntegral;
    fresnel_cos(x): "FresnelCos" => Special::FresnelCos;
    fresnel_sin(x): "FresnelSin" => Special::FresnelSin;
    spence(x): "Spence" => Special::Spence;
    next_after(x, towards): "NextAfter" => NextAfter;
    population_count(x): "PopulationCount" => PopulationCount;
}

/// Only scalars broadcast.
#[tf_op("Betainc")]
fn incomplete_beta(cx: &Import, a: Value, b: Value, x: Value) -> Result<Value> {
    let arrays = [a, b, x].into_iter().filter(|&input| cx.rank(input) != Ok(0)).collect_vec();
    if !arrays.is_empty() {
        cx.same_shape(&arrays, None)?;
    }
    elementwise(cx, Special::IncompleteBeta, &[a, b, x])
}
