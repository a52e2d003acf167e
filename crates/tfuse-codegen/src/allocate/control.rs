//! Decides what the registers hold at the head of a loop and at the end of a branch.

use super::Allocator;
use super::liveness::Demand;
use super::state::{Held, State};
use super::transfer::Handover;
use crate::ir::{Block, Branch, Carry, Class, Loop, Value};
use crate::target::{RegisterSet, Target};

/// The registers that carried values leave to temporaries, in a loop that must spill anyway.
const WORKING_REGISTERS: usize = 2;

impl<T: Target> Allocator<'_, T> {
    pub(super) fn repeat(&mut self, inner: &Loop) {
        let demand = self.liveness.demand(inner);
        let handovers = |counter: Value, source: fn(&Carry) -> Value| -> Vec<Handover> {
            let carries = inner.carries.iter().map(|carry| Handover { from: source(carry), to: carry.current });
            std::iter::once(Handover { from: counter, to: inner.counter }).chain(carries).collect()
        };
        let entry = handovers(inner.start, |carry| carry.initial);
        let back_edge = handovers(inner.counter, |carry| carry.next);

        let mut head = State::empty();
        for class in [Class::Scalar, Class::Vector] {
            self.plan_head(&mut head, class, &entry, demand);
        }
        for carry in inner.carries.iter().filter(|carry| head.register_of(carry.current).is_none()) {
            // The back edge writes this slot, and the result then takes it over.
            let (from, until) = (self.position, self.liveness.lifetime(carry.result).last);
            let slot = Some(self.frame.claim(Self::bytes(self.class(carry.current)), from, until));
            (self.slots[carry.current.index()], self.slots[carry.result.index()]) = (slot, slot);
        }
        self.transfer(&head, &entry);

        let label = self.target.label();
        if !demand.holds_loops {
            self.target.align();
        }
        self.target.bind(label);
        let carried = entry.iter().filter_map(|handover| head.register_of(handover.to)).collect();
        let outer_carried = std::mem::replace(&mut self.carried, carried);
        self.hint_towards(&head, &back_edge);
        self.region(&inner.body, |this| this.transfer(&head, &back_edge));
        self.carried = outer_carried;
        let counter = head.register_of(inner.counter).expect("the counter is placed first");
        self.target.step_and_jump(counter, inner.step, self.location(inner.end), label);

        for carry in &inner.carries {
            if let Some(register) = head.register_of(carry.current) {
                self.hold(register, Held { value: carry.result, dirty: true });
            }
        }
        self.state.clear(counter);
        self.position += 1;
        self.state = self.live_state();
    }

    pub(super) fn branch(&mut self, branch: &Branch) {
        if branch.operands.iter().all(|&operand| self.register_of(operand).is_none()) {
            self.fetch(branch.operands[0], RegisterSet::default());
        }
        let (otherwise, end) = (self.target.label(), self.target.label());
        self.target.jump_unless(branch.compare, branch.operands.map(|operand| self.location(operand)), otherwise);
        let [first, second] = [0, 1].map(|arm| -> Vec<Handover> {
            branch.merges.iter().map(|merge| Handover { from: merge.sources[arm], to: merge.result }).collect()
        });

        // The first arm sets the state in which the arms meet, and the second conforms.
        let before = self.state.clone();
        self.region(&branch.arms[0], |this| {
            let mut joined = this.live_state();
            let wanted = first.iter().map(|handover| (handover.from, Held { value: handover.to, dirty: true }));
            this.place(&mut joined, &wanted.collect::<Vec<_>>(), RegisterSet::default());
            this.transfer(&joined, &first);
        });
        self.target.jump(end);

        let joined = self.switch_to(before);
        self.target.bind(otherwise);
        self.hint_towards(&joined, &second);
        self.region(&branch.arms[1], |this| this.transfer(&joined, &second));
        self.target.bind(end);
        self.position += 1;
    }

    /// Allocates the region that starts at the next position, and calls `leave` at its last.
    fn region(&mut self, block: &Block, leave: impl FnOnce(&mut Self)) {
        self.position += 1;
        self.regions.push(self.liveness.region_at(self.position));
        self.state = self.live_state();
        self.block(block);
        self.position += 1;
        leave(self);
        self.regions.pop();
    }

    /// Fills one class of registers: carried values first, then invariants, then whatever else there is room to keep.
    fn plan_head(&self, head: &mut State, class: Class, entry: &[Handover], demand: &Demand) {
        let capacity = T::registers(class).iter().filter(|&&register| !demand.clobbers.contains(register)).count();
        let pressure = demand.pressure[class as usize];
        let invariants: Vec<_> = demand.invariants.iter().filter(|used| self.class(used.value) == class).collect();
        let fits = pressure + invariants.len() <= capacity;

        let carried = entry.iter().filter(|handover| self.class(handover.to) == class);
        let carried: Vec<_> = carried
            .take(if pressure <= capacity { capacity } else { capacity - WORKING_REGISTERS })
            .map(|handover| (handover.from, Held { value: handover.to, dirty: true }))
            .collect();

        let mut room = capacity.saturating_sub(pressure.max(carried.len()));
        if invariants.iter().skip(room).any(|used| used.needs_register) {
            room = room.saturating_sub(1);
        }
        let is_invariant = |value| invariants.iter().any(|used| used.value == value);
        let mut bystanders: Vec<Value> = self.state.iter().map(|(_, held)| held.value).collect();
        bystanders.retain(|&value| self.class(value) == class && self.is_live(value) && !is_invariant(value));
        bystanders.sort_by_key(|&value| self.next_use(value));
        // Where the body may evict a value, one store before the loop saves a store on every trip.
        let keep = |value| (value, Held { value, dirty: fits && self.state.is_dirty(value) });
        let kept = invariants.iter().map(|used| used.value).chain(bystanders).take(room).map(keep);
        self.place(head, &kept.chain(carried).collect::<Vec<_>>(), demand.clobbers);
    }

    /// Gives registers in `state`, while they last, to values that each come from a source: its own where possible.
    fn place(&self, state: &mut State, wanted: &[(Value, Held)], excluded: RegisterSet) {
        let mut displaced = Vec::new();
        for &(source, held) in wanted {
            match self.register_of(source).filter(|&own| state.is_free(own) && !excluded.contains(own)) {
                Some(own) => state.set(own, held),
                None => displaced.push(held),
            }
        }
        for held in displaced {
            if let Some(register) = self.free_register(state, held.value, excluded) {
                state.set(register, held);
            }
        }
    }

    /// Asks for values to be made, or reloaded, where `goal` wants them.
    fn hint_towards(&mut self, goal: &State, handovers: &[Handover]) {
        for (register, held) in goal.iter() {
            self.hints[held.value.index()] = Some(register);
        }
        for handover in handovers {
            self.hints[handover.from.index()] = goal.register_of(handover.to);
        }
    }
}
