//! What the registers and the frame hold.

use crate::ir::Value;
use crate::target::{Register, RegisterSet};

use super::liveness::Position;

const MOST_REGISTERS: usize = 64;

#[derive(Clone, Copy)]
pub struct Held {
    pub value: Value,
    /// The register has the only copy.
    pub dirty: bool,
}

/// The registers at one point. A live value that is in none of them is at its home in memory.
#[derive(Clone)]
pub struct State {
    held: [Held; MOST_REGISTERS],
    occupied: RegisterSet,
}

impl State {
    pub fn empty() -> State {
        State { held: [Held { value: Value(0), dirty: false }; MOST_REGISTERS], occupied: RegisterSet::default() }
    }

    pub fn get(&self, register: Register) -> Option<Held> {
        (!self.is_free(register)).then_some(self.held[usize::from(register.0)])
    }

    pub fn is_free(&self, register: Register) -> bool {
        !self.occupied.contains(register)
    }

    pub fn set(&mut self, register: Register, held: Held) {
        self.held[usize::from(register.0)] = held;
        self.occupied.insert(register);
    }

    pub fn clear(&mut self, register: Register) {
        self.occupied.remove(register);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Register, Held)> {
        self.occupied.iter().map(|register| (register, self.held[usize::from(register.0)]))
    }

    pub fn register_of(&self, value: Value) -> Option<Register> {
        self.iter().find(|(_, held)| held.value == value).map(|(register, _)| register)
    }

    pub fn is_dirty(&self, value: Value) -> bool {
        self.iter().any(|(_, held)| held.value == value && held.dirty)
    }
}

struct Slot {
    offset: u32,
    bytes: usize,
    busy_until: Position,
}

/// The spill slots, which follow the kernel's own stack areas.
pub struct Frame {
    slots: Vec<Slot>,
    bytes: usize,
}

impl Frame {
    pub fn after(stack_bytes: usize) -> Frame {
        Frame { slots: Vec::new(), bytes: stack_bytes }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The offset of an aligned slot that nothing else needs from `from` to `until`.
    pub fn claim(&mut self, bytes: usize, from: Position, until: Position) -> u32 {
        if let Some(slot) = self.slots.iter_mut().find(|slot| slot.bytes == bytes && slot.busy_until < from) {
            slot.busy_until = until;
            return slot.offset;
        }
        let offset = self.bytes.next_multiple_of(bytes);
        self.bytes = offset + bytes;
        self.slots.push(Slot { offset: offset as u32, bytes, busy_until: until });
        offset as u32
    }
}
