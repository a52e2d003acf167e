//! Functions of one element.

use super::{complex, undefined};
use crate::Number;
use tfuse_ir::Unary;
use tfuse_tensor::{Budget, DType, Plain, Result, Tensor, dispatch};

/// Floats and complex numbers are computed in double precision, and then rounded.
pub fn unary(op: Unary, mut x: Tensor, budget: &Budget) -> Result<Tensor> {
    let dtype = x.dtype();
    let integer = dtype.is_integer();
    if matches!(op, Unary::Floor | Unary::Ceil | Unary::Round) && integer
        || op == Unary::Conj && (integer || dtype.is_float())
        || op == Unary::Abs && dtype.is_unsigned()
    {
        return Ok(x);
    }
    budget.admit_tensor(dtype, x.shape())?;
    let missing = || undefined(op, dtype);
    if dtype.is_float() {
        let function = on_floats(op).ok_or_else(missing)?;
        dispatch!(floats, dtype, T => update(&mut x, |x: T| T::narrow(function(x.widen())))?);
    } else if dtype.is_complex() {
        let function = complex::function(op).ok_or_else(missing)?;
        dispatch!([C64, C128], dtype, T => update(&mut x, |x: T| T::narrow(function(x.widen())))?);
    } else if integer {
        let function = on_integers(op, dtype).ok_or_else(missing)?;
        dispatch!(integers, dtype, T => update(&mut x, |x: T| T::from_i64(function(i128::from(x) as i64)))?);
    } else if (op, dtype) == (Unary::Not, DType::Bool) {
        update(&mut x, |x: bool| !x)?;
    } else {
        return Err(missing());
    }
    Ok(x)
}

fn update<T: Plain>(x: &mut Tensor, function: impl Fn(T) -> T) -> Result<()> {
    for element in x.as_slice_mut()? {
        *element = function(*element);
    }
    Ok(())
}

fn on_integers(op: Unary, dtype: DType) -> Option<fn(i64) -> i64> {
    Some(match op {
        Unary::Neg => i64::wrapping_neg,
        Unary::Abs => i64::wrapping_abs,
        Unary::Sign if dtype.is_unsigned() => |x| i64::from(x != 0),
        Unary::Sign => i64::signum,
        Unary::Not => |x| !x,
        _ => return None,
    })
}

fn on_floats(op: Unary) -> Option<fn(f64) -> f64> {
    Some(match op {
        Unary::Neg => |x| -x,
        Unary::Abs => f64::abs,
        Unary::Sign => |x| if x == 0.0 { 0.0 } else { x.signum() },
        Unary::Floor => f64::floor,
        Unary::Ceil => f64::ceil,
        Unary::Round => f64::round_ties_even,
        Unary::Sqrt => f64::sqrt,
        Unary::Rsqrt => |x| x.sqrt().recip(),
        Unary::Exp => f64::exp,
        Unary::Expm1 => f64::exp_m1,
        Unary::Log => f64::ln,
        Unary::Log1p => f64::ln_1p,
        Unary::Sigmoid => |x| (1.0 + (-x).exp()).recip(),
        Unary::Erf => libm::erf,
        Unary::Erfc => libm::erfc,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Tan => f64::tan,
        Unary::Asin => f64::asin,
        Unary::Acos => f64::acos,
        Unary::Atan => f64::atan,
        Unary::Sinh => f64::sinh,
        Unary::Cosh => f64::cosh,
        Unary::Tanh => f64::tanh,
        Unary::Asinh => libm::asinh,
        Unary::Acosh => libm::acosh,
        Unary::Atanh => libm::atanh,
        Unary::Not | Unary::Conj => return None,
    })
}
