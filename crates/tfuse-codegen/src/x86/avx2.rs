//! The AVX2 instruction for each vector op and lane.

use iced_x86::Code::*;

use super::table::{Entry, Form, by_lane, by_width, float, integer};
use crate::Lane;
use crate::ir::{Compare, VectorOp};

pub fn lookup(op: VectorOp, lane: Lane) -> Option<Entry> {
    use Form::*;
    use VectorOp as Op;

    let bitwise = |float, integer| if lane.is_float() { float } else { integer };
    let rounding = float(lane, VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8);
    // Bit 3 of the mode keeps the inexact exception quiet.
    let round = |mode: u8| (rounding, Unary, Some(8 | mode));
    let compare = |form, predicate| {
        (float(lane, VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8), form, Some(predicate))
    };

    #[rustfmt::skip]
    let (code, form, immediate) = match op {
        Op::Add => (by_lane(lane, [VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vpaddd_ymm_ymm_ymmm256,
                                   VEX_Vaddpd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256]), Commutative, None),
        Op::Sub => (by_lane(lane, [VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vpsubd_ymm_ymm_ymmm256,
                                   VEX_Vsubpd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256]), Binary, None),
        Op::Mul => (by_lane(lane, [VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vpmulld_ymm_ymm_ymmm256,
                                   VEX_Vmulpd_ymm_ymm_ymmm256, INVALID]), Commutative, None),
        Op::Larger => (by_lane(lane, [VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vpmaxsd_ymm_ymm_ymmm256,
                                      VEX_Vmaxpd_ymm_ymm_ymmm256, INVALID]), Binary, None),
        Op::Smaller => (by_lane(lane, [VEX_Vminps_ymm_ymm_ymmm256, VEX_Vpminsd_ymm_ymm_ymmm256,
                                       VEX_Vminpd_ymm_ymm_ymmm256, INVALID]), Binary, None),
        Op::Fma => (float(lane, VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256),
              Fused(float(lane, VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd132pd_ymm_ymm_ymmm256),
                    float(lane, VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256)), None),
        Op::Fnma => (float(lane, VEX_Vfnmadd231ps_ymm_ymm_ymmm256, VEX_Vfnmadd231pd_ymm_ymm_ymmm256),
               Fused(float(lane, VEX_Vfnmadd132ps_ymm_ymm_ymmm256, VEX_Vfnmadd132pd_ymm_ymm_ymmm256),
                     float(lane, VEX_Vfnmadd213ps_ymm_ymm_ymmm256, VEX_Vfnmadd213pd_ymm_ymm_ymmm256)), None),
        Op::Fms => (float(lane, VEX_Vfmsub231ps_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256),
              Fused(float(lane, VEX_Vfmsub132ps_ymm_ymm_ymmm256, VEX_Vfmsub132pd_ymm_ymm_ymmm256),
                    float(lane, VEX_Vfmsub213ps_ymm_ymm_ymmm256, VEX_Vfmsub213pd_ymm_ymm_ymmm256)), None),
        Op::MulHalves => (integer(lane, INVALID, VEX_Vpmuludq_ymm_ymm_ymmm256), Commutative, None),
        Op::Div => (float(lane, VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256), Binary, None),
        Op::Abs => (integer(lane, VEX_Vpabsd_ymm_ymmm256, INVALID), Unary, None),
        Op::Sqrt => (float(lane, VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256), Unary, None),
        Op::Round => round(0),
        Op::Floor => round(1),
        Op::Ceil => round(2),
        Op::Trunc => round(3),
        Op::Convert =>
            (by_lane(lane, [VEX_Vcvtdq2ps_ymm_ymmm256, VEX_Vcvttps2dq_ymm_ymmm256, INVALID, INVALID]), Unary, None),

        Op::And => (bitwise(VEX_Vandps_ymm_ymm_ymmm256, VEX_Vpand_ymm_ymm_ymmm256), Commutative, None),
        Op::AndNot => (bitwise(VEX_Vandnps_ymm_ymm_ymmm256, VEX_Vpandn_ymm_ymm_ymmm256), Binary, None),
        Op::Or => (bitwise(VEX_Vorps_ymm_ymm_ymmm256, VEX_Vpor_ymm_ymm_ymmm256), Commutative, None),
        Op::Xor => (bitwise(VEX_Vxorps_ymm_ymm_ymmm256, VEX_Vpxor_ymm_ymm_ymmm256), Commutative, None),
        Op::ShiftLeft(n) =>
            (by_width(lane, VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8), UnaryRegister, Some(n)),
        Op::ShiftRight(n) =>
            (by_width(lane, VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8), UnaryRegister, Some(n)),
        Op::ShiftRightSigned(n) => (by_width(lane, VEX_Vpsrad_ymm_ymm_imm8, INVALID), UnaryRegister, Some(n)),

        Op::Compare(Compare::Equal) if lane.is_float() => compare(Commutative, 0x00),
        Op::Compare(Compare::Less) if lane.is_float() => compare(Binary, 0x11),
        Op::Compare(Compare::LessEqual) => compare(Binary, 0x12),
        Op::Compare(Compare::NotEqual) => compare(Commutative, 0x04),
        Op::Compare(Compare::Equal) =>
            (integer(lane, VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256), Commutative, None),
        Op::Compare(Compare::Less) =>
            (integer(lane, VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256), Reversed, None),
        Op::Select =>
            (by_width(lane, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, VEX_Vblendvpd_ymm_ymm_ymmm256_ymm), Blend, None),

        Op::FromScalar => (VEX_Vmovq_xmm_rm64, FromScalar, None),
        Op::Broadcast => (by_width(lane, VEX_Vpbroadcastd_ymm_xmmm32, VEX_Vpbroadcastq_ymm_xmmm64), FromBlock, None),
        Op::CopyLane(i) =>
            (by_width(lane, VEX_Vblendps_ymm_ymm_ymmm256_imm8, VEX_Vblendpd_ymm_ymm_ymmm256_imm8),
             Binary, Some(1 << i)),
        Op::Swap(4) => (VEX_Vshufps_ymm_ymm_ymmm256_imm8, Doubled, Some(0b10_11_00_01)),
        Op::Swap(8) => (VEX_Vshufps_ymm_ymm_ymmm256_imm8, Doubled, Some(0b01_00_11_10)),
        Op::Swap(16) => (VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, Doubled, Some(0x01)),
        Op::ZipLow(4) => (VEX_Vunpcklps_ymm_ymm_ymmm256, Binary, None),
        Op::ZipHigh(4) => (VEX_Vunpckhps_ymm_ymm_ymmm256, Binary, None),
        Op::ZipLow(8) => (VEX_Vunpcklpd_ymm_ymm_ymmm256, Binary, None),
        Op::ZipHigh(8) => (VEX_Vunpckhpd_ymm_ymm_ymmm256, Binary, None),
        Op::EvenBlocks => (VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, Binary, Some(0x20)),
        Op::OddBlocks => (VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, Binary, Some(0x31)),
        Op::Swap(_) | Op::ZipLow(_) | Op::ZipHigh(_) | Op::FmaByFirst | Op::Maximum | Op::Minimum => return None,
        Op::Block(i) => (VEX_Vextractf128_xmmm128_ymm_imm8, ToBlock, Some(i)),
        Op::WidenBytes => (integer(lane, VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovzxbq_ymm_xmmm32), FromBlock, None),
        Op::WidenSignedBytes => (integer(lane, VEX_Vpmovsxbd_ymm_xmmm64, INVALID), FromBlock, None),
        Op::ShuffleBytes => (VEX_Vpshufb_ymm_ymm_ymmm256, Binary, None),
        Op::DotBytePairs => (integer(lane, VEX_Vpmaddubsw_ymm_ymm_ymmm256, INVALID), Binary, None),
        Op::DotHalves => (integer(lane, VEX_Vpmaddwd_ymm_ymm_ymmm256, INVALID), Commutative, None),
        Op::NarrowToBytes | Op::DotBytes | Op::DotBytesByFirst => return None,
        Op::NarrowMasks => (VEX_Vpacksswb_xmm_xmm_xmmm128, Blocks, None),
        Op::SignBits => (by_width(lane, VEX_Vmovmskps_r64_ymm, VEX_Vmovmskpd_r64_ymm), UnaryRegister, None),
    };
    Entry::new(code, form, immediate)
}
