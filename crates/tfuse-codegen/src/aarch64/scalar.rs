//! Instructions for scalar ops.

use dynasmrt::DynasmApi;
use dynasmrt::aarch64::encode_logical_immediate_64bit;

use super::Assembler;
use super::registers::{CLOBBERED, SP, TEMPORARIES};
use crate::ir::{Compare, ScalarOp};
use crate::target::Location::Integer;
use crate::target::{Constraints, Location, Register, Target};

/// An addition or a comparison holds twelve bits, which it may shift left by twelve.
const IMMEDIATE_BITS: u32 = 12;
pub const IMMEDIATE_LIMIT: u64 = 1 << IMMEDIATE_BITS;

/// An operand that is left out of a register becomes an immediate, or passes through a temporary.
pub fn constraints(op: ScalarOp) -> Constraints {
    let free = Constraints::default();
    match op {
        ScalarOp::Add | ScalarOp::Mul | ScalarOp::And => Constraints { one_anywhere: 0b11, ..free },
        ScalarOp::Choose(_) => Constraints { anywhere: 0b1111, ..free },
        ScalarOp::CountOnes => Constraints { clobbers: CLOBBERED.into_iter().collect(), ..free },
        _ => Constraints { anywhere: 0b10, ..free },
    }
}

impl Assembler {
    pub(super) fn scalar(&mut self, op: ScalarOp, r: Register, operands: &[Location]) {
        match (op, operands) {
            (ScalarOp::StackArea(offset), []) => self.add_constant(r, SP, offset.into()),
            (ScalarOp::ShiftRightBy(bits), &[Location::Register(a)]) => emit!(self.code; asr X(r), X(a), bits.into()),
            (ScalarOp::CountOnes, &[Location::Register(a)]) => {
                let [bytes, _] = CLOBBERED;
                emit!(self.code
                    ; fmov D(bytes), X(a)
                    ; cnt V(bytes).B8, V(bytes).B8
                    ; addv B(bytes), V(bytes).B8
                    ; fmov X(r), D(bytes)
                );
            }
            (ScalarOp::TrailingZeros, &[Location::Register(a)]) => emit!(self.code; rbit X(r), X(a); clz X(r), X(r)),
            (ScalarOp::Choose(compare), &[a, b, then, otherwise]) => {
                self.compare(a, b);
                let [then, otherwise] = self.in_registers([then, otherwise]);
                match compare {
                    Compare::Less => emit!(self.code; csel X(r), X(then), X(otherwise), lt),
                    Compare::LessEqual => emit!(self.code; csel X(r), X(then), X(otherwise), le),
                    Compare::Equal => emit!(self.code; csel X(r), X(then), X(otherwise), eq),
                    Compare::NotEqual => emit!(self.code; csel X(r), X(then), X(otherwise), ne),
                }
            }
            (ScalarOp::Add, &[Location::Register(a), Integer(b)] | &[Integer(b), Location::Register(a)]) => {
                self.add_constant(r, a, b);
            }
            (ScalarOp::Mul, &[Location::Register(a), Integer(b)] | &[Integer(b), Location::Register(a)])
                if b.count_ones() == 1 =>
            {
                emit!(self.code; lsl X(r), X(a), b.trailing_zeros());
            }
            (ScalarOp::And, &[Location::Register(a), Integer(b)] | &[Integer(b), Location::Register(a)])
                if encode_logical_immediate_64bit(b as u64).is_some() =>
            {
                emit!(self.code; and XSP(r), X(a), b as u64);
            }
            (_, &[a, b]) => {
                let operands = self.in_registers([a, b]);
                self.binary(op, r, operands);
            }
            _ => unreachable!("{op:?} does not take {operands:?}"),
        }
    }

    fn binary(&mut self, op: ScalarOp, r: Register, [a, b]: [Register; 2]) {
        match op {
            ScalarOp::Add => emit!(self.code; add X(r), X(a), X(b)),
            ScalarOp::Sub => emit!(self.code; sub X(r), X(a), X(b)),
            ScalarOp::Mul => emit!(self.code; mul X(r), X(a), X(b)),
            ScalarOp::MulHigh => emit!(self.code; umulh X(r), X(a), X(b)),
            ScalarOp::Div => emit!(self.code; udiv X(r), X(a), X(b)),
            ScalarOp::Rem => {
                // The dividend has a register of its own, so the first temporary is free.
                let [quotient, _] = TEMPORARIES;
                emit!(self.code; udiv X(quotient), X(a), X(b); msub X(r), X(quotient), X(b), X(a));
            }
            ScalarOp::And => emit!(self.code; and X(r), X(a), X(b)),
            ScalarOp::ShiftLeft => emit!(self.code; lsl X(r), X(a), X(b)),
            ScalarOp::ShiftRight => emit!(self.code; asr X(r), X(a), X(b)),
            _ => unreachable!("{op:?} does not take two operands"),
        }
    }

    /// Sets the flags.
    pub(super) fn compare(&mut self, a: Location, b: Location) {
        match (a, b) {
            (Location::Register(a), Integer(b)) if Self::is_immediate(b) => match b.unsigned_abs() as u32 {
                size if b < 0 => emit!(self.code; cmn XSP(a), size),
                size => emit!(self.code; cmp XSP(a), size),
            },
            _ => {
                let [a, b] = self.in_registers([a, b]);
                emit!(self.code; cmp X(a), X(b));
            }
        }
    }

    /// Either register may be the stack pointer. Only then, or if they are the same, is a temporary destroyed.
    pub(super) fn add_constant(&mut self, to: Register, mut from: Register, value: i64) {
        let (high, low) = (value.unsigned_abs() >> IMMEDIATE_BITS, (value.unsigned_abs() % IMMEDIATE_LIMIT) as u32);
        if high >= IMMEDIATE_LIMIT {
            let addend = if to == from || to == SP { TEMPORARIES[0] } else { to };
            self.set(addend, value);
            return emit!(self.code; add XSP(to), XSP(from), X(addend), UXTX);
        }
        if high > 0 {
            match high as u32 {
                high if value < 0 => emit!(self.code; sub XSP(to), XSP(from), high, LSL 12),
                high => emit!(self.code; add XSP(to), XSP(from), high, LSL 12),
            }
            from = to;
        }
        match low {
            0 if from == to => {}
            _ if value < 0 => emit!(self.code; sub XSP(to), XSP(from), low),
            _ => emit!(self.code; add XSP(to), XSP(from), low),
        }
    }

    /// Starts from the lowest sixteen bits, extended by the sign, and replaces each other group that differs.
    pub(super) fn set(&mut self, to: Register, value: i64) {
        let group = |shift: u32| u32::from((value >> shift) as u16);
        let filler = if value < 0 { 0xffff } else { 0 };
        if value < 0 {
            emit!(self.code; movn X(to), group(0) ^ filler);
        } else {
            emit!(self.code; movz X(to), group(0));
        }
        for shift in [16, 32, 48].into_iter().filter(|&shift| group(shift) != filler) {
            emit!(self.code; movk X(to), group(shift), LSL shift);
        }
    }

    fn in_registers(&mut self, operands: [Location; 2]) -> [Register; 2] {
        [0, 1].map(|i| match operands[i] {
            Location::Register(register) => register,
            elsewhere => {
                self.load(TEMPORARIES[i], elsewhere);
                TEMPORARIES[i]
            }
        })
    }
}
