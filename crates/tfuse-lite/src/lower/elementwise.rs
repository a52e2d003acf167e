//! Elementwise ops.

use super::Lowering;
use crate::emit::carrier;
use crate::graph::{Builtin, Id};
use tfuse_ir::{Binary, Compare, Op, Unary};
use tfuse_tensor::{DType, Result, unsupported};

impl Lowering<'_> {
    pub(super) fn elementwise(&self, op: &Op, inputs: &[Id]) -> Result<Id> {
        // What takes several ops must not round between them.
        let widened = |x: Id| match self.dtype(x) {
            DType::Bool => x,
            dtype => self.cast(x, carrier(dtype).unwrap_or(dtype)),
        };
        Ok(match (op, inputs) {
            (Op::Cast(dtype), &[x]) => self.cast(x, *dtype),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (Op::Compare(compare), &[a, b]) => self.binary(comparison(*compare), a, b),
            (Op::Unary(unary), &[x]) if self.dtype(x).is_integer() => {
                self.cast(self.integer_function(*unary, widened(x))?, self.dtype(x))
            }
            (Op::Unary(unary), &[x]) => self.cast(self.function_of(*unary, widened(x)), self.dtype(x)),
            (Op::Binary(binary), &[a, b]) => {
                self.cast(self.arithmetic(*binary, widened(a), widened(b))?, self.dtype(a))
            }
            _ => unsupported!("no builtin op computes it"),
        })
    }

    fn integer_function(&self, unary: Unary, x: Id) -> Result<Id> {
        Ok(match unary {
            Unary::Neg => self.unary(Builtin::Neg, x),
            Unary::Abs => self.max(x, self.unary(Builtin::Neg, x)),
            Unary::Sign => self.min(self.max(x, -1.0), 1.0),
            Unary::Not => self.sub(-1.0, x),
            Unary::Floor | Unary::Ceil | Unary::Round | Unary::Conj => x,
            _ => unsupported!("no builtin op computes it for integers"),
        })
    }

    fn function_of(&self, unary: Unary, x: Id) -> Id {
        let builtin = match unary {
            Unary::Neg => Builtin::Neg,
            Unary::Abs => Builtin::Abs,
            Unary::Sign => Builtin::Sign,
            Unary::Floor => Builtin::Floor,
            Unary::Ceil => Builtin::Ceil,
            Unary::Round => Builtin::Round,
            Unary::Sqrt => Builtin::Sqrt,
            Unary::Rsqrt => Builtin::Rsqrt,
            Unary::Exp => Builtin::Exp,
            Unary::Log => Builtin::Log,
            Unary::Sigmoid => Builtin::Logistic,
            Unary::Sin => Builtin::Sin,
            Unary::Cos => Builtin::Cos,
            Unary::Tanh => Builtin::Tanh,
            Unary::Not => Builtin::Not,
            Unary::Conj if self.dtype(x).is_complex() => {
                return self.fault("no builtin op conjugates", &[x], self.like(x));
            }
            Unary::Conj => return x,
            Unary::Expm1 => return self.expm1(x),
            Unary::Log1p => return self.log1p(x),
            Unary::Erf => return self.erf(x),
            Unary::Erfc => return self.erfc(x),
            Unary::Tan => return self.div(self.unary(Builtin::Sin, x), self.unary(Builtin::Cos, x)),
            Unary::Asin => return self.binary(Builtin::Atan2, x, self.other_leg(x)),
            Unary::Acos => return self.binary(Builtin::Atan2, self.other_leg(x), x),
            Unary::Atan => return self.atan2(x, self.scalar(self.dtype(x), 1.0)),
            Unary::Sinh => return self.mul(self.unary(Builtin::Tanh, x), self.cosh(x)),
            Unary::Cosh => return self.cosh(x),
            Unary::Asinh => return self.asinh(x),
            Unary::Acosh => return self.acosh(x),
            Unary::Atanh => return self.atanh(x),
        };
        self.unary(builtin, x)
    }

    fn arithmetic(&self, binary: Binary, a: Id, b: Id) -> Result<Id> {
        let is_logical = self.dtype(a) == DType::Bool;
        let builtin = match binary {
            Binary::Add => Builtin::Add,
            Binary::Sub => Builtin::Sub,
            Binary::Mul => Builtin::Mul,
            Binary::Div | Binary::FloorDiv if self.dtype(a) == DType::I64 => {
                let rest = self.arithmetic(Binary::Rem, a, b)?;
                let quotient = self.exact_quotient(self.sub(a, rest), b);
                if binary == Binary::Div {
                    return Ok(quotient);
                }
                let is_floor = self.equal(rest, self.binary(Builtin::FloorMod, a, b));
                return Ok(self.select(is_floor, quotient, self.sub(quotient, 1.0)));
            }
            Binary::Div => Builtin::Div,
            // FLOOR_DIV divides in float64, where 1 / 0.1 of float32 is under 10, and fails on a zero.
            Binary::FloorDiv if self.dtype(a).is_float() => return Ok(self.unary(Builtin::Floor, self.div(a, b))),
            Binary::FloorDiv => Builtin::FloorDiv,
            Binary::FloorMod => Builtin::FloorMod,
            Binary::Pow => Builtin::Pow,
            Binary::Min => Builtin::Min,
            Binary::Max => Builtin::Max,
            Binary::And if is_logical => Builtin::And,
            Binary::Or if is_logical => Builtin::Or,
            Binary::Xor if is_logical => Builtin::NotEqual,
            Binary::Atan2 => return Ok(self.atan2(a, b)),
            Binary::Rem if self.dtype(a).is_integer() => {
                let rest = self.binary(Builtin::FloorMod, a, b);
                let have_one_sign = self.equal(self.less(a, 0.0), self.less(b, 0.0));
                let is_same = self.binary(Builtin::Or, have_one_sign, self.equal(rest, 0.0));
                return Ok(self.select(is_same, rest, self.sub(rest, b)));
            }
            Binary::Rem => {
                let size = |x: Id| self.unary(Builtin::Abs, x);
                let rest = self.binary(Builtin::FloorMod, size(a), size(b));
                return Ok(self.select(self.less(a, 0.0), self.unary(Builtin::Neg, rest), rest));
            }
            _ => unsupported!("no builtin op computes it bit by bit"),
        };
        Ok(self.binary(builtin, a, b))
    }

    /// No kernel divides int64. Each estimate in float32 settles 22 more bits of a multiple's quotient.
    fn exact_quotient(&self, multiple: Id, divisor: Id) -> Id {
        let estimate = |rest: Id| {
            let quotient = self.div(self.cast(rest, DType::F32), self.cast(divisor, DType::F32));
            self.cast(self.unary(Builtin::Round, quotient), DType::I64)
        };
        let refined = |known: Id| self.add(known, estimate(self.sub(multiple, self.mul(known, divisor))));
        refined(refined(estimate(multiple)))
    }
}

fn comparison(compare: Compare) -> Builtin {
    match compare {
        Compare::Less => Builtin::Less,
        Compare::LessEqual => Builtin::LessEqual,
        Compare::Equal => Builtin::Equal,
        Compare::NotEqual => Builtin::NotEqual,
    }
}
