//! Scalar arithmetic and its rules.

use super::Kernel;
use crate::ir::{Address, Class, Compare, Op, Origin, ScalarOp, Value};

/// A 64-bit integer or an address. Arithmetic wraps, but comparisons assume that it has not.
//
// The constant term rides in the handle, so constants fold and move outwards at no cost, and end up as displacements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Int {
    variable: Option<Value>,
    offset: i64,
}

impl Int {
    /// The value, if it is known now.
    pub fn constant(self) -> Option<i64> {
        self.variable.is_none().then_some(self.offset)
    }

    pub(super) fn of(value: Value) -> Int {
        Int { variable: Some(value), offset: 0 }
    }

    /// `end - self`, if it is known now.
    pub(super) fn distance_to(self, end: Int) -> Option<i64> {
        (self.variable == end.variable).then(|| end.offset.saturating_sub(self.offset))
    }
}

impl From<i64> for Int {
    fn from(offset: i64) -> Int {
        Int { variable: None, offset }
    }
}

impl From<usize> for Int {
    fn from(value: usize) -> Int {
        Int::from(value as i64)
    }
}

/// Lets a bare literal be an operand.
impl From<i32> for Int {
    fn from(value: i32) -> Int {
        Int::from(i64::from(value))
    }
}

/// A signed comparison of two [`Int`]s.
#[derive(Clone, Copy, Debug)]
pub struct Cond {
    pub(super) compare: Compare,
    pub(super) operands: [Int; 2],
}

impl Cond {
    /// The outcome, if it is known now.
    pub fn constant(self) -> Option<bool> {
        let [a, b] = self.operands;
        a.distance_to(b).map(|distance| self.compare.holds(0, distance))
    }
}

impl Kernel {
    pub fn add(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        let variable = match (a.variable, b.variable) {
            (Some(a), Some(b)) => Some(self.sum(a, b)),
            (a, b) => a.or(b),
        };
        Int { variable, offset: a.offset.wrapping_add(b.offset) }
    }

    pub fn sub(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        let variable = match (a.variable, b.variable) {
            (a, None) => a,
            (None, Some(b)) => Some(self.scaled(b, -1)),
            (Some(a), Some(b)) if a == b => None,
            (Some(a), Some(b)) => Some(match self.operands_of(ScalarOp::Add, a) {
                Some([rest, term] | [term, rest]) if term == b => rest,
                _ => self.pure(Op::Scalar(ScalarOp::Sub), &[a, b]),
            }),
        };
        Int { variable, offset: a.offset.wrapping_sub(b.offset) }
    }

    pub fn mul(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        match (a.constant(), b.constant()) {
            (_, Some(0)) => b,
            (_, Some(factor)) => {
                Int { variable: a.variable.map(|a| self.scaled(a, factor)), offset: a.offset.wrapping_mul(factor) }
            }
            (Some(_), None) => self.mul(b, a),
            (None, None) => Int::of(self.commutative(ScalarOp::Mul, self.value(a), self.value(b))),
        }
    }

    /// The quotient, for `0 <= a < 2^62` and `b > 0`.
    pub fn div(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        match (a.constant(), b.constant().filter(|&divisor| divisor > 0)) {
            (Some(0), _) => a,
            (Some(a), Some(divisor)) => (a / divisor).into(),
            (None, Some(divisor)) if divisor.count_ones() == 1 => self.shr(a, i64::from(divisor.ilog2())),
            (None, Some(divisor)) => {
                // Rounding the reciprocal up adds less than 1 / divisor to the quotient of anything below 2^63.
                let shift = divisor.ilog2();
                let reciprocal = (1u128 << (64 + shift)).div_ceil(divisor as u128) as i64;
                self.shr(self.scalar(ScalarOp::MulHigh, [a, reciprocal.into()]), i64::from(shift))
            }
            (_, None) => self.scalar(ScalarOp::Div, [a, b]),
        }
    }

