//! Loops, branches and interleaving.

use std::collections::VecDeque;

use super::{Cond, Int, Kernel, Mask, Vector};
use crate::ir::{Block, Branch, Carry, Instruction, Loop, Merge, Statement, Value};

/// What a loop can carry from trip to trip, or a branch can give. Its shape must be the same on every path.
pub trait Carried: Sized {
    /// The same shape, with each value replaced in order.
    #[doc(hidden)]
    fn replace(&self, k: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Self;
}

impl Carried for () {
    fn replace(&self, _: &Kernel, _: &mut dyn FnMut(Value) -> Value) {}
}

impl Carried for Int {
    fn replace(&self, k: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Int {
        Int::of(f(k.value(*self)))
    }
}

impl Carried for Vector {
    fn replace(&self, _: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Vector {
        Vector { value: f(self.value), ..*self }
    }
}

impl Carried for Mask {
    fn replace(&self, k: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Mask {
        Mask(self.0.replace(k, f))
    }
}

impl<C: Carried> Carried for Vec<C> {
    fn replace(&self, k: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Self {
        self.iter().map(|item| item.replace(k, f)).collect()
    }
}

impl<A: Carried, B: Carried> Carried for (A, B) {
    fn replace(&self, k: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Self {
        (self.0.replace(k, f), self.1.replace(k, f))
    }
}

impl<A: Carried, B: Carried, C: Carried> Carried for (A, B, C) {
    fn replace(&self, k: &Kernel, f: &mut dyn FnMut(Value) -> Value) -> Self {
        (self.0.replace(k, f), self.1.replace(k, f), self.2.replace(k, f))
    }
}

impl Kernel {
    /// Runs `body` for `i = start, start + step, ..` while `i < end`, and gives the last carried value.
    pub fn fold<C: Carried>(
        &self,
        start: impl Into<Int>,
        end: impl Into<Int>,
        step: i64,
        init: C,
        body: impl FnOnce(Int, C) -> C,
    ) -> C {
        let (start, end) = (start.into(), end.into());
        let step = i32::try_from(step).ok().filter(|&step| step > 0).expect("a step is positive and below 2^31");
        match start.distance_to(end) {
            Some(..=0) => init,
            Some(distance) if distance <= step.into() => body(start, init),
            Some(_) => self.bottom_tested(start, end, step, &init, body),
            None => {
                let skipped = || init.replace(self, &mut |value| value);
                self.branch(self.less(start, end), || self.bottom_tested(start, end, step, &init, body), skipped)
            }
        }
    }

    /// A [`fold`](Self::fold) that carries nothing.
    pub fn repeat(&self, start: impl Into<Int>, end: impl Into<Int>, step: i64, body: impl FnOnce(Int)) {
        self.fold(start, end, step, (), |i, ()| body(i));
    }

    pub fn when(&self, cond: Cond, body: impl FnOnce()) {
        self.branch(cond, body, || ());
    }

    /// Registers are chosen to suit `then`, so it should be the hotter arm.
    pub fn branch<C: Carried>(&self, cond: Cond, then: impl FnOnce() -> C, otherwise: impl FnOnce() -> C) -> C {
        if let Some(holds) = cond.constant() {
            return if holds { then() } else { otherwise() };
        }
        let operands = cond.operands.map(|operand| self.visible(operand));
        let (first_arm, shape, first) = self.scope(false, then);
        let (second_arm, _, second) = self.scope(false, otherwise);
        self.assert_same_shape(&first, &second);
        let (merged, results) = self.fresh(&shape, &first);
        let merges = (0..results.len()).map(|i| Merge { sources: [first[i], second[i]], result: results[i] }).collect();
        let branch = Branch { compare: cond.compare, operands, arms: [first_arm, second_arm], merges };
        self.scopes.borrow_mut().block().push(Statement::Branch(Box::new(branch)));
        merged
    }

    /// Builds `count` chains and merges their instructions round-robin, so that their latencies overlap.
    ///
    /// No chain may touch memory that another writes. Chains that hold loops or branches stay in sequence.
    pub fn interleave<T>(&self, count: usize, mut chain: impl FnMut(usize) -> T) -> Vec<T> {
        let mut starts = Vec::with_capacity(count);
        let build = |i| {
            starts.push(self.scopes.borrow_mut().block().len());
            chain(i)
        };
        let results = (0..count).map(build).collect();
        merge_chains(self.scopes.borrow_mut().block(), &starts);
        results
    }

