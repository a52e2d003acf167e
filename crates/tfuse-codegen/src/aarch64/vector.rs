//! Instructions for vector ops.

use dynasmrt::DynasmApi;

use super::registers::CLOBBERED;
use super::{Assembler, VECTOR_BYTES};
use crate::Lane;
use crate::ir::{Compare, VectorOp as Op};
use crate::target::{Constraints, Location, Register, Target};

/// The top bytes of the floats 2^31 and -2^31, whose other bytes are zero.
const INTEGER_LIMITS: [u32; 2] = [0x4f, 0xcf];

pub fn supports(op: Op, lane: Lane) -> bool {
    match op {
        Op::Div | Op::Sqrt | Op::Floor | Op::Ceil | Op::Round | Op::Trunc => lane.is_float(),
        Op::Fma | Op::FmaByFirst | Op::Fnma | Op::Fms | Op::Maximum | Op::Minimum => lane.is_float(),
        Op::Abs | Op::WidenBytes => !lane.is_float(),
        Op::Mul | Op::Larger | Op::Smaller => lane != Lane::I64,
        Op::MulHalves => lane == Lane::I64,
        Op::Convert | Op::ShiftRightSigned(_) => lane.bytes() == 4,
        Op::Swap(bytes) | Op::ZipLow(bytes) | Op::ZipHigh(bytes) => usize::from(bytes) < VECTOR_BYTES,
        Op::Compare(compare) => compare != Compare::NotEqual,
        Op::WidenSignedBytes | Op::NarrowToBytes | Op::DotBytes | Op::DotBytesByFirst => lane == Lane::I32,
        Op::Block(_) | Op::EvenBlocks | Op::OddBlocks | Op::SignBits => false,
        Op::ShuffleBytes | Op::DotBytePairs | Op::DotHalves => false,
        Op::Add | Op::Sub | Op::And | Op::AndNot | Op::Or | Op::Xor | Op::ShiftLeft(_) | Op::ShiftRight(_) => true,
        Op::Select | Op::FromScalar | Op::Broadcast | Op::CopyLane(_) | Op::NarrowMasks => true,
    }
}

pub fn constraints(op: Op, lane: Lane) -> Constraints {
    let free = Constraints::default();
    match (op, lane) {
        (Op::Fma | Op::FmaByFirst | Op::Fnma | Op::Fms | Op::DotBytes | Op::DotBytesByFirst, _) => {
            Constraints { overwrites: Some(2), apart: 0b11, ..free }
        }
        (Op::CopyLane(_), _) => Constraints { overwrites: Some(0), apart: 0b10, ..free },
        (Op::Select, _) => Constraints { overwrites: Some(0), ..free },
        (Op::Larger | Op::Smaller, Lane::F32 | Lane::F64) => Constraints { apart: 0b11, ..free },
        (Op::MulHalves, _) | (Op::Convert, Lane::I32) => {
            Constraints { clobbers: CLOBBERED.into_iter().collect(), ..free }
        }
        _ => free,
    }
}

/// An instruction on whole vectors whose lanes are `$bytes` wide, and perhaps an immediate.
macro_rules! lanewise {
    ($code:expr, $bytes:expr; $mnemonic:ident $($register:ident),+ $(; $immediate:expr)?) => {
        if $bytes == 4 {
            emit!($code; $mnemonic $(V($register).S4),+ $(, $immediate)?)
        } else {
            emit!($code; $mnemonic $(V($register).D2),+ $(, $immediate)?)
        }
    };
}

impl Assembler {
    pub(super) fn vector(&mut self, op: Op, lane: Lane, result: Register, operands: &[Location]) {
        match *operands {
            [a] => self.unary_vector(op, lane, result, a.register()),
            [a, b] if lane.is_float() => self.binary_floats(op, lane.bytes(), result, a.register(), b.register()),
            [a, b] => self.binary_integers(op, lane.bytes(), result, a.register(), b.register()),
            [mask, a, b] if op == Op::Select => self.select(result, mask.register(), a.register(), b.register()),
            [a, b, addend] => self.fused(op, lane.bytes(), result, [a, b, addend].map(Location::register)),
            _ => unreachable!("{op:?} does not take {} operands", operands.len()),
        }
    }