    /// The remainder, for `0 <= a < 2^62` and `b > 0`.
    pub fn rem(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        match b.constant().filter(|&divisor| divisor > 0) {
            Some(divisor) if divisor.count_ones() == 1 => self.and(a, divisor - 1),
            Some(_) => self.sub(a, self.mul(self.div(a, b), b)),
            None if a.constant() == Some(0) => a,
            None => self.scalar(ScalarOp::Rem, [a, b]),
        }
    }

    pub fn min(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        self.choose(self.less(a, b), a, b)
    }

    pub fn max(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        self.choose(self.less(a, b), b, a)
    }

    pub fn and(&self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => (a & b).into(),
            (Some(0), _) | (_, Some(-1)) => a,
            (_, Some(0)) | (Some(-1), _) => b,
            _ => Int::of(self.commutative(ScalarOp::And, self.value(a), self.value(b))),
        }
    }

    /// Shifts left by `bits` modulo 64.
    pub fn shl(&self, a: impl Into<Int>, bits: impl Into<Int>) -> Int {
        let bits = bits.into();
        match bits.constant() {
            Some(bits) => self.mul(a, 1i64 << (bits & 63)),
            None => self.scalar(ScalarOp::ShiftLeft, [a.into(), bits]),
        }
    }

    /// Shifts right by `bits` modulo 64, keeping the sign.
    pub fn shr(&self, a: impl Into<Int>, bits: impl Into<Int>) -> Int {
        let (a, bits) = (a.into(), bits.into());
        match (a.constant(), bits.constant().map(|bits| bits & 63)) {
            (_, Some(0)) => a,
            (Some(a), Some(bits)) => (a >> bits).into(),
            (None, Some(bits)) => self.scalar(ScalarOp::ShiftRightBy(bits as u8), [a]),
            (_, None) => self.scalar(ScalarOp::ShiftRight, [a, bits]),
        }
    }

    pub fn count_ones(&self, a: impl Into<Int>) -> Int {
        self.scalar(ScalarOp::CountOnes, [a.into()])
    }

    /// 64 for zero.
    pub fn trailing_zeros(&self, a: impl Into<Int>) -> Int {
        self.scalar(ScalarOp::TrailingZeros, [a.into()])
    }

    pub fn less(&self, a: impl Into<Int>, b: impl Into<Int>) -> Cond {
        Cond { compare: Compare::Less, operands: [a.into(), b.into()] }
    }

    pub fn less_equal(&self, a: impl Into<Int>, b: impl Into<Int>) -> Cond {
        Cond { compare: Compare::LessEqual, operands: [a.into(), b.into()] }
    }

    pub fn equal(&self, a: impl Into<Int>, b: impl Into<Int>) -> Cond {
        Cond { compare: Compare::Equal, operands: [a.into(), b.into()] }
    }

    pub fn not_equal(&self, a: impl Into<Int>, b: impl Into<Int>) -> Cond {
        Cond { compare: Compare::NotEqual, operands: [a.into(), b.into()] }
    }

    /// `if cond { a } else { b }`, without a jump.
    pub fn choose(&self, cond: Cond, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        match cond.constant() {
            Some(true) => a,
            Some(false) => b,
            None if a == b => a,
            None => self.scalar(ScalarOp::Choose(cond.compare), [cond.operands[0], cond.operands[1], a, b]),
        }
    }

    /// The whole of `int` as one value.
    pub(super) fn value(&self, int: Int) -> Value {
        match int.variable {
            None => self.integer(int.offset),
            Some(variable) if int.offset == 0 => variable,
            Some(variable) => self.pure(Op::Scalar(ScalarOp::Add), &[variable, self.integer(int.offset)]),
        }
    }

    /// Leaves to the address whatever arithmetic of `int` would otherwise run in the innermost open loop.
    pub(super) fn address(&self, int: Int) -> Address<Value> {
        let (Some(whole), Ok(displacement)) = (int.variable, i32::try_from(int.offset)) else {
            return Address { base: self.value(int), index: None, displacement: 0 };
        };
        let varies = |value| self.level_of(value) == self.scopes.borrow().level();
        let Some([a, b]) =
            self.operands_of(ScalarOp::Add, whole).filter(|_| varies(whole) && self.isa.scales_index_by(1))
        else {
            return Address { base: whole, index: None, displacement };
        };
        let scaled_index = |base, term| {
            let (index, scale) = self.multiple(term)?;
            (varies(term) && self.isa.scales_index_by(scale)).then_some((base, (index, scale as u8)))
        };
        let (base, index) = scaled_index(a, b).or_else(|| scaled_index(b, a)).unwrap_or((a, (b, 1)));
        Address { base, index: Some(index), displacement }
    }

    /// `a + b`, with the terms that an outer loop can add gathered together.
    fn sum(&self, a: Value, b: Value) -> Value {
        let add = |a, b| self.commutative(ScalarOp::Add, a, b);
        let level = self.level_of(a).max(self.level_of(b));
        let split = |value| match self.mixed_sum(value) {
            _ if self.level_of(value) < level => (Some(value), None),
            Some([outer, inner]) => (Some(outer), Some(inner)),
            None => (None, Some(value)),
        };
        match (split(a), split(b)) {
            ((Some(a), Some(x)), (Some(b), Some(y))) => add(self.sum(a, b), add(x, y)),
            ((Some(a), Some(inner)), (Some(b), None)) | ((Some(a), None), (Some(b), Some(inner))) => {
                add(self.sum(a, b), inner)
            }
            _ => add(a, b),
        }
    }

    /// `value * factor`, distributed over a sum if an outer loop can then take one term.
    fn scaled(&self, value: Value, factor: i64) -> Value {
        match self.mixed_sum(value) {
            Some([outer, inner]) => {
                self.commutative(ScalarOp::Add, self.scaled(outer, factor), self.product(inner, factor))
            }
            None => self.product(value, factor),
        }
    }

    fn product(&self, value: Value, factor: i64) -> Value {
        match self.multiple(value).map_or((value, factor), |(inner, first)| (inner, first.wrapping_mul(factor))) {
            (value, 1) => value,
            (value, factor) => self.pure(Op::Scalar(ScalarOp::Mul), &[value, self.integer(factor)]),
        }
    }

    /// The terms of a sum whose first term belongs to an outer loop.
    fn mixed_sum(&self, value: Value) -> Option<[Value; 2]> {
        self.operands_of(ScalarOp::Add, value).filter(|&[outer, inner]| self.level_of(outer) < self.level_of(inner))
    }

    /// The operands of a multiplication by a constant.
    fn multiple(&self, value: Value) -> Option<(Value, i64)> {
        let [inner, factor] = self.operands_of(ScalarOp::Mul, value)?;
        match self.scopes.borrow().definition(factor).origin {
            Origin::Integer(factor) => Some((inner, factor)),
            _ => None,
        }
    }

    fn operands_of(&self, op: ScalarOp, value: Value) -> Option<[Value; 2]> {
        match &self.scopes.borrow().definition(value).origin {
            Origin::Pure(found, operands) if *found == Op::Scalar(op) => operands[..].try_into().ok(),
            _ => None,
        }
    }

    /// Orders the operands, outermost first, so that both spellings get one number.
    fn commutative(&self, op: ScalarOp, a: Value, b: Value) -> Value {
        let mut operands = [a, b];
        operands.sort_by_key(|&value| (self.level_of(value), value));
        self.pure(Op::Scalar(op), &operands)
    }

    fn scalar<const N: usize>(&self, op: ScalarOp, operands: [Int; N]) -> Int {
        Int::of(self.pure(Op::Scalar(op), &operands.map(|operand| self.value(operand))))
    }

    fn integer(&self, value: i64) -> Value {
        self.leaf(Class::Scalar, Origin::Integer(value))
    }

    fn level_of(&self, value: Value) -> usize {
        self.scopes.borrow().level_of(value)
    }
}