    fn bottom_tested<C: Carried>(
        &self,
        start: Int,
        end: Int,
        step: i32,
        init: &C,
        body: impl FnOnce(Int, C) -> C,
    ) -> C {
        let (start, end) = (self.visible(start), self.visible(end));
        let (shape, initial) = self.flatten(init);
        let (mut counter, mut current) = (start, Vec::new());
        let (body, _, next) = self.scope(true, || {
            counter = self.fresh_like(start);
            let carried;
            (carried, current) = self.fresh(&shape, &initial);
            body(Int::of(counter), carried)
        });
        self.assert_same_shape(&initial, &next);
        let (folded, results) = self.fresh(&shape, &initial);
        let carry = |i: usize| Carry { initial: initial[i], current: current[i], next: next[i], result: results[i] };
        let carries = (0..results.len()).map(carry).collect();
        let statement = Statement::Loop(Box::new(Loop { counter, start, end, step, carries, body }));
        self.scopes.borrow_mut().block().push(statement);
        folded
    }

    /// Builds a nested block, and gives it with the shape and the values of its outcome.
    fn scope<C: Carried>(&self, is_loop: bool, build: impl FnOnce() -> C) -> (Block, C, Vec<Value>) {
        self.scopes.borrow_mut().open(is_loop);
        let (shape, values) = self.flatten(&build());
        (self.scopes.borrow_mut().close(), shape, values)
    }

    /// The values of `carried`, and a copy of it whose `replace` builds nothing.
    fn flatten<C: Carried>(&self, carried: &C) -> (C, Vec<Value>) {
        let mut values = Vec::new();
        let shape = carried.replace(self, &mut |value| {
            self.scopes.borrow().assert_visible(value);
            values.push(value);
            value
        });
        (shape, values)
    }

    /// New values like `models`, both arranged as `shape` and flat.
    fn fresh<C: Carried>(&self, shape: &C, models: &[Value]) -> (C, Vec<Value>) {
        let values: Vec<Value> = models.iter().map(|&model| self.fresh_like(model)).collect();
        let mut rest = values.iter();
        (shape.replace(self, &mut |_| *rest.next().expect("the models come from the shape")), values)
    }

    fn fresh_like(&self, model: Value) -> Value {
        let mut scopes = self.scopes.borrow_mut();
        let class = scopes.definition(model).class;
        scopes.opaque(class)
    }

    fn visible(&self, int: Int) -> Value {
        self.flatten(&int).1[0]
    }

    fn assert_same_shape(&self, a: &[Value], b: &[Value]) {
        let scopes = self.scopes.borrow();
        let class = |&value| scopes.definition(value).class;
        assert!(a.iter().map(class).eq(b.iter().map(class)), "carried values differ in shape between paths");
    }
}

/// Merges the runs of `block` that begin at `starts`. A chain sits out while it waits for a value that it shares.
fn merge_chains(block: &mut Block, starts: &[usize]) {
    let &[first, _, ..] = starts else { return };
    let mut results = Vec::new();
    for statement in &block[first..] {
        let Some(instruction) = as_instruction(statement) else { return };
        results.extend(instruction.result);
    }
    // Values are numbered in order, so a short table tells which of these are still to come.
    let Some((lowest, highest)) = results.iter().min().zip(results.iter().max()) else { return };
    let place = |value: Value| value.index().wrapping_sub(lowest.index());
    let mut is_pending = vec![false; place(*highest) + 1];
    results.iter().for_each(|&result| is_pending[place(result)] = true);
    let mut chains: Vec<VecDeque<Statement>> =
        starts.iter().rev().map(|&start| block.split_off(start).into()).collect();
    while chains.iter().any(|chain| !chain.is_empty()) {
        for chain in chains.iter_mut().rev() {
            if let Some(next) = chain.front().and_then(as_instruction)
                && !next.inputs().iter().any(|&input| is_pending.get(place(input)) == Some(&true))
            {
                if let Some(result) = next.result {
                    is_pending[place(result)] = false;
                }
                block.extend(chain.pop_front());
            }
        }
    }
}

fn as_instruction(statement: &Statement) -> Option<&Instruction> {
    match statement {
        Statement::Instruction(instruction) => Some(instruction),
        Statement::Loop(_) | Statement::Branch(_) => None,
    }
}
