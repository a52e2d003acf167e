//! Conversions between dtypes, and the few dtypes in which all arithmetic is done.

use crate::Number;
use crate::layout::with_capacity;
use tfuse_ir::Codes;
use tfuse_tensor::{Budget, Complex32, Complex64, DType, Plain, Result, Tensor, dispatch, ensure};

/// Converts booleans and numbers as [`tfuse_ir::Op::Cast`] does.
///
/// A float goes to an integer as in scalar code on x86: it becomes an `i32` (an `i64` for the types that hold more),
/// the lowest one if it is NaN or out of range, and then wraps.
pub fn cast(x: &Tensor, to: DType) -> Result<Tensor> {
    let from = x.dtype();
    if from == to {
        return Ok(x.clone());
    }
    ensure!(from.is_plain() && to.is_plain(), "cannot cast {from} to {to}");
    if to == DType::Bool {
        return dispatch!(numbers, from, T => map(x, |x: T| x.as_f64() != 0.0));
    }
    let carried = match from {
        DType::I8 if to == DType::F32 => return map::<i8, _>(x, f32::from),
        DType::I8 | DType::I16 | DType::U16 => dispatch!([I8, I16, U16], from, T => map::<T, _>(x, i32::from)),
        DType::U32 => map::<u32, _>(x, i64::from),
        DType::F16 | DType::BF16 => dispatch!([F16, BF16], from, T => map::<T, _>(x, f32::from)),
        DType::C64 => map(x, Complex32::widen),
        _ => return dispatch!(numbers, to, T => convert::<T>(x)),
    };
    cast(&carried?, to)
}

fn convert<T: Number>(x: &Tensor) -> Result<Tensor> {
    match x.dtype() {
        DType::Bool => map(x, |x: bool| if x { T::ONE } else { T::ZERO }),
        DType::U8 => map(x, |x: u8| T::from_i64(x.into())),
        DType::I32 => map(x, |x: i32| T::from_i64(x.into())),
        DType::I64 => map(x, T::from_i64),
        DType::U64 => map(x, T::from_u64),
        DType::F32 => map(x, |x: f32| T::from_f64(x.into())),
        DType::F64 => map(x, T::from_f64),
        _ => map::<Complex64, _>(x, T::from_complex),
    }
}

fn map<A: Plain, B: Plain>(x: &Tensor, convert: impl Fn(A) -> B) -> Result<Tensor> {
    let mut result = with_capacity(x.len())?;
    result.extend(x.as_slice::<A>()?.iter().map(|&x| convert(x)));
    Tensor::new(x.shape(), result)
}

pub(crate) fn encode(x: &Tensor, codes: Codes, budget: &Budget) -> Result<Tensor> {
    budget.admit_tensor(codes.dtype(), x.shape())?;
    ensure!(codes.lowest <= codes.highest, "there are no codes from {} to {}", codes.lowest, codes.highest);
    let code = |x: f32| x.clamp(codes.lowest.into(), codes.highest.into()) as u8;
    if codes.signed { map(x, |x| code(x).wrapping_sub(128) as i8) } else { map(x, code) }
}

/// As [`cast`], within a budget.
pub(crate) fn cast_within(x: Tensor, to: DType, budget: &Budget) -> Result<Tensor> {
    if x.dtype() == to {
        return Ok(x);
    }
    budget.admit_tensor(to, x.shape())?;
    cast(&x, to)
}

/// Widens a rare dtype to a common one that holds all of its values, so that big loops are compiled for few types.
pub(crate) fn to_carrier(x: Tensor, budget: &Budget) -> Result<Tensor> {
    let carrier = match x.dtype() {
        DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
        DType::U32 => DType::I64,
        DType::F16 | DType::BF16 => DType::F32,
        DType::C64 => DType::C128,
        other => other,
    };
    cast_within(x, carrier, budget)
}

/// The dtype of operands that must have the same one.
pub(crate) fn common_dtype(a: &Tensor, b: &Tensor) -> Result<DType> {
    ensure!(a.dtype() == b.dtype(), "the operands have different dtypes: {}, {}", a.dtype(), b.dtype());
    Ok(a.dtype())
}