    fn unary_vector(&mut self, op: Op, lane: Lane, r: Register, a: Register) {
        let (code, bytes) = (&mut self.code, lane.bytes());
        match op {
            Op::Abs => lanewise!(code, bytes; abs r, a),
            Op::Sqrt => lanewise!(code, bytes; fsqrt r, a),
            Op::Floor => lanewise!(code, bytes; frintm r, a),
            Op::Ceil => lanewise!(code, bytes; frintp r, a),
            Op::Round => lanewise!(code, bytes; frintn r, a),
            Op::Trunc => lanewise!(code, bytes; frintz r, a),
            Op::ShiftLeft(bits) => lanewise!(code, bytes; shl r, a; u32::from(bits)),
            Op::ShiftRight(bits) => lanewise!(code, bytes; ushr r, a; u32::from(bits)),
            Op::ShiftRightSigned(bits) => emit!(code; sshr V(r).S4, V(a).S4, u32::from(bits)),
            Op::Convert if lane.is_float() => emit!(code; scvtf V(r).S4, V(a).S4),
            Op::Convert => {
                // The instruction saturates and takes NaN to zero, so whatever is not below 2^31 first becomes -2^31.
                let ([bounded, lowest], [above, below]) = (CLOBBERED, INTEGER_LIMITS);
                emit!(code
                    ; movi V(bounded).S4, above, LSL 24
                    ; movi V(lowest).S4, below, LSL 24
                    ; fcmgt V(bounded).S4, V(bounded).S4, V(a).S4
                    ; bsl V(bounded).B16, V(a).B16, V(lowest).B16
                    ; fcvtzs V(r).S4, V(bounded).S4
                );
            }
            Op::FromScalar => emit!(code; fmov D(r), X(a)),
            Op::Broadcast if bytes == 4 => emit!(code; dup V(r).S4, V(a).S[0]),
            Op::Broadcast => emit!(code; dup V(r).D2, V(a).D[0]),
            Op::Swap(4) => emit!(code; rev64 V(r).S4, V(a).S4),
            Op::Swap(8) => emit!(code; ext V(r).B16, V(a).B16, V(a).B16, 8),
            Op::NarrowToBytes => emit!(code; xtn V(r).H4, V(a).S4; xtn V(r).B8, V(r).H8),
            Op::WidenSignedBytes => emit!(code; sxtl V(r).H8, V(a).B8; sxtl V(r).S4, V(r).H4),
            Op::WidenBytes => {
                emit!(code; uxtl V(r).H8, V(a).B8; uxtl V(r).S4, V(r).H4);
                if bytes == 8 {
                    emit!(code; uxtl V(r).D2, V(r).S2);
                }
            }
            _ => unreachable!("{op:?} does not take one operand"),
        }
    }

    fn binary_floats(&mut self, op: Op, bytes: usize, r: Register, a: Register, b: Register) {
        let code = &mut self.code;
        match op {
            Op::Add => lanewise!(code, bytes; fadd r, a, b),
            Op::Sub => lanewise!(code, bytes; fsub r, a, b),
            Op::Mul => lanewise!(code, bytes; fmul r, a, b),
            Op::Div => lanewise!(code, bytes; fdiv r, a, b),
            Op::Maximum => lanewise!(code, bytes; fmax r, a, b),
            Op::Minimum => lanewise!(code, bytes; fmin r, a, b),
            Op::Larger | Op::Smaller => {
                let (greater, lesser) = if op == Op::Larger { (a, b) } else { (b, a) };
                lanewise!(code, bytes; fcmgt r, greater, lesser);
                emit!(code; bsl V(r).B16, V(a).B16, V(b).B16);
                // A select only moves bits. This flushes a denormal, as arithmetic does.
                lanewise!(code, bytes; fmax r, r, r);
            }
            Op::Compare(Compare::Less) => lanewise!(code, bytes; fcmgt r, b, a),
            Op::Compare(Compare::LessEqual) => lanewise!(code, bytes; fcmge r, b, a),
            Op::Compare(Compare::Equal) => lanewise!(code, bytes; fcmeq r, a, b),
            _ => self.binary_bits(op, bytes, r, a, b),
        }
    }

