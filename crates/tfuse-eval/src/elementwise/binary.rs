//! Functions of two elements.

use super::{complex, result_from, unary, undefined};
use crate::cast::{cast_within, common_dtype, to_carrier};
use crate::layout::{Runs, broadcast_shape};
use crate::{Number, Real};
use std::ops::{BitAnd, BitOr, BitXor, Div, Rem, Shl, Shr};
use tfuse_ir::{Binary, Unary};
use tfuse_tensor::{Budget, Complex64, DType, Plain, Result, Tensor, dispatch, ensure};

/// The operands broadcast against each other.
pub fn binary(op: Binary, a: Tensor, b: Tensor, budget: &Budget) -> Result<Tensor> {
    let dtype = common_dtype(&a, &b)?;
    if op == Binary::FloorDiv && dtype.is_float() {
        return unary(Unary::Floor, binary(Binary::Div, a, b, budget)?, budget);
    }
    let shape = broadcast_shape(&[a.shape(), b.shape()])?;
    let (mut result, b) = (result_from(to_carrier(a, budget)?, &shape, budget)?, to_carrier(b, budget)?);
    if result.is_empty() {
        return Tensor::zeros(dtype, &shape);
    }
    let operands = Operands { op, dtype, runs: Runs::broadcast(&shape, [b.shape()]), left: &mut result, right: &b };
    match b.dtype() {
        DType::Bool => operands.bitwise::<bool>(),
        DType::C128 => operands.complex(),
        DType::F32 => operands.float::<f32>(),
        DType::F64 => operands.float::<f64>(),
        other => dispatch!([I32, I64, U64], other, T => operands.integer::<T>()),
    }?;
    cast_within(result, dtype, budget)
}

trait Bits: Plain + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> {}

impl<T: Plain + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>> Bits for T {}

/// An op that is about to write over its left operand. Each method runs some ops, and hands the rest on.
struct Operands<'a> {
    op: Binary,
    /// The dtype before it was widened.
    dtype: DType,
    left: &'a mut Tensor,
    right: &'a Tensor,
    runs: Runs<1>,
}

impl Operands<'_> {
    fn apply<T: Plain>(self, function: impl Fn(T, T) -> T) -> Result<()> {
        let (left, right) = (self.left.as_slice_mut::<T>()?, self.right.as_slice::<T>()?);
        let repeats = self.runs.steps == [0];
        for (run, [first]) in left.chunks_mut(self.runs.length).zip(self.runs) {
            if repeats {
                let b = right[first];
                run.iter_mut().for_each(|a| *a = function(*a, b));
            } else {
                run.iter_mut().zip(&right[first..]).for_each(|(a, &b)| *a = function(*a, b));
            }
        }
        Ok(())
    }

    fn bitwise<T: Bits>(self) -> Result<()> {
        match self.op {
            Binary::And => self.apply(T::bitand),
            Binary::Or => self.apply(T::bitor),
            Binary::Xor => self.apply(T::bitxor),
            op => Err(undefined(op, self.dtype)),
        }
    }

    fn number<T: Number>(self) -> Result<()> {
        match self.op {
            Binary::Add => self.apply(T::plus),
            Binary::Sub => self.apply(T::minus),
            Binary::Mul => self.apply(T::times),
            op => Err(undefined(op, self.dtype)),
        }
    }

    fn real<T: Real>(self) -> Result<()> {
        match self.op {
            Binary::Min => self.apply(T::lesser),
            Binary::Max => self.apply(T::greater),
            _ => self.number::<T>(),
        }
    }

    fn complex(self) -> Result<()> {
        match self.op {
            Binary::Div => self.apply(complex::divide),
            Binary::Pow => self.apply(|a: Complex64, b| (b * a.ln()).exp()),
            _ => self.number::<Complex64>(),
        }
    }

    fn float<T: Real + Div<Output = T> + Rem<Output = T>>(self) -> Result<()> {
        match self.op {
            Binary::Div => self.apply(T::div),
            Binary::Rem => self.apply(T::rem),
            Binary::FloorMod => self.apply(|a: T, b| with_sign_of(b, a % b)),
            Binary::Pow => self.apply(|a: T, b| T::from_f64(a.as_f64().powf(b.as_f64()))),
            Binary::Atan2 => self.apply(|a: T, b| T::from_f64(a.as_f64().atan2(b.as_f64()))),
            _ => self.real::<T>(),
        }
    }

    fn integer<T>(self) -> Result<()>
    where
        T: Real + Bits + Div<Output = T> + Shl<Output = T> + Shr<Output = T>,
    {
        let right = self.right.as_slice::<T>()?;
        if matches!(self.op, Binary::Div | Binary::FloorDiv | Binary::Rem | Binary::FloorMod) {
            ensure!(!right.contains(&T::ZERO), "integer division by zero");
        } else if self.op == Binary::Pow {
            ensure!(right.iter().all(|&b| b >= T::ZERO), "integers to negative integer powers are not allowed");
        }
        let widest_shift = T::from_u64(8 * self.dtype.size() as u64 - 1);
        let clamped = |count: T| count.greater(T::ZERO).lesser(widest_shift);
        match self.op {
            Binary::Div => self.apply(|a: T, b| divide(a, b).0),
            Binary::Rem => self.apply(|a: T, b| divide(a, b).1),
            Binary::FloorDiv => self.apply(|a: T, b| match divide(a, b) {
                (quotient, remainder) if opposes(b, remainder) => quotient.minus(T::ONE),
                (quotient, _) => quotient,
            }),
            Binary::FloorMod => self.apply(|a: T, b| with_sign_of(b, divide(a, b).1)),
            Binary::Pow => self.apply(power::<T>),
            Binary::ShiftLeft => self.apply(|a: T, b| a << clamped(b)),
            Binary::ShiftRight => self.apply(|a: T, b| a >> clamped(b)),
            Binary::And | Binary::Or | Binary::Xor => self.bitwise::<T>(),
            _ => self.real::<T>(),
        }
    }
}

/// The truncated quotient and the remainder. The lowest integer over -1 wraps.
fn divide<T: Real + Div<Output = T>>(a: T, b: T) -> (T, T) {
    let quotient = if b < T::ZERO && b.plus(T::ONE) == T::ZERO { T::ZERO.minus(a) } else { a / b };
    (quotient, a.minus(quotient.times(b)))
}

fn opposes<T: Real>(divisor: T, remainder: T) -> bool {
    remainder != T::ZERO && (remainder < T::ZERO) != (divisor < T::ZERO)
}

fn with_sign_of<T: Real>(divisor: T, remainder: T) -> T {
    if opposes(divisor, remainder) { remainder.plus(divisor) } else { remainder }
}

fn power<T: Real + Bits + Shr<Output = T>>(mut base: T, mut exponent: T) -> T {
    let mut result = T::ONE;
    while exponent > T::ZERO {
        if exponent & T::ONE == T::ONE {
            result = result.times(base);
        }
        (base, exponent) = (base.times(base), exponent >> T::ONE);
    }
    result
}
