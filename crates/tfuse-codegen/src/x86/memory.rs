//! Instructions for loads and stores.

use iced_x86::Code::{self, *};

use super::assembler::Operand::{Block, Byte};
use super::assembler::{Assembler, Operand};
use super::vector::block;
use crate::ir::{Address, Load, Part, Store};
use crate::target::{Location, Register};

impl<const BYTES: usize> Assembler<BYTES> {
    pub(super) fn read(&mut self, load: Load, result: Register, address: Address<Register>, operands: &[Location]) {
        let (whole, memory) = (result.into(), address.into());
        let front = [Block(result), memory];
        let insert = |part: Part| [Block(result), block(operands[0]), memory, Byte(part.offset / part.bytes)];
        match load {
            Load::I32 => self.emit(Movsxd_r64_rm32, &[whole, memory]),
            Load::I64 => self.emit(Mov_r64_rm64, &[whole, memory]),
            Load::Whole => self.read_whole(result, memory),
            Load::Front(4) => self.emit_either(VEX_Vmovss_xmm_m32, EVEX_Vmovss_xmm_k1z_m32, &front),
            Load::Front(8) => self.emit_either(VEX_Vmovsd_xmm_m64, EVEX_Vmovsd_xmm_k1z_m64, &front),
            Load::Front(16) => self.emit_either(VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128, &front),
            Load::Masked => self.emit(VEX_Vmaskmovps_ymm_ymm_m256, &[whole, operands[0].into(), memory]),
            Load::First(bytes) => {
                let code = self.mask_first(bytes, [EVEX_Vmovups_zmm_k1z_zmmm512, EVEX_Vmovdqu8_zmm_k1z_zmmm512]);
                self.emit_masked(code, &[whole, memory], true);
            }
            Load::Splat(1) => {
                self.emit_either(VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8, &[whole, memory])
            }
            Load::Splat(4) => {
                self.emit_either(VEX_Vbroadcastss_ymm_m32, EVEX_Vbroadcastss_zmm_k1z_xmmm32, &[whole, memory])
            }
            Load::Splat(8) => {
                self.emit_either(VEX_Vbroadcastsd_ymm_m64, EVEX_Vbroadcastsd_zmm_k1z_xmmm64, &[whole, memory])
            }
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
            Store::Whole => self.write_whole(memory, operands[0].register()),
            Store::First(bytes) => {
                let code = self.mask_first(bytes, [EVEX_Vmovups_zmmm512_k1z_zmm, EVEX_Vmovdqu8_zmmm512_k1z_zmm]);
                self.emit_masked(code, &[memory, operands[0].into()], false);
            }
            Store::Part(Part { offset, bytes }) => {
                let source = Block(operands[0].register());
                let (plain, indexed) = ([memory, source], [memory, source, Byte(offset / bytes)]);
                match (offset, bytes) {
                    (_, 1) => self.emit_either(VEX_Vpextrb_r32m8_xmm_imm8, EVEX_Vpextrb_r32m8_xmm_imm8, &indexed),
                    (_, 2) => self.emit(VEX_Vpextrw_r32m16_xmm_imm8, &indexed),
                    (0, 4) => self.emit_either(VEX_Vmovss_m32_xmm, EVEX_Vmovss_m32_k1_xmm, &plain),
                    (_, 4) => self.emit_either(VEX_Vextractps_rm32_xmm_imm8, EVEX_Vextractps_rm32_xmm_imm8, &indexed),
                    (0, 8) => self.emit_either(VEX_Vmovlps_m64_xmm, EVEX_Vmovlps_m64_xmm, &plain),
                    (_, 8) => self.emit_either(VEX_Vmovhps_m64_xmm, EVEX_Vmovhps_m64_xmm, &plain),
                    _ => self.emit_either(VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm, &plain),
                }
            }
        }
    }

    pub(super) fn read_whole(&mut self, to: Register, from: Operand) {
        self.emit_either(VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512, &[to.into(), from]);
    }

    pub(super) fn write_whole(&mut self, to: Operand, from: Register) {
        self.emit_either(VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm, &[to, from.into()]);
    }

    /// Selects the first `bytes`, and gives the move that takes that mask.
    fn mask_first(&mut self, bytes: u8, [by_words, by_bytes]: [Code; 2]) -> Code {
        let (code, count) = if bytes.is_multiple_of(4) { (by_words, bytes / 4) } else { (by_bytes, bytes) };
        self.set_mask((1 << count) - 1);
        code
    }
}
