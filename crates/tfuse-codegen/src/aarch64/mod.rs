//! AArch64 with NEON, under the standard calling convention.

/// Assembles for AArch64, whatever the host is.
macro_rules! emit {
    ($code:expr; $($instructions:tt)*) => {{
        dynasmrt::dynasm!($code; .arch aarch64; $($instructions)*);
    }};
}

mod assembler;
mod memory;
mod registers;
mod scalar;
mod vector;

use dynasmrt::DynasmApi;

use crate::ir::{Address, Class, Compare, Load, Op, Store};
use crate::target::{Constraints, Label, Location, Register, Target};
pub use assembler::Assembler;
use assembler::{Condition, Mark};
use registers::{ARGUMENTS, POOL, SCALARS, SP, VECTORS, is_vector};
pub use vector::supports;

pub const VECTOR_BYTES: usize = 16;
pub const VECTOR_REGISTERS: usize = 32;

impl Target for Assembler {
    const VECTOR_BYTES: usize = VECTOR_BYTES;
    const PARAMETERS: [Register; 3] = [Register(1), Register(2), Register(3)];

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
            Op::Load(Load::Into(_)) => Constraints { overwrites: Some(0), ..Constraints::default() },
            Op::Load(_) | Op::Store(_) => Constraints::default(),
        }
    }

    fn is_immediate(value: i64) -> bool {
        value.unsigned_abs() < scalar::IMMEDIATE_LIMIT
    }

    fn instruction(
        &mut self,
        op: Op,
        result: Option<Register>,
        operands: &[Location],
        address: Option<Address<Register>>,
    ) {
        result.inspect(|&result| self.written.insert(result));
        let place = address.map(|address| {
            assert!(address.index.is_none(), "the builder makes no indexed addresses");
            (address.base, address.displacement.into())
        });
        let first = operands.first().copied();
        match (op, result, place) {
            (Op::Scalar(op), Some(result), _) => self.scalar(op, result, operands),
            (Op::Vector(op, lane), Some(result), _) => self.vector(op, lane, result, operands),
            (Op::Load(load), Some(result), Some(place)) => {
                first.inspect(|&rest| self.load(result, rest));
                self.read(load, result, place);
            }
            (Op::Store(Store::Prefetch), _, Some(place)) => self.prefetch(place),
            (Op::Store(store), _, Some(place)) => self.write(store, operands[0].register(), place),
            _ => unreachable!("{op:?} lacks its result or its address"),
        }
    }

    /// Leaves the flags alone, and for a general register changes no other.
    fn load(&mut self, to: Register, from: Location) {
        self.written.insert(to);
        let whole = if is_vector(to) { Load::Whole } else { Load::I64 };
        match from {
            Location::Register(from) if from == to => {}
            Location::Register(from) if is_vector(to) => emit!(self.code; mov V(to).B16, V(from).B16),
            Location::Register(from) => emit!(self.code; mov X(to), X(from)),
            Location::Slot(offset) => self.read(whole, to, (SP, offset.into())),
            Location::Argument(index) => self.read(whole, to, (ARGUMENTS, (index * size_of::<i64>()) as i64)),
            Location::Integer(value) => self.set(to, value),
            Location::Vector(bytes) if bytes.iter().all(|&byte| byte == 0) => emit!(self.code; movi V(to).B16, 0),
            Location::Vector(bytes) => {
                let offset = self.pooled(bytes);
                self.read(whole, to, (POOL, offset));
            }
            Location::Memory(_) | Location::Repeated(..) => unreachable!("no op takes a folded load"),
        }
    }

    fn store(&mut self, slot: u32, from: Register) {
        self.write(if is_vector(from) { Store::Whole } else { Store::I64 }, from, (SP, slot.into()));
    }

    fn label(&mut self) -> Label {
        self.new_label()
    }

    fn bind(&mut self, label: Label) {
        self.place_label(label);
    }

    fn align(&mut self) {
        self.mark(Mark::Padding);
    }

    fn jump(&mut self, label: Label) {
        self.mark(Mark::Jump(label));
    }

    fn jump_unless(&mut self, compare: Compare, [a, b]: [Location; 2], label: Label) {
        self.compare(a, b);
        self.mark(Mark::JumpIf(Condition { compare, holds: false }, label));
    }

    fn step_and_jump(&mut self, counter: Register, step: i32, end: Location, label: Label) {
        self.add_constant(counter, counter, step.into());
        self.compare(Location::Register(counter), end);
        self.mark(Mark::JumpIf(Condition { compare: Compare::Less, holds: true }, label));
    }

    fn finish(self, frame_bytes: usize) -> Vec<u8> {
        self.assemble(frame_bytes)
    }
}
