//! Instructions for vector ops, by way of the op table.

use iced_x86::Code::*;
use smallvec::{SmallVec, smallvec};

use super::assembler::Operand::{Block, Byte, Mask};
use super::assembler::{Assembler, Operand};
use super::table::{Entry, Form, by_width};
use super::{avx2, avx512, register_first};
use crate::Lane;
use crate::ir::VectorOp;
use crate::target::{Constraints, Location, Register, Target};

/// The first block of a register, or the same memory.
pub fn block(location: Location) -> Operand {
    match location {
        Location::Register(register) => Block(register),
        _ => location.into(),
    }
}

/// One lane of a constant whose lanes are all alike, or else the same location.
fn shortened(location: Location, lane: Lane) -> Location {
    match location {
        Location::Vector(bytes) if bytes[lane.bytes()..] == bytes[..bytes.len() - lane.bytes()] => {
            Location::Vector(&bytes[..lane.bytes()])
        }
        _ => location,
    }
}

impl<const BYTES: usize> Assembler<BYTES> {
    pub fn supports(op: VectorOp, lane: Lane) -> bool {
        Self::lookup(op, lane).is_some()
    }

    fn lookup(op: VectorOp, lane: Lane) -> Option<Entry> {
        if Self::IS_AVX512 { avx512::lookup(op, lane) } else { avx2::lookup(op, lane) }
    }

    fn entry(op: VectorOp, lane: Lane) -> Entry {
        Self::lookup(op, lane).expect("the builder makes only supported ops")
    }

    fn broadcasts(op: VectorOp) -> bool {
        Self::IS_AVX512 && avx512::broadcasts(op)
    }

    pub(super) fn vector_constraints(op: VectorOp, lane: Lane) -> Constraints {
        let form = Self::entry(op, lane).form;
        let (one_anywhere, overwrites) = match form {
            Form::UnaryRegister | Form::ToBits | Form::ToBlock | Form::Doubled | Form::Blocks => (0, None),
            Form::Unary | Form::FromBlock | Form::FromScalar | Form::Reversed => (0b01, None),
            Form::Binary | Form::Blend | Form::ToMask | Form::MaskedBlend | Form::Masked(_) => (0b10, None),
            Form::Commutative => (0b11, None),
            Form::Accumulating => (0b010, Some(2)),
            Form::Fused(..) => (0b111, Some(2)),
        };
        let apart = if form == Form::Accumulating { 0b11 } else { 0 };
        Constraints { one_anywhere, overwrites, apart, broadcasts: Self::broadcasts(op), ..Constraints::default() }
    }

    pub(super) fn set_mask(&mut self, bits: u64) {
        self.emit(VEX_Kmovq_kr_km64, &[Mask, Location::Integer(bits as i64).into()]);
    }

    pub(super) fn vector(&mut self, op: VectorOp, lane: Lane, result: Register, operands: &[Location]) {
        let Entry { mut code, form, immediate } = Self::entry(op, lane);
        let whole = result.into();
        let mut list: SmallVec<[Operand; 4]> = match (form, operands) {
            (Form::Unary | Form::UnaryRegister, &[a]) => smallvec![whole, a.into()],
            (Form::FromBlock, &[a]) => smallvec![whole, block(a)],
            (Form::ToBlock | Form::FromScalar, &[a]) => smallvec![Block(result), a.into()],
            (Form::Doubled, &[a]) => smallvec![whole, a.into(), a.into()],
            (Form::Binary, &[a, b]) | (Form::Reversed, &[b, a]) => smallvec![whole, a.into(), b.into()],
            (Form::Commutative, &[a, b]) => {
                let (a, b) = register_first(result, a, b);
                smallvec![whole, a.into(), b.into()]
            }
            (Form::Blocks, &[a, b]) => smallvec![Block(result), block(a), block(b)],
            (Form::Blend, &[mask, a, b]) => smallvec![whole, b.into(), a.into(), mask.into()],
            (Form::ToMask, &[a, b]) => smallvec![Mask, a.into(), b.into()],
            (Form::ToBits, &[a]) => smallvec![Mask, a.into()],
            (Form::MaskedBlend, &[mask, a, b]) => {
                self.emit(by_width(lane, EVEX_Vpmovd2m_kr_zmm, EVEX_Vpmovq2m_kr_zmm), &[Mask, mask.into()]);
                smallvec![whole, b.into(), a.into()]
            }
            (Form::Masked(bits), &[a, b]) => {
                self.set_mask(bits.into());
                smallvec![whole, a.into(), b.into()]
            }
            (Form::Accumulating, &[a, b, addend]) => {
                self.load(result, addend);
                smallvec![whole, a.into(), b.into()]
            }
            (Form::Fused(form_132, form_213), &[a, b, addend]) => {
                let (a, b) = register_first(result, a, b);
                if a != result || addend == Location::Register(result) {
                    self.load(result, addend);
                    smallvec![whole, a.into(), b.into()]
                } else if let Location::Register(_) = b {
                    code = form_213;
                    smallvec![whole, b.into(), addend.into()]
                } else {
                    code = form_132;
                    smallvec![whole, addend.into(), b.into()]
                }
            }
            _ => unreachable!("{op:?} does not take {} operands", operands.len()),
        };
        if let Some(Operand::At(last)) = list.last_mut().filter(|_| Self::broadcasts(op)) {
            *last = shortened(*last, lane);
        }
        list.extend(immediate.map(Byte));
        match form {
            Form::MaskedBlend | Form::Masked(_) => self.emit_masked(code, &list, false),
            Form::ToMask => {
                self.emit(code, &list);
                self.emit(by_width(lane, EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr), &[whole, Mask]);
            }
            Form::ToBits => {
                self.emit(code, &list);
                self.emit(VEX_Kmovq_r64_kr, &[whole, Mask]);
            }
            _ => self.emit(code, &list),
        }
    }
}
