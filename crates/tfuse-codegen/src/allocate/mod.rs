//! Register allocation, in one forward pass that evicts the value whose next use is furthest away.
//!
//! This file handles straight-line code. `control` decides what the registers hold where paths meet, and `transfer`
//! brings each path to that state.

mod control;
mod liveness;
mod state;
mod transfer;

use smallvec::SmallVec;

use crate::ir::{self, Block, Class, Function, Instruction, Load, Origin, Statement, Value};
use crate::target::{Constraints, Location, Register, RegisterSet, Target};
use liveness::{Liveness, Position, Region};
use state::{Frame, Held, State};

/// The machine code of `function`.
pub fn allocate<T: Target>(function: &Function, target: T) -> Vec<u8> {
    let values = function.definitions.len();
    let mut allocator = Allocator {
        function,
        liveness: &Liveness::of::<T>(function),
        target,
        state: State::empty(),
        frame: Frame::after(function.stack_bytes),
        slots: vec![None; values],
        last_held: vec![Register(0); values],
        hints: vec![None; values],
        carried: RegisterSet::default(),
        position: 0,
        regions: Vec::new(),
    };
    for (value, register) in ir::PARAMETERS.into_iter().zip(T::PARAMETERS) {
        allocator.hold(register, Held { value, dirty: true });
    }
    allocator.state = allocator.live_state();
    allocator.block(&function.body);
    allocator.target.finish(allocator.frame.bytes())
}

struct Allocator<'a, T> {
    function: &'a Function,
    liveness: &'a Liveness,
    target: T,
    state: State,
    frame: Frame,
    /// By value, its spill slot once it has one.
    slots: Vec<Option<u32>>,
    /// By value, the only register in which `state` can have it.
    last_held: Vec<Register>,
    /// By value, the register that a meeting of paths will want it in.
    hints: Vec<Option<Register>>,
    /// The registers of the innermost loop's carried values, which temporaries should leave alone.
    carried: RegisterSet,
    position: Position,
    /// The regions around `position`, outermost first.
    regions: Vec<Region>,
}

