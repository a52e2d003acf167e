//! The AVX-512 instruction for each vector op and lane.

use iced_x86::Code::*;

use super::table::{Entry, Form, by_lane, by_width, float, integer};
use crate::Lane;
use crate::ir::{Compare, VectorOp};

/// Whether the op's instruction works lane by lane, and so can repeat one lane that it reads from memory.
pub fn broadcasts(op: VectorOp) -> bool {
    use VectorOp::*;
    let moves = matches!(op, FromScalar | Broadcast | ZipLow(_) | ZipHigh(_) | EvenBlocks | OddBlocks | SignBits);
    !moves && !matches!(op, WidenBytes | WidenSignedBytes | NarrowToBytes | DotBytePairs | DotHalves)
}

#[rustfmt::skip]
pub fn lookup(op: VectorOp, lane: Lane) -> Option<Entry> {
    use Form::*;
    use VectorOp as Op;

    let rounding =
        float(lane, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae);
    // Bit 3 of the mode keeps the inexact exception quiet.
    let round = |mode: u8| (rounding, Unary, Some(8 | mode));
    let compare = by_lane(lane, [
        EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
        EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae, EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8]);
    let blend = by_width(lane, EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32, EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64);

    let (code, form, immediate) = match op {
        Op::Add => (by_lane(lane, [
            EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64]), Commutative, None),
        Op::Sub => (by_lane(lane, [
            EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64]), Binary, None),
        Op::Mul => (by_lane(lane, [
            EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er, EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64]), Commutative, None),
        Op::Larger => (by_lane(lane, [
            EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae, EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64]), Binary, None),
        Op::Smaller => (by_lane(lane, [
            EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae, EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64]), Binary, None),
        Op::Fma => (
            float(lane, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er),
            Fused(float(lane, EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er),
                float(lane, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er)),
            None),
        Op::Fnma => (
            float(lane, EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er),
            Fused(float(lane, EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er),
                float(lane, EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er)),
            None),
        Op::Fms => (
            float(lane, EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er),
            Fused(float(lane, EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er),
                float(lane, EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er)),
            None),
        Op::Div => (float(lane,
            EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er), Binary, None),
        Op::Abs => (integer(lane,
            EVEX_Vpabsd_zmm_k1z_zmmm512b32, EVEX_Vpabsq_zmm_k1z_zmmm512b64), Unary, None),
        Op::Sqrt => (float(lane,
            EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er), Unary, None),
        Op::Round => round(0),
        Op::Floor => round(1),
        Op::Ceil => round(2),
        Op::Trunc => round(3),
        Op::Convert => (by_lane(lane, [
            EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae,
            INVALID, INVALID]), Unary, None),

        Op::And => (by_lane(lane, [
            EVEX_Vandps_zmm_k1z_zmm_zmmm512b32, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64, EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64]), Commutative, None),
        Op::AndNot => (by_lane(lane, [
            EVEX_Vandnps_zmm_k1z_zmm_zmmm512b32, EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vandnpd_zmm_k1z_zmm_zmmm512b64, EVEX_Vpandnq_zmm_k1z_zmm_zmmm512b64]), Binary, None),
        Op::Or => (by_lane(lane, [
            EVEX_Vorps_zmm_k1z_zmm_zmmm512b32, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64, EVEX_Vporq_zmm_k1z_zmm_zmmm512b64]), Commutative, None),
        Op::Xor => (by_lane(lane, [
            EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32,
            EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64, EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64]), Commutative, None),
        Op::ShiftLeft(n) => (by_width(lane,
            EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8), Unary, Some(n)),
        Op::ShiftRight(n) => (by_width(lane,
            EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8), Unary, Some(n)),
        Op::ShiftRightSigned(n) => (by_width(lane, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8, INVALID), Unary, Some(n)),

        Op::Compare(Compare::Equal) => (compare, ToMask, Some(0)),
        Op::Compare(Compare::Less) => (compare, ToMask, Some(1)),
        Op::Compare(Compare::LessEqual) => (compare, ToMask, Some(2)),
        Op::Compare(Compare::NotEqual) => (compare, ToMask, Some(4)),
        Op::Select => (blend, MaskedBlend, None),
        Op::SignBits => (by_width(lane, EVEX_Vpmovd2m_kr_zmm, EVEX_Vpmovq2m_kr_zmm), ToBits, None),

        Op::FromScalar => (EVEX_Vmovq_xmm_rm64, FromScalar, None),
        Op::Broadcast => (by_width(lane,
            EVEX_Vpbroadcastd_zmm_k1z_xmmm32, EVEX_Vpbroadcastq_zmm_k1z_xmmm64), FromBlock, None),
        Op::CopyLane(i) => (blend, Masked(1 << i), None),
        Op::Swap(4) => (EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8, Doubled, Some(0b10_11_00_01)),
        Op::Swap(8) => (EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8, Doubled, Some(0b01_00_11_10)),
        Op::Swap(16) => (EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, Doubled, Some(0b10_11_00_01)),
        Op::Swap(32) => (EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, Doubled, Some(0b01_00_11_10)),
        Op::ZipLow(4) => (EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32, Binary, None),
        Op::ZipHigh(4) => (EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32, Binary, None),
        Op::ZipLow(8) => (EVEX_Vunpcklpd_zmm_k1z_zmm_zmmm512b64, Binary, None),
        Op::ZipHigh(8) => (EVEX_Vunpckhpd_zmm_k1z_zmm_zmmm512b64, Binary, None),
        Op::EvenBlocks => (EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, Binary, Some(0b10_00_10_00)),
        Op::OddBlocks => (EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, Binary, Some(0b11_01_11_01)),
        Op::Block(i) => (EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8, ToBlock, Some(i)),
        Op::WidenBytes => (integer(lane,
            EVEX_Vpmovzxbd_zmm_k1z_xmmm128, EVEX_Vpmovzxbq_zmm_k1z_xmmm64), FromBlock, None),
        Op::WidenSignedBytes => (integer(lane, EVEX_Vpmovsxbd_zmm_k1z_xmmm128, INVALID), FromBlock, None),
        Op::NarrowToBytes => (integer(lane, EVEX_Vpmovdb_xmmm128_k1z_zmm, INVALID), ToBlock, None),
        Op::DotBytes => (integer(lane, EVEX_Vpdpbusd_zmm_k1z_zmm_zmmm512b32, INVALID), Accumulating, None),
        Op::DotBytePairs => (integer(lane, EVEX_Vpmaddubsw_zmm_k1z_zmm_zmmm512, INVALID), Binary, None),
        Op::DotHalves => (integer(lane, EVEX_Vpmaddwd_zmm_k1z_zmm_zmmm512, INVALID), Commutative, None),
        Op::NarrowMasks => (EVEX_Vpacksswb_xmm_k1z_xmm_xmmm128, Blocks, None),
        Op::Swap(_) | Op::ZipLow(_) | Op::ZipHigh(_) | Op::MulHalves | Op::FmaByFirst | Op::Maximum
        | Op::Minimum | Op::ShuffleBytes | Op::DotBytesByFirst => return None,
    };
    Entry::new(code, form, immediate)
}
