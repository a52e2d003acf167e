//! Instructions for scalar ops.

use iced_x86::Code::{self, *};

use super::assembler::{Assembler, Condition, Operand, RAX, RDX};
use super::register_first;
use crate::ir::{Address, Compare, ScalarOp};
use crate::target::{Constraints, Location, Register, Target};

/// The forms of a two-operand instruction: with a register or memory, an 8-bit immediate, and a 32-bit one.
pub type Forms = [Code; 3];

pub const ADD: Forms = [Add_r64_rm64, Add_rm64_imm8, Add_rm64_imm32];
pub const SUB: Forms = [Sub_r64_rm64, Sub_rm64_imm8, Sub_rm64_imm32];
pub const AND: Forms = [And_r64_rm64, And_rm64_imm8, And_rm64_imm32];
const CMP: Forms = [Cmp_r64_rm64, Cmp_rm64_imm8, Cmp_rm64_imm32];

pub fn constraints(op: ScalarOp) -> Constraints {
    let free = Constraints::default();
    match op {
        ScalarOp::Add | ScalarOp::Mul | ScalarOp::And => Constraints { one_anywhere: 0b11, ..free },
        ScalarOp::Sub => Constraints { anywhere: 0b11, overwrites: Some(0), ..free },
        ScalarOp::MulHigh | ScalarOp::Div | ScalarOp::Rem => {
            Constraints { anywhere: 0b11, clobbers: [RAX, RDX].into_iter().collect(), ..free }
        }
        ScalarOp::ShiftLeft | ScalarOp::ShiftRight | ScalarOp::ShiftRightBy(_) => Constraints { anywhere: 0b1, ..free },
        ScalarOp::CountOnes | ScalarOp::TrailingZeros => Constraints { anywhere: 0b1, ..free },
        ScalarOp::Choose(_) => Constraints { one_anywhere: 0b11, anywhere: 0b1100, ..free },
        ScalarOp::StackArea(_) => free,
    }
}

impl<const BYTES: usize> Assembler<BYTES> {
    pub(super) fn scalar(&mut self, op: ScalarOp, result: Register, operands: &[Location]) {
        match (op, operands) {
            (ScalarOp::Add, &[a, b]) => self.add(result, register_first(result, a, b)),
            (ScalarOp::Mul, &[a, b]) => self.multiply(result, register_first(result, a, b)),
            (ScalarOp::And, &[a, b]) => {
                let (a, b) = register_first(result, a, b);
                self.copy_and_apply(AND, result, Location::Register(a), b);
            }
            (ScalarOp::Sub, &[a, b]) if b == Location::Register(result) && a != b => {
                self.emit(Neg_rm64, &[result.into()]);
                self.arithmetic(ADD, result, a);
            }
            (ScalarOp::Sub, &[a, b]) => self.copy_and_apply(SUB, result, a, b),
            (ScalarOp::MulHigh | ScalarOp::Div | ScalarOp::Rem, &[a, b]) => {
                self.load(RAX, a);
                if op == ScalarOp::MulHigh {
                    self.emit(Mul_rm64, &[b.into()]);
                } else {
                    self.load(RDX, Location::Integer(0));
                    self.emit(Div_rm64, &[b.into()]);
                }
                self.load(result, Location::Register(if op == ScalarOp::Div { RAX } else { RDX }));
            }
            (ScalarOp::ShiftLeft, &[a, b]) => self.emit(VEX_Shlx_r64_rm64_r64, &[result.into(), a.into(), b.into()]),
            (ScalarOp::ShiftRight, &[a, b]) => self.emit(VEX_Sarx_r64_rm64_r64, &[result.into(), a.into(), b.into()]),
            (ScalarOp::ShiftRightBy(bits), &[a]) => {
                self.load(result, a);
                self.emit(Sar_rm64_imm8, &[result.into(), Operand::Byte(bits)]);
            }
            (ScalarOp::CountOnes, &[a]) => self.emit(Popcnt_r64_rm64, &[result.into(), a.into()]),
            (ScalarOp::TrailingZeros, &[a]) => self.emit(Tzcnt_r64_rm64, &[result.into(), a.into()]),
            (ScalarOp::Choose(compare), &[a, b, then, otherwise]) => {
                let condition = self.compare(compare, a, b);
                if then == Location::Register(result) {
                    self.emit(condition.negated().conditional_move(), &[result.into(), otherwise.into()]);
                } else {
                    self.load(result, otherwise);
                    self.emit(condition.conditional_move(), &[result.into(), then.into()]);
                }
            }
            (ScalarOp::StackArea(offset), []) => {
                self.emit(Lea_r64_m, &[result.into(), Location::Slot(offset).into()]);
            }
            _ => unreachable!("{op:?} does not take {} operands", operands.len()),
        }
    }

    /// Sets the flags, and gives the condition under which the comparison holds.
    pub(super) fn compare(&mut self, compare: Compare, a: Location, b: Location) -> Condition {
        let swap = !matches!(a, Location::Register(_));
        let (first, second) = if swap { (b, a) } else { (a, b) };
        self.arithmetic(CMP, first.register(), second);
        match (compare, swap) {
            (Compare::Less, false) => Condition::Less,
            (Compare::Less, true) => Condition::Greater,
            (Compare::LessEqual, false) => Condition::LessEqual,
            (Compare::LessEqual, true) => Condition::GreaterEqual,
            (Compare::Equal, _) => Condition::Equal,
            (Compare::NotEqual, _) => Condition::NotEqual,
        }
    }

    pub(super) fn arithmetic(&mut self, [general, short, long]: Forms, a: Register, b: Location) {
        match immediate(b).map(|value| (value, i8::try_from(value))) {
            Some((_, Ok(value))) => self.emit(short, &[a.into(), Operand::Signed8(value)]),
            Some((value, Err(_))) => self.emit(long, &[a.into(), Operand::Signed32(value)]),
            None => self.emit(general, &[a.into(), b.into()]),
        }
    }

    fn copy_and_apply(&mut self, forms: Forms, result: Register, a: Location, b: Location) {
        self.load(result, a);
        self.arithmetic(forms, result, b);
    }

    fn add(&mut self, result: Register, (a, b): (Register, Location)) {
        match (b, immediate(b)) {
            (Location::Register(b), _) if result != a => self.compute_address(result, a, Some((b, 1)), 0),
            (_, Some(displacement)) if result != a => self.compute_address(result, a, None, displacement),
            _ => self.copy_and_apply(ADD, result, Location::Register(a), b),
        }
    }

    fn multiply(&mut self, result: Register, (a, b): (Register, Location)) {
        match immediate(b) {
            Some(factor @ (2 | 3 | 5 | 9)) => self.compute_address(result, a, Some((a, factor as u8 - 1)), 0),
            Some(factor @ 1..) if result == a && factor.count_ones() == 1 => {
                self.emit(Shl_rm64_imm8, &[result.into(), Operand::Byte(factor.ilog2() as u8)]);
            }
            Some(factor) => self.emit(Imul_r64_rm64_imm32, &[result.into(), a.into(), Operand::Signed32(factor)]),
            None => {
                self.load(result, Location::Register(a));
                self.emit(Imul_r64_rm64, &[result.into(), b.into()]);
            }
        }
    }

    fn compute_address(&mut self, result: Register, base: Register, index: Option<(Register, u8)>, displacement: i32) {
        self.emit(Lea_r64_m, &[result.into(), Address { base, index, displacement }.into()]);
    }
}

fn immediate(location: Location) -> Option<i32> {
    match location {
        Location::Integer(value) => value.try_into().ok(),
        _ => None,
    }
}