    fn binary_integers(&mut self, op: Op, bytes: usize, r: Register, a: Register, b: Register) {
        let code = &mut self.code;
        match op {
            Op::Add => lanewise!(code, bytes; add r, a, b),
            Op::Sub => lanewise!(code, bytes; sub r, a, b),
            Op::Mul => emit!(code; mul V(r).S4, V(a).S4, V(b).S4),
            Op::MulHalves => {
                let [low_a, low_b] = CLOBBERED;
                emit!(code
                    ; xtn V(low_a).S2, V(a).D2
                    ; xtn V(low_b).S2, V(b).D2
                    ; umull V(r).D2, V(low_a).S2, V(low_b).S2
                );
            }
            Op::Larger => emit!(code; smax V(r).S4, V(a).S4, V(b).S4),
            Op::Smaller => emit!(code; smin V(r).S4, V(a).S4, V(b).S4),
            Op::Compare(Compare::Less) => lanewise!(code, bytes; cmgt r, b, a),
            Op::Compare(Compare::LessEqual) => lanewise!(code, bytes; cmge r, b, a),
            Op::Compare(Compare::Equal) => lanewise!(code, bytes; cmeq r, a, b),
            _ => self.binary_bits(op, bytes, r, a, b),
        }
    }

    fn binary_bits(&mut self, op: Op, bytes: usize, r: Register, a: Register, b: Register) {
        match op {
            Op::And => emit!(self.code; and V(r).B16, V(a).B16, V(b).B16),
            Op::AndNot => emit!(self.code; bic V(r).B16, V(b).B16, V(a).B16),
            Op::Or => emit!(self.code; orr V(r).B16, V(a).B16, V(b).B16),
            Op::Xor => emit!(self.code; eor V(r).B16, V(a).B16, V(b).B16),
            Op::ZipLow(group) => lanewise!(self.code, group; zip1 r, a, b),
            Op::ZipHigh(group) => lanewise!(self.code, group; zip2 r, a, b),
            Op::NarrowMasks => emit!(self.code; uzp1 V(r).B16, V(a).B16, V(b).B16),
            Op::CopyLane(index) => {
                self.load(r, Location::Register(a));
                match u32::from(index) {
                    i if bytes == 4 => emit!(self.code; ins V(r).S[i], V(b).S[i]),
                    i => emit!(self.code; ins V(r).D[i], V(b).D[i]),
                }
            }
            _ => unreachable!("{op:?} does not take two operands"),
        }
    }

    /// There is an instruction to overwrite each of the three operands.
    fn select(&mut self, r: Register, mask: Register, a: Register, b: Register) {
        if r == a {
            emit!(self.code; bif V(r).B16, V(b).B16, V(mask).B16);
        } else if r == b {
            emit!(self.code; bit V(r).B16, V(a).B16, V(mask).B16);
        } else {
            self.load(r, Location::Register(mask));
            emit!(self.code; bsl V(r).B16, V(a).B16, V(b).B16);
        }
    }

    fn fused(&mut self, op: Op, bytes: usize, r: Register, [a, b, addend]: [Register; 3]) {
        if op == Op::Fms {
            lanewise!(self.code, bytes; fneg r, addend);
        } else {
            self.load(r, Location::Register(addend));
        }
        match op {
            Op::Fma | Op::Fms => lanewise!(self.code, bytes; fmla r, a, b),
            Op::Fnma => lanewise!(self.code, bytes; fmls r, a, b),
            Op::FmaByFirst if bytes == 4 => emit!(self.code; fmla V(r).S4, V(b).S4, V(a).S[0]),
            Op::FmaByFirst => emit!(self.code; fmla V(r).D2, V(b).D2, V(a).D[0]),
            Op::DotBytes => emit!(self.code; sdot V(r).S4, V(a).B16, V(b).B16),
            Op::DotBytesByFirst => emit!(self.code; sdot V(r).S4, V(b).B16, V(a).B4[0]),
            _ => unreachable!("{op:?} does not take three operands"),
        }
    }
}
