//! Instructions for vector ops, by way of the op table, and for loads and stores.

use iced_x86::Code::*;
use smallvec::{SmallVec, smallvec};

use super::assembler::Operand::{Block, Byte};
use super::assembler::{Assembler, Operand};
use super::register_first;
use super::table::{self, Entry, Form};
use crate::Lane;
use crate::ir::{Address, Load, Part, Store, VectorOp};
use crate::target::{Constraints, Location, Register, Target};

fn entry(op: VectorOp, lane: Lane) -> Entry {
    table::lookup(op, lane).expect("the builder makes only supported ops")
}

pub fn constraints(op: VectorOp, lane: Lane) -> Constraints {
    let (one_anywhere, overwrites) = match entry(op, lane).form {
        Form::UnaryRegister | Form::ToBlock | Form::Doubled | Form::Blocks => (0, None),
        Form::Unary | Form::FromBlock | Form::FromScalar | Form::Reversed => (0b01, None),
        Form::Binary | Form::Blend => (0b10, None),
        Form::Commutative => (0b11, None),
        Form::Fused(..) => (0b111, Some(2)),
    };
    Constraints { one_anywhere, overwrites, ..Constraints::default() }
}

/// The first block of a register, or the same memory.
fn block(location: Location) -> Operand {
    match location {
        Location::Register(register) => Block(register),
        _ => location.into(),
    }
}

impl Assembler {
    pub(super) fn vector(&mut self, op: VectorOp, lane: Lane, result: Register, operands: &[Location]) {
        let Entry { mut code, form, immediate } = entry(op, lane);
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
        list.extend(immediate.map(Byte));
        self.emit(code, &list);
    }

    pub(super) fn read(&mut self, load: Load, result: Register, address: Address<Register>, operands: &[Location]) {
        let (whole, memory) = (result.into(), address.into());
        let insert = |part: Part| [Block(result), block(operands[0]), memory, Byte(part.offset / part.bytes)];
        match load {
            Load::I32 => self.emit(Movsxd_r64_rm32, &[whole, memory]),
            Load::I64 => self.emit(Mov_r64_rm64, &[whole, memory]),
            Load::Whole => self.emit(VEX_Vmovups_ymm_ymmm256, &[whole, memory]),
            Load::Front(4) => self.emit(VEX_Vmovss_xmm_m32, &[Block(result), memory]),
            Load::Front(8) => self.emit(VEX_Vmovsd_xmm_m64, &[Block(result), memory]),
            Load::Front(16) => self.emit(VEX_Vmovups_xmm_xmmm128, &[Block(result), memory]),
            Load::Masked => self.emit(VEX_Vmaskmovps_ymm_ymm_m256, &[whole, operands[0].into(), memory]),
            Load::Splat(1) => self.emit(VEX_Vpbroadcastb_ymm_xmmm8, &[whole, memory]),
            Load::Splat(4) => self.emit(VEX_Vbroadcastss_ymm_m32, &[whole, memory]),
            Load::Splat(8) => self.emit(VEX_Vbroadcastsd_ymm_m64, &[whole, memory]),
            Load::Into(part @ Part { bytes: 1, .. }) => self.emit(VEX_Vpinsrb_xmm_xmm_r32m8_imm8, &insert(part)),
            Load::Into(part @ Part { bytes: 2, .. }) => self.emit(VEX_Vpinsrw_xmm_xmm_r32m16_imm8, &insert(part)),
            Load::Front(_) | Load::Splat(_) | Load::Into(_) => unreachable!("no vector of this width needs {load:?}"),
        }
    }

    pub(super) fn write(&mut self, store: Store, address: Address<Register>, operands: &[Location]) {
        let memory = address.into();
        match store {
            Store::Prefetch => self.emit(Prefetcht1_m8, &[memory]),
            Store::I64 => self.emit(Mov_rm64_r64, &[memory, operands[0].into()]),
            Store::Whole => self.emit(VEX_Vmovups_ymmm256_ymm, &[memory, operands[0].into()]),
            Store::Part(Part { offset, bytes }) => {
                let source = Block(operands[0].register());
                let (plain, indexed) = ([memory, source], [memory, source, Byte(offset / bytes)]);
                match (offset, bytes) {
                    (_, 1) => self.emit(VEX_Vpextrb_r32m8_xmm_imm8, &indexed),
                    (_, 2) => self.emit(VEX_Vpextrw_r32m16_xmm_imm8, &indexed),
                    (0, 4) => self.emit(VEX_Vmovss_m32_xmm, &plain),
                    (_, 4) => self.emit(VEX_Vextractps_rm32_xmm_imm8, &indexed),
                    (0, 8) => self.emit(VEX_Vmovlps_m64_xmm, &plain),
                    (_, 8) => self.emit(VEX_Vmovhps_m64_xmm, &plain),
                    _ => self.emit(VEX_Vmovups_xmmm128_xmm, &plain),
                }
            }
        }
    }
}
