//! Brings the registers to the state that an edge of control flow must arrive in.

use super::Allocator;
use super::state::State;
use crate::ir::{Class, Value};
use crate::target::{Location, Register, Target};

/// A value that takes a new name across an edge.
#[derive(Clone, Copy)]
pub struct Handover {
    pub from: Value,
    pub to: Value,
}

#[derive(Clone, Copy)]
struct Move<'a> {
    class: Class,
    from: Location<'a>,
    to: Location<'a>,
}

impl<'a, T: Target> Allocator<'a, T> {
    pub(super) fn transfer(&mut self, goal: &State, handovers: &[Handover]) {
        let mut moves = Vec::new();
        let mut add =
            |this: &Self, value, to| moves.push(Move { class: this.class(value), from: this.location(value), to });
        for (_, held) in self.live_state().iter().filter(|(_, held)| held.dirty && !goal.is_dirty(held.value)) {
            let slot = self.slot(held.value);
            add(self, held.value, Location::Slot(slot));
        }
        for &Handover { from, to } in handovers {
            let place = goal.register_of(to).map_or_else(|| Location::Slot(self.slot(to)), Location::Register);
            add(self, from, place);
        }
        for (register, held) in goal.iter() {
            if !handovers.iter().any(|handover| handover.to == held.value) {
                add(self, held.value, Location::Register(register));
            }
        }
        moves.retain(|pending| pending.from != pending.to);
        self.move_all(moves, goal);
        self.switch_to(goal.clone());
    }

    /// Acts as if all `moves` read before any wrote.
    fn move_all(&mut self, mut moves: Vec<Move<'a>>, goal: &State) {
        while let Some(&Move { class, from, .. }) = moves.first() {
            let is_read = |location| moves.iter().any(|pending| pending.from == location);
            let spare = |class| {
                let mut registers = T::registers(class).iter().copied();
                registers.find(|&register| goal.is_free(register) && !is_read(Location::Register(register)))
            };
            if let Some(ready) = moves.iter().position(|pending| !is_read(pending.to)) {
                self.move_one(moves[ready], spare(moves[ready].class));
                moves.remove(ready);
            } else {
                // Only cycles are left. Setting one source aside opens its cycle.
                let spare = spare(class);
                let aside = spare.map_or_else(|| Location::Slot(self.temporary_slot(class)), Location::Register);
                self.move_one(Move { class, from, to: aside }, spare);
                moves.iter_mut().filter(|pending| pending.from == from).for_each(|pending| pending.from = aside);
            }
        }
    }

    fn move_one(&mut self, Move { class, from, to }: Move, spare: Option<Register>) {
        match (from, to) {
            (_, Location::Register(to)) => self.target.load(to, from),
            (Location::Register(from), Location::Slot(to)) => self.target.store(to, from),
            (_, Location::Slot(to)) => {
                let through = spare.unwrap_or(T::registers(class)[0]);
                let saved = spare.is_none().then(|| self.temporary_slot(class));
                saved.inspect(|&slot| self.target.store(slot, through));
                self.target.load(through, from);
                self.target.store(to, through);
                saved.inspect(|&slot| self.target.load(through, Location::Slot(slot)));
            }
            _ => unreachable!("values are written only to registers and slots"),
        }
    }

    /// A slot for the length of this transfer.
    fn temporary_slot(&mut self, class: Class) -> u32 {
        self.frame.claim(Self::bytes(class), self.position, self.position)
    }
}
