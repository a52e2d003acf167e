//! Random tensors and comparisons, for property tests. These functions panic where they cannot do as asked.

use crate::cast;
use fastrand::Rng;
use std::iter::repeat_with;
use tfuse_ir::Function;
use tfuse_tensor::{Bytes, Complex64, DType, Tensor};

/// Floats and the parts of complex numbers lie in `-2..2`, signed integers in `-9..=9` and unsigned ones in `0..=9`.
/// Strings are short, so that some are equal.
pub fn random_tensor(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Tensor {
    let count = shape.iter().product();
    let float = |rng: &mut Rng| rng.f64() * 4.0 - 2.0;
    let string = |rng: &mut Rng| (0..rng.usize(..3)).map(|_| rng.u8(b'a'..=b'c')).collect::<Bytes>();
    let lowest = if dtype.is_unsigned() { 0 } else { -9 };
    let elements = match dtype {
        DType::Bool => Tensor::vector(repeat_with(|| rng.bool()).take(count).collect()),
        DType::String => Tensor::vector(repeat_with(|| string(rng)).take(count).collect()),
        _ if dtype.is_integer() => Tensor::vector(repeat_with(|| rng.i64(lowest..=9)).take(count).collect()),
        _ if dtype.is_float() => Tensor::vector(repeat_with(|| float(rng)).take(count).collect()),
        _ => Tensor::vector(repeat_with(|| Complex64::new(float(rng), float(rng))).take(count).collect()),
    };
    cast(&elements, dtype).and_then(|elements| elements.reshaped(shape)).expect("a dtype and a shape of values")
}

/// One [`random_tensor`] for each parameter, given each symbol's value by its index.
pub fn random_inputs(rng: &mut Rng, function: &Function, symbols: &[i64]) -> Vec<Tensor> {
    let input = |&param| {
        let ty = function.ty(param);
        let dims = ty.dims().expect("a parameter of known rank").iter();
        let shape: Vec<_> = dims.map(|dim| dim.evaluate_size(symbols).expect("a size for each symbol")).collect();
        random_tensor(rng, ty.dtype, &shape)
    };
    function.body.params.iter().map(input).collect()
}

/// Floats must lie within `tolerance * (|want| + the root mean square of the finite wants)`, and NaN equals NaN.
/// All else must be exact.
#[track_caller]
pub fn assert_close(got: &Tensor, want: &Tensor, tolerance: f64) {
    assert_eq!((got.dtype(), got.shape()), (want.dtype(), want.shape()), "the types differ");
    if !want.dtype().is_float() && !want.dtype().is_complex() {
        let element = |tensor: &Tensor, position| tensor.part(position, &[]).expect("a position in range");
        if got != want {
            (0..want.len()).for_each(|at| assert_eq!(element(got, at), element(want, at), "element {at} differs"));
        }
        return;
    }
    let (gots, wants) = (parts(got), parts(want));
    let finite: Vec<f64> = wants.iter().copied().filter(|want| want.is_finite()).collect();
    // Scaled, so that the squares of large doubles do not overflow.
    let scale = finite.iter().fold(f64::MIN_POSITIVE, |scale, want| scale.max(want.abs()));
    let squares: f64 = finite.iter().map(|want| (want / scale).powi(2)).sum();
    let rms = scale * (squares / finite.len().max(1) as f64).sqrt();
    for (position, (&a, &b)) in gots.iter().zip(&wants).enumerate() {
        let near = b.is_finite() && (a - b).abs() <= tolerance * b.abs() + tolerance * rms;
        let element = position * want.len() / wants.len();
        assert!(
            near || a == b || a.is_nan() && b.is_nan(),
            "element {element} is {a}, not {b}\n got {got:?}\nwant {want:?}"
        );
    }
}

fn parts(x: &Tensor) -> Vec<f64> {
    x.to_floats().unwrap_or_else(|_| {
        let numbers = cast(x, DType::C128).and_then(Tensor::into_vec::<Complex64>).expect("complex numbers");
        numbers.iter().flat_map(|z| [z.re, z.im]).collect()
    })
}
