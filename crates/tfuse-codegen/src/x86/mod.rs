//! x86-64 with AVX2, FMA and BMI2, under the System V calling convention.

mod assembler;
mod scalar;
mod table;
mod vector;

use iced_x86::Code::*;

use crate::Lane;
use crate::ir::{Address, Class, Compare, Op, VectorOp};
use crate::target::{Constraints, Label, Location, Register, Target, numbered};
pub use assembler::Assembler;
use assembler::{Operand, RCX, RDX, RSI, is_vector};

pub const VECTOR_BYTES: usize = 32;
pub const VECTOR_REGISTERS: usize = 16;
pub const INDEX_SCALES: [i64; 4] = [1, 2, 4, 8];

/// All but rsp and rdi, which points to the arguments. Those that division destroys come last.
const SCALARS: [Register; 14] = numbered([1, 6, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15, 0, 2]);
const VECTORS: [Register; VECTOR_REGISTERS] =
    numbered([16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]);

pub fn host_has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub fn supports(op: VectorOp, lane: Lane) -> bool {
    table::lookup(op, lane).is_some()
}

/// The operands of a commutative op, with one that is in a register first: `result`, if possible.
fn register_first<'a>(result: Register, a: Location<'a>, b: Location<'a>) -> (Register, Location<'a>) {
    match a {
        Location::Register(a) if b != Location::Register(result) => (a, b),
        _ => (b.register(), a),
    }
}

impl Target for Assembler {
    const VECTOR_BYTES: usize = VECTOR_BYTES;
    const PARAMETERS: [Register; 3] = [RSI, RDX, RCX];

    fn registers(class: Class) -> &'static [Register] {
        match class {
            Class::Scalar => &SCALARS,
            Class::Vector => &VECTORS,
        }
    }

    fn constraints(op: Op) -> Constraints {
        match op {
            Op::Scalar(op) => scalar::constraints(op),
            Op::Vector(op, lane) => vector::constraints(op, lane),
            Op::Load(_) | Op::Store(_) => Constraints::default(),
        }
    }

    fn is_immediate(value: i64) -> bool {
        i32::try_from(value).is_ok()
    }

    fn instruction(
        &mut self,
        op: Op,
        result: Option<Register>,
        operands: &[Location],
        address: Option<Address<Register>>,
    ) {
        match (op, result, address) {
            (Op::Scalar(op), Some(result), _) => self.scalar(op, result, operands),
            (Op::Vector(op, lane), Some(result), _) => self.vector(op, lane, result, operands),
            (Op::Load(load), Some(result), Some(address)) => self.read(load, result, address, operands),
            (Op::Store(store), _, Some(address)) => self.write(store, address, operands),
            _ => unreachable!("{op:?} lacks its result or its address"),
        }
    }

    /// Leaves the flags alone.
    fn load(&mut self, to: Register, from: Location) {
        match from {
            _ if from == Location::Register(to) => {}
            Location::Vector(bytes) if bytes.iter().all(|&byte| byte == 0) => {
                self.emit(VEX_Vxorps_xmm_xmm_xmmm128, &[Operand::Block(to); 3]);
            }
            _ if is_vector(to) => self.emit(VEX_Vmovups_ymm_ymmm256, &[to.into(), from.into()]),
            Location::Integer(value) if Self::is_immediate(value) => {
                self.emit(Mov_rm64_imm32, &[to.into(), Operand::Signed32(value as i32)]);
            }
            _ => self.emit(Mov_r64_rm64, &[to.into(), from.into()]),
        }
    }

    fn store(&mut self, slot: u32, from: Register) {
        let code = if is_vector(from) { VEX_Vmovups_ymmm256_ymm } else { Mov_rm64_r64 };
        self.emit(code, &[Location::Slot(slot).into(), from.into()]);
    }

    fn label(&mut self) -> Label {
        self.new_label()
    }

    fn bind(&mut self, label: Label) {
        self.place_label(label);
    }

    fn align(&mut self) {
        self.pad();
    }

    fn jump(&mut self, label: Label) {
        self.jump_if(None, label);
    }

    fn jump_unless(&mut self, compare: Compare, [a, b]: [Location; 2], label: Label) {
        let condition = self.compare(compare, a, b);
        self.jump_if(Some(condition.negated()), label);
    }

    fn step_and_jump(&mut self, counter: Register, step: i32, end: Location, label: Label) {
        self.arithmetic(scalar::ADD, counter, Location::Integer(step.into()));
        let condition = self.compare(Compare::Less, Location::Register(counter), end);
        self.jump_if(Some(condition), label);
    }

    fn finish(self, frame_bytes: usize) -> Vec<u8> {
        self.assemble(frame_bytes)
    }
}
