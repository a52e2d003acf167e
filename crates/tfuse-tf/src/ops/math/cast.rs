//! Conversions between dtypes, and between complex numbers and their parts.

use super::{broadcast_together, conjugate};
use crate::ops::prelude::*;
use tfuse_host::math::{ComplexPart, MakeComplex, TruncateMantissa};
use tfuse_tensor::{bf16, f16};

#[tf_op("Cast")]
fn cast(cx: &Import, x: Value) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    let digits = match (cx.dtype(x), dtype) {
        (DType::F32 | DType::F64, DType::F16) => Some(f16::MANTISSA_DIGITS),
        (DType::F32 | DType::F64, DType::BF16) => Some(bf16::MANTISSA_DIGITS),
        (DType::F64 | DType::C128, DType::F32 | DType::C64) => Some(f32::MANTISSA_DIGITS),
        _ => None,
    };
    match (cx.attr("Truncate")?, digits) {
        (true, Some(digits)) => cx.cast(cx.host(TruncateMantissa { digits }, &[x], cx.ty(x))?, dtype),
        _ => cx.cast(x, dtype),
    }
}

#[tf_op("Complex")]
fn complex(cx: &Import, real: Value, imaginary: Value) -> Result<Value> {
    let parts = broadcast_together(cx, real, imaginary)?;
    cx.host(MakeComplex, &parts, cx.ty(parts[0]).with_dtype(cx.output_dtype(0)?))
}

#[tf_op("Conj")]
fn conj(cx: &Import, z: Value) -> Result<Value> {
    conjugate(cx, z)
}

#[tf_op("Real")]
fn real(cx: &Import, z: Value) -> Result<Value> {
    cx.cast(z, cx.output_dtype(0)?)
}

#[tf_op("Imag")]
fn imaginary(cx: &Import, z: Value) -> Result<Value> {
    part(cx, ComplexPart::Imaginary, z)
}

#[tf_op("ComplexAbs")]
fn magnitude(cx: &Import, z: Value) -> Result<Value> {
    part(cx, ComplexPart::Magnitude, z)
}

#[tf_op("Angle")]
fn angle(cx: &Import, z: Value) -> Result<Value> {
    part(cx, ComplexPart::Angle, z)
}

fn part(cx: &Import, part: ComplexPart, z: Value) -> Result<Value> {
    cx.host(part, &[z], cx.ty(z).with_dtype(cx.output_dtype(0)?))
}