impl<'a, T: Target> Allocator<'a, T> {
    fn block(&mut self, block: &Block) {
        for statement in block {
            self.position += 1;
            match statement {
                Statement::Instruction(instruction) => self.instruction(instruction),
                Statement::Loop(inner) => self.repeat(inner),
                Statement::Branch(branch) => self.branch(branch),
            }
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { op, result, operands, address, folded } = instruction;
        let constraints = T::constraints(*op);
        self.vacate(constraints.clobbers);

        let in_memory = folded.map(|(i, _)| i).or_else(|| self.operand_to_leave(operands, constraints.one_anywhere));
        let inputs = instruction.inputs();
        let resident: RegisterSet = inputs.iter().filter_map(|&input| self.register_of(input)).collect();
        let mut locked = resident.union(constraints.clobbers);
        for (i, &operand) in operands.iter().enumerate() {
            if Some(i) != in_memory && constraints.anywhere >> i & 1 == 0 {
                locked.insert(self.fetch(operand, locked));
            }
        }
        let mut fetch = |part| {
            let register = self.fetch(part, locked);
            locked.insert(register);
            register
        };
        let address = address.map(|address| address.map(&mut fetch));
        let locate = |(i, &operand)| match folded.filter(|&(folded, _)| folded == i).zip(address) {
            Some(((_, Load::Splat(bytes)), address)) => Location::Repeated(address, bytes),
            Some((_, address)) => Location::Memory(address),
            _ => self.location(operand),
        };
        let mut locations = SmallVec::<[Location; 4]>::new();
        operands.iter().enumerate().for_each(|operand| locations.push(locate(operand)));
        for input in inputs {
            if let Some(register) = self.register_of(input).filter(|_| !self.is_live(input)) {
                self.state.clear(register);
            }
        }
        let result = result.map(|value| {
            let register = self.result_register(value, &locations, constraints, resident);
            self.hold(register, Held { value, dirty: true });
            register
        });
        self.target.instruction(*op, result, &locations, address);
    }

    /// Of the operands in the bit set `allowed`, one that is best read from memory.
    fn operand_to_leave(&self, operands: &[Value], allowed: u8) -> Option<usize> {
        (0..operands.len()).rfind(|&i| allowed >> i & 1 == 1 && self.register_of(operands[i]).is_none())
    }

    /// `resident` holds the operands that were in registers before this instruction asked for them.
    fn result_register(
        &mut self,
        result: Value,
        operands: &[Location],
        constraints: Constraints,
        resident: RegisterSet,
    ) -> Register {
        let apart = (0..operands.len()).filter(|i| constraints.apart >> i & 1 == 1);
        let in_register = |i: usize| if let Location::Register(register) = operands[i] { Some(register) } else { None };
        let apart: RegisterSet = apart.filter_map(in_register).collect();
        if let Some(hint) = self.hints[result.index()].filter(|&hint| self.state.is_free(hint) && !apart.contains(hint))
        {
            return hint;
        }
        let of_class = T::registers(self.class(result));
        let reusable = operands.iter().enumerate().filter_map(|(i, location)| match *location {
            Location::Register(register) if of_class.contains(&register) && !apart.contains(register) => {
                let dying = self.state.is_free(register);
                // Overwriting a copy that was loaded just now costs no more than copying it would.
                let expendable = constraints.overwrites.is_some() && !resident.contains(register);
                let rank = (!dying, !self.carried.contains(register), constraints.overwrites != Some(i));
                (dying || expendable).then_some((rank, register))
            }
            _ => None,
        });
        match reusable.min_by_key(|&(rank, _)| rank) {
            Some((_, register)) => register,
            None => self.obtain(result, apart),
        }
    }

    /// Brings `value` into a register, without disturbing those in `locked`.
    fn fetch(&mut self, value: Value, locked: RegisterSet) -> Register {
        self.register_of(value).unwrap_or_else(|| {
            let register = self.obtain(value, locked);
            self.target.load(register, self.location(value));
            self.hold(register, Held { value, dirty: false });
            register
        })
    }

    /// An empty register for `value`, not one of `locked`.
    fn obtain(&mut self, value: Value, locked: RegisterSet) -> Register {
        self.free_register(&self.state, value, locked).unwrap_or_else(|| {
            let candidates = T::registers(self.class(value)).iter().filter(|&&register| !locked.contains(register));
            let victim = candidates.max_by_key(|&&register| self.state.get(register).map(|held| self.idleness(held)));
            let victim = *victim.expect("no instruction needs every register");
            self.evict(victim);
            victim
        })
    }

    fn free_register(&self, state: &State, value: Value, locked: RegisterSet) -> Option<Register> {
        let is_usable = |register: &Register| state.is_free(*register) && !locked.contains(*register);
        self.hints[value.index()].filter(is_usable).or_else(|| {
            let mut usable = T::registers(self.class(value)).iter().copied().filter(is_usable);
            usable.clone().find(|&register| !self.carried.contains(register)).or_else(|| usable.next())
        })
    }

    /// How little is lost by evicting `held`. A clean value costs a load, and a dirty one a store too.
    fn idleness(&self, held: Held) -> u64 {
        self.next_use(held.value).map_or(u64::MAX, |distance| if held.dirty { distance } else { 2 * distance })
    }

    fn evict(&mut self, register: Register) {
        if let Some(Held { value, dirty: true }) = self.state.get(register) {
            let slot = self.slot(value);
            self.target.store(slot, register);
        }
        self.state.clear(register);
    }

    /// Empties `registers`, into others where there is room.
    fn vacate(&mut self, registers: RegisterSet) {
        for register in registers.iter() {
            let Some(held) = self.state.get(register) else { continue };
            if let Some(other) = self.free_register(&self.state, held.value, registers) {
                self.target.load(other, Location::Register(register));
                self.hold(other, held);
                self.state.clear(register);
            } else {
                self.evict(register);
            }
        }
    }

    fn location(&self, value: Value) -> Location<'a> {
        if let Some(register) = self.register_of(value) {
            return Location::Register(register);
        }
        match &self.function.definitions[value.index()].origin {
            Origin::Argument(index) => Location::Argument(*index),
            Origin::Integer(integer) => Location::Integer(*integer),
            Origin::Vector(bytes) => Location::Vector(bytes),
            Origin::Pure(..) | Origin::Opaque => {
                Location::Slot(self.slots[value.index()].expect("a live value is in a register or a slot"))
            }
        }
    }

    fn slot(&mut self, value: Value) -> u32 {
        let (bytes, lifetime) = (Self::bytes(self.class(value)), self.liveness.lifetime(value));
        *self.slots[value.index()].get_or_insert_with(|| self.frame.claim(bytes, lifetime.defined, lifetime.last))
    }

    fn register_of(&self, value: Value) -> Option<Register> {
        Some(self.last_held[value.index()])
            .filter(|&register| self.state.get(register).is_some_and(|held| held.value == value))
    }

    fn hold(&mut self, register: Register, held: Held) {
        self.state.set(register, held);
        self.last_held[held.value.index()] = register;
    }

    /// Goes on from the state of another path, and returns the present one.
    fn switch_to(&mut self, state: State) -> State {
        state.iter().for_each(|(register, held)| self.last_held[held.value.index()] = register);
        std::mem::replace(&mut self.state, state)
    }

    /// The state without the values that control can no longer reach a use of.
    fn live_state(&self) -> State {
        let mut live = State::empty();
        self.state.iter().filter(|(_, held)| self.is_live(held.value)).for_each(|(at, held)| live.set(at, held));
        live
    }

    fn next_use(&self, value: Value) -> Option<u64> {
        self.liveness.next_use(value, self.position, &self.regions)
    }

    fn is_live(&self, value: Value) -> bool {
        self.liveness.is_live(value, self.position, &self.regions)
    }

    fn class(&self, value: Value) -> Class {
        self.function.definitions[value.index()].class
    }

    fn bytes(class: Class) -> usize {
        match class {
            Class::Scalar => size_of::<i64>(),
            Class::Vector => T::VECTOR_BYTES,
        }
    }
}
