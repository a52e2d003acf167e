//! Loops, whose variables' types come from a fixed point.
//!
//! Each variable starts out as invariant, and is widened until the body keeps what is assumed of it. That builds the
//! body several times, which nesting would multiply. So a loop inside a body that may be thrown away is only drafted:
//! it is built once, to guess its types.

use super::Builder;
use super::regions::{Common, merged, without};
use crate::{Block, Op, Value};
use itertools::{Itertools, izip};
use std::cell::Cell;
use tfuse_tensor::{Result, ensure};

/// Builds a loop's condition or its body from the loop's variables. It is called several times.
type LoopPart<'a, T> = &'a dyn Fn(&[Value]) -> Result<T>;

#[derive(Default)]
pub(super) struct Drafting {
    /// Whether the loops that are built now may be drafts.
    is_allowed: Cell<bool>,
    drafts_made: Cell<usize>,
}

impl Drafting {
    /// Also tells whether what was built holds a draft.
    fn allowing<T>(&self, is_allowed: bool, build: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        let (was_allowed, made_before) = (self.is_allowed.replace(is_allowed), self.drafts_made.get());
        let built = build();
        self.is_allowed.set(was_allowed);
        Ok((built?, is_allowed && self.drafts_made.get() > made_before))
    }
}

/// What is assumed of a loop's variables so far.
struct Variables<'a> {
    builder: &'a Builder,
    initial: &'a [Value],
    /// The initial values of those that never change. The body takes them from outside, so weights stay constants.
    invariant: Vec<Option<Value>>,
    types: Vec<Common>,
    outer_symbols: usize,
}

impl<'a> Variables<'a> {
    fn new(builder: &'a Builder, initial: &'a [Value]) -> Self {
        let outer_symbols = builder.function().symbol_count();
        let types = initial.iter().map(|&value| Common::of(&builder.ty(value), outer_symbols)).collect();
        Self { builder, initial, invariant: initial.iter().copied().map(Some).collect(), types, outer_symbols }
    }

    fn varying_types(&self) -> Vec<Common> {
        izip!(&self.types, &self.invariant).filter(|(_, value)| value.is_none()).map(|(ty, _)| ty.clone()).collect()
    }

    fn region(&self, build: impl FnOnce(&[Value]) -> Result<Vec<Value>>) -> Result<Block> {
        let param = |ty: &Common| self.builder.param(self.builder.type_for(ty));
        self.builder.region(|| build(&merged(&self.invariant, &self.varying_types().iter().map(param).collect_vec())))
    }

    /// Builds the body for the first turn, with a parameter for every variable.
    fn first_turn(&mut self, body: LoopPart<Vec<Value>>) -> Result<Block> {
        let (builder, mut given) = (self.builder, Vec::new());
        let block = builder.region(|| {
            for &value in self.initial {
                let param = builder.param(builder.ty(value));
                // Floats decide no type, and folding them would only take time.
                given.push(if builder.dtype(value).is_float() { param } else { value });
            }
            body(&given)
        })?;
        self.widen(&given, &block.results)?;
        Ok(block)
    }

    /// Allows for a turn that makes `next` of `given`, and tells whether that was allowed for already.
    fn widen(&mut self, given: &[Value], next: &[Value]) -> Result<bool> {
        ensure!(next.len() == given.len(), "the loop has {} variables, not {}", given.len(), next.len());
        let mut is_stable = true;
        for (invariant, ty, given, next) in izip!(&mut self.invariant, &mut self.types, given, next) {
            let wider = ty.join(&Common::of(&self.builder.ty(*next), self.outer_symbols))?;
            is_stable &= wider == *ty;
            *ty = wider;
            if given != next {
                is_stable &= invariant.take().is_none();
            }
        }
        Ok(is_stable)
    }
}

impl Builder {
    /// An [`Op::While`].
    pub fn while_loop(
        &self,
        initial: &[Value],
        condition: LoopPart<Value>,
        body: LoopPart<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let (drafting, mut variables) = (&self.drafting, Variables::new(self, initial));
        let (first_turn, _) = drafting.allowing(true, || variables.first_turn(body))?;
        if drafting.is_allowed.get() {
            drafting.drafts_made.update(|count| count + 1);
            let outputs = self.with_regions(Op::While, initial, vec![first_turn], &variables.types);
            return Ok(izip!(variables.invariant, outputs).map(|(kept, output)| kept.unwrap_or(output)).collect());
        }
        let mut may_draft = true;
        let mut body = loop {
            let (block, holds_draft) = drafting.allowing(may_draft, || variables.region(body))?;
            let is_stable = variables.widen(&merged(&variables.invariant, &block.params), &block.results)?;
            if is_stable && !holds_draft {
                break block;
            }
            may_draft = !is_stable;
        };
        let invariant = &variables.invariant;
        body.results = without(&body.results, invariant);
        let regions = vec![variables.region(|values| Ok(vec![condition(values)?]))?, body];
        let outputs = self.with_regions(Op::While, &without(initial, invariant), regions, &variables.varying_types());
        Ok(merged(invariant, &outputs))
    }
}
