//! What the register allocator needs from an instruction set.

use crate::ir::{Address, Class, Compare, Op};

/// One numbering covers the registers of all classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

pub const fn numbered<const N: usize>(numbers: [u8; N]) -> [Register; N] {
    let mut registers = [Register(0); N];
    let mut i = 0;
    while i < N {
        registers[i] = Register(numbers[i]);
        i += 1;
    }
    registers
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterSet(u64);

impl RegisterSet {
    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.0;
    }

    pub fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.0);
    }

    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let lowest = Register(self.0.trailing_zeros() as u8);
            self.0 &= self.0.checked_sub(1)?;
            Some(lowest)
        })
    }

    pub fn union(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 | other.0)
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> RegisterSet {
        RegisterSet(registers.into_iter().fold(0, |bits, register| bits | 1 << register.0))
    }
}

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location<'a> {
    Register(Register),
    /// At this offset in the frame.
    Slot(u32),
    Argument(usize),
    Integer(i64),
    Vector(&'a [u8]),
    Memory(Address<Register>),
    /// This many bytes of memory, in every lane.
    Repeated(Address<Register>, u8),
}

impl Location<'_> {
    /// The register of an operand that its constraints put in one.
    pub fn register(self) -> Register {
        match self {
            Location::Register(register) => register,
            _ => unreachable!("{self:?} should be a register"),
        }
    }
}

/// What an op asks of its operands. Its result may be given the register of any that is not `apart`.
#[derive(Clone, Copy, Default)]
pub struct Constraints {
    /// A bit for each operand of a group, of which one may stay out of a register.
    pub one_anywhere: u8,
    /// That operand may be one lane in memory, which stands for all.
    pub broadcasts: bool,
    /// A bit for each operand that never needs a register.
    pub anywhere: u8,
    /// The op works in place, so a copy is saved if the result replaces an operand; best this one.
    pub overwrites: Option<usize>,
    /// A bit for each operand that is still read after the result is first written.
    pub apart: u8,
    /// Registers that the op destroys, and that hold none of its operands.
    pub clobbers: RegisterSet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(pub usize);

/// Receives a kernel, in order, with its registers assigned.
pub trait Target {
    const VECTOR_BYTES: usize;
    /// Where the values of `ir::PARAMETERS` arrive.
    const PARAMETERS: [Register; 3];

    /// The registers that may hold values, best first.
    fn registers(class: Class) -> &'static [Register];
    fn constraints(op: Op) -> Constraints;
    /// Whether instructions can hold this integer themselves, so that a register for it would be wasted.
    fn is_immediate(value: i64) -> bool;

    /// `address` is that of a load or store.
    fn instruction(
        &mut self,
        op: Op,
        result: Option<Register>,
        operands: &[Location],
        address: Option<Address<Register>>,
    );
    fn load(&mut self, to: Register, from: Location);
    fn store(&mut self, slot: u32, from: Register);

    fn label(&mut self) -> Label;
    fn bind(&mut self, label: Label);
    /// Pads so that a hot loop can start here.
    fn align(&mut self);
    fn jump(&mut self, label: Label);
    /// At least one operand is in a register.
    fn jump_unless(&mut self, compare: Compare, operands: [Location; 2], label: Label);
    /// Adds `step` to the counter, and jumps if it is still less than `end`.
    fn step_and_jump(&mut self, counter: Register, step: i32, end: Location, label: Label);

    /// Wraps the code in a prologue and an epilogue.
    fn finish(self, frame_bytes: usize) -> Vec<u8>;
}
