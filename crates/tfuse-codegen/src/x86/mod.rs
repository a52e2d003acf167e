//! x86-64 under the System V calling convention, with AVX2 or with AVX-512. Only the vector instructions differ.

mod assembler;
mod avx2;
mod avx512;
mod memory;
mod scalar;
mod table;
mod vector;

use iced_x86::Code::*;

use crate::ir::{Address, Class, Compare, Load, Op};
use crate::target::{Constraints, Label, Location, Register, Target, numbered};
use assembler::{Assembler, Operand, RCX, RDX, RSI, is_vector};

pub type Avx2 = Assembler<AVX2_BYTES>;
pub type Avx512 = Assembler<AVX512_BYTES>;

const AVX2_BYTES: usize = 32;
const AVX512_BYTES: usize = 64;
pub const INDEX_SCALES: [i64; 4] = [1, 2, 4, 8];

/// All but rsp and rdi, which points to the arguments. Those that division destroys come last.
const SCALARS: [Register; 14] = numbered([1, 6, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15, 0, 2]);
/// AVX2 has the first half.
const VECTORS: [Register; 32] = numbered([
    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44,
    45, 46, 47,
]);

/// The operands of a commutative op, with one that is in a register first: `result`, if possible.
fn register_first<'a>(result: Register, a: Location<'a>, b: Location<'a>) -> (Register, Location<'a>) {
    match a {
        Location::Register(a) if b != Location::Register(result) => (a, b),
        _ => (b.register(), a),
    }
}

impl<const BYTES: usize> Target for Assembler<BYTES> {
    const VECTOR_BYTES: usize = BYTES;
    const PARAMETERS: [Register; 3] = [RSI, RDX, RCX];

    fn registers(class: Class) -> &'static [Register] {
        match class {
            Class::Scalar => &SCALARS,
            Class::Vector if Self::IS_AVX512 => &VECTORS,
            Class::Vector => &VECTORS[..VECTORS.len() / 2],
        }
    }

    fn constraints(op: Op) -> Constraints {
        match op {
            Op::Scalar(op) => scalar::constraints(op),
            Op::Vector(op, lane) => Self::vector_constraints(op, lane),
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
                let blocks = [Operand::Block(to); 3];
                self.emit_either(VEX_Vxorps_xmm_xmm_xmmm128, EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32, &blocks);
            }
            Location::Repeated(address, bytes) => self.read(Load::Splat(bytes), to, address, &[]),
            _ if is_vector(to) => self.read_whole(to, from.into()),
            Location::Integer(value) if Self::is_immediate(value) => {
                self.emit(Mov_rm64_imm32, &[to.into(), Operand::Signed32(value as i32)]);
            }
            _ => self.emit(Mov_r64_rm64, &[to.into(), from.into()]),
        }
    }

    fn store(&mut self, slot: u32, from: Register) {
        let slot = Location::Slot(slot).into();
        if is_vector(from) { self.write_whole(slot, from) } else { self.emit(Mov_rm64_r64, &[slot, from.into()]) }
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
