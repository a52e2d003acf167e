//! The accuracy and the special cases of vector math.

use fastrand::Rng;
use tfuse_codegen::{Isa, Kernel, Lane, Vector, math};

use crate::native::{address, compile_for, isa};

const SAMPLES: usize = 1 << 15;

type Function = fn(&Kernel, Vector) -> Vector;

fn apply(isa: Isa, function: Function, lane: Lane, inputs: &[f64]) -> Vec<f64> {
    let kernel = compile_for(isa, |k| {
        let lanes = k.isa().lanes(lane);
        k.repeat(
            k.argument(0),
            k.add(k.argument(0), inputs.len() * lane.bytes()),
            k.isa().vector_bytes() as i64,
            |at| {
                k.store(at, function(k, k.load(lane, at, lanes)), lanes);
            },
        );
    });
    if lane == Lane::F32 {
        let mut values: Vec<f32> = inputs.iter().map(|&x| x as f32).collect();
        kernel.run(&[address(&mut values)]);
        values.into_iter().map(f64::from).collect()
    } else {
        let mut values = inputs.to_vec();
        kernel.run(&[address(&mut values)]);
        values
    }
}

struct Precision {
    round: fn(f64) -> f64,
    least: f64,
    most: f64,
    epsilon: f64,
}

fn precision(lane: Lane) -> Precision {
    match lane {
        Lane::F32 => Precision {
            round: |x| f64::from(x as f32),
            least: f32::MIN_POSITIVE.into(),
            most: f32::MAX.into(),
            epsilon: f32::EPSILON.into(),
        },
        _ => Precision { round: |x| x, least: f64::MIN_POSITIVE, most: f64::MAX, epsilon: f64::EPSILON },
    }
}

/// Special values, every binade, and dense samples of the ranges where the functions change.
fn inputs(lane: Lane) -> Vec<f64> {
    let Precision { round, least, most, .. } = precision(lane);
    let mut rng = Rng::with_seed(1);
    let special = [0.0, 1.0, least, most, most.ln(), least.ln(), f64::INFINITY, f64::NAN];
    let sample = |i: usize| {
        let magnitude = match i % 6 {
            0 => (least.ln() + rng.f64() * (most.ln() - least.ln())).exp(),
            1 => most.ln() - 3.0 + 4.0 * rng.f64(),
            range => [1.0, 3.0, 20.0, most.ln()][range - 2] * rng.f64(),
        };
        if rng.bool() { magnitude } else { -magnitude }
    };
    special.into_iter().flat_map(|x| [x, -x]).chain((0..SAMPLES).map(sample)).map(round).collect()
}

fn check(function: Function, reference: fn(f64) -> f64, lane: Lane, bound: impl Fn(f64) -> f64) {
    let (inputs, Precision { round, least, epsilon, .. }) = (inputs(lane), precision(lane));
    let results = apply(isa(), function, lane, &inputs);
    if matches!(isa(), Isa::Avx512Vnni | Isa::Avx512) {
        for ((x, wide), narrow) in inputs.iter().zip(&results).zip(apply(Isa::Avx2, function, lane, &inputs)) {
            let agree = wide.to_bits() == narrow.to_bits() || wide.is_nan() && narrow.is_nan();
            assert!(agree, "{lane:?} at {x:e}: {wide:e}, but {narrow:e} with AVX2");
        }
    }
    for (&x, actual) in inputs.iter().zip(results) {
        let expected = reference(x);
        let is_right = if expected.is_nan() {
            actual.is_nan()
        } else if expected == 0.0 || round(expected).is_infinite() || x.is_infinite() {
            actual.to_bits() == round(expected).to_bits()
        } else if actual == 0.0 {
            expected.abs() < 1.42 * least
        } else {
            let ulp = libm::scalbn(epsilon, libm::ilogb(expected));
            (actual - expected).abs() / ulp <= bound(x)
        };
        assert!(is_right, "{lane:?} at {x:e}: {actual:e}, not {expected:e}");
    }
}

fn check_both(function: Function, reference: fn(f64) -> f64, [single, double]: [f64; 2]) {
    check(function, reference, Lane::F32, |_| single);
    check(function, reference, Lane::F64, |_| double);
}

#[test]
fn exp() {
    check_both(math::exp, libm::exp, [2.0, 1.0]);
}

#[test]
fn expm1() {
    check_both(math::expm1, libm::expm1, [1.5, 2.0]);
}

#[test]
fn log() {
    check_both(math::log, libm::log, [0.9, 1.0]);
}

#[test]
fn log1p() {
    check_both(math::log1p, libm::log1p, [0.9, 1.0]);
}

#[test]
fn tanh() {
    check_both(math::tanh, libm::tanh, [3.1, 4.0]);
}

#[test]
fn sigmoid() {
    check_both(math::sigmoid, |x| 1.0 / (1.0 + libm::exp(-x)), [3.4, 4.0]);
}

#[test]
fn erf() {
    check(math::erf, libm::erf, Lane::F32, |_| 3.9);
}

#[test]
fn erfc() {
    check(math::erfc, libm::erfc, Lane::F32, |x| if x < 1.0 { 4.2 } else { 6.1 });
}

#[test]
fn saturating_functions_stay_within_one() {
    let inputs = inputs(Lane::F32);
    for function in [math::tanh, math::sigmoid, math::erf] {
        assert!(apply(isa(), function, Lane::F32, &inputs).iter().all(|y| y.is_nan() || y.abs() <= 1.0));
    }
}
