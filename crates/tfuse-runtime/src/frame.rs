//! One call's slots and symbols, and the walk over its steps.

use crate::executable::Call;
use crate::profile::Site;
use crate::typing::conform;
use crate::{Action, Block, Definition, Extent, Operand, Slot, Source, Step, segment};
use smallvec::SmallVec;
use std::time::Instant;
use tfuse_tensor::{DType, Dim, Error, Result, Shape, Tensor, TensorView};

/// A host step that handles this many bytes takes far longer than a look at the clock.
const SLOW_STEP_BYTES: usize = 1 << 16;

pub(crate) struct Frame<'a> {
    call: &'a Call<'a>,
    slots: Vec<Option<Content<'a>>>,
    symbols: Vec<i64>,
    /// The bytes that this frame holds against the budget.
    charged: usize,
}

enum Content<'a> {
    Input(&'a TensorView<'a>),
    Held(Held),
}

/// A tensor, and its part of [`Frame::charged`]. A second reference to the same elements costs nothing.
struct Held {
    tensor: Tensor,
    charge: usize,
}

impl Held {
    fn shared(tensor: &Tensor) -> Self {
        Self { tensor: tensor.clone(), charge: 0 }
    }
}

impl<'a> Frame<'a> {
    pub(crate) fn new(call: &'a Call<'a>) -> Self {
        let plan = &call.executable.plan;
        let slots = std::iter::repeat_with(|| None).take(plan.slot_count).collect();
        Self { call, slots, symbols: vec![0; plan.symbol_count], charged: 0 }
    }

    pub(crate) fn run(&mut self, inputs: &'a [TensorView<'a>]) -> Result<Vec<Tensor>> {
        let body = &self.call.executable.plan.body;
        conform("input", &body.params, inputs.iter().map(|input| (input.dtype(), input.shape())), &mut self.symbols)?;
        for (param, input) in body.params.iter().zip(inputs) {
            self.slots[param.slot.0] = Some(Content::Input(input));
        }
        self.steps(body)?;
        Ok(self.take_tensors(&body.results)?.0)
    }

    fn steps(&mut self, block: &Block) -> Result<()> {
        for step in &block.steps {
            match &step.action {
                Action::Host(op) => self.host(step, *op).map_err(at(step))?,
                Action::Case(branches) => self.case(step, branches)?,
                Action::While { condition, body } => self.repeat(step, condition, body)?,
                Action::Scan { trips, carried, body } => self.scan(step, trips, *carried, body)?,
                Action::Segment(index) => self.segment(step, *index)?,
            }
            step.frees.iter().for_each(|&slot| self.free(slot));
        }
        Ok(())
    }

    fn host(&mut self, step: &Step, op: usize) -> Result<()> {
        let Call { host, budget, profile, .. } = *self.call;
        let timer = profile.map(|profile| (profile, Instant::now()));
        let (inputs, input_charge) = self.take_tensors(&step.inputs)?;
        let results = host.call(op, inputs, &mut self.symbols, budget)?;
        self.release(input_charge);
        let charged_before = self.charged;
        self.conform("result", &step.outputs, results.iter())?;
        for (output, tensor) in step.outputs.iter().zip(results).filter(|(output, _)| output.is_used) {
            self.store(output.slot, tensor)?;
        }
        if let Some((profile, start)) = timer {
            profile.record_host(start, Site::Host(op), &step.label);
        }
        if input_charge + (self.charged - charged_before) >= SLOW_STEP_BYTES { budget.check_time() } else { Ok(()) }
    }

    fn case(&mut self, step: &Step, branches: &[Block]) -> Result<()> {
        let branch = self.scalar(&step.inputs, |selector| selected(selector, branches)).map_err(at(step))?;
        for &slot in step.frees.iter().filter(|slot| branch.consumes.binary_search(slot).is_err()) {
            self.free(slot);
        }
        self.steps(branch)?;
        let mut results = Vec::with_capacity(branch.results.len());
        self.take_all(&branch.results, &mut results).map_err(at(step))?;
        self.define("result", &step.outputs, &mut results).map_err(at(step))
    }

    fn repeat(&mut self, step: &Step, condition: &Block, body: &Block) -> Result<()> {
        let mut variables = Vec::with_capacity(step.inputs.len());
        self.take_all(&step.inputs, &mut variables).map_err(at(step))?;
        loop {
            self.call.budget.check_time().map_err(at(step))?;
            self.share(&condition.params, &variables).map_err(at(step))?;
            self.steps(condition)?;
            if !self.scalar(&condition.results, |goes_on| goes_on.item::<bool>().copied()).map_err(at(step))? {
                return self.define("result", &step.outputs, &mut variables).map_err(at(step));
            }
            self.define("loop variable", &body.params, &mut variables).map_err(at(step))?;
            self.steps(body)?;
            self.take_all(&body.results, &mut variables).map_err(at(step))?;
        }
    }

    fn scan(&mut self, step: &Step, trips: &Dim, carried: usize, body: &Block) -> Result<()> {
        let mut variables = Vec::with_capacity(step.inputs.len());
        self.take_all(&step.inputs, &mut variables).map_err(at(step))?;
        let sequences = variables.split_off(carried);
        let stacks = step.outputs[carried..].iter().map(|output| self.zeros(output));
        let mut stacks = stacks.collect::<Result<Vec<_>>>().map_err(at(step))?;
        for trip in 0..trips.evaluate_size(&self.symbols).map_err(at(step))? {
            self.call.budget.check_time().map_err(at(step))?;
            for sequence in &sequences {
                variables.push(Held { tensor: sequence.tensor.row(trip).map_err(at(step))?, charge: 0 });
            }
            self.define("loop variable", &body.params, &mut variables).map_err(at(step))?;
            self.steps(body)?;
            self.take_all(&body.results, &mut variables).map_err(at(step))?;
            for (stack, row) in stacks.iter_mut().zip(variables.drain(carried..)) {
                stack.tensor.set_row(trip, &row.tensor).map_err(at(step))?;
                self.release(row.charge);
            }
        }
        self.release(sequences.iter().map(|sequence| sequence.charge).sum());
        variables.append(&mut stacks);
        self.define("result", &step.outputs, &mut variables).map_err(at(step))
    }

    /// A tensor for an output whose shape is known before its step runs.
    fn zeros(&mut self, output: &Definition) -> Result<Held> {
        let size = |extent: &Extent| match extent {
            Extent::Equals(dim) => dim.evaluate_size(&self.symbols),
            Extent::Defines(_) => Err(Error::invalid("the shape of a scan's rows is not known before it runs")),
        };
        let shape: Shape = output.shape.iter().flatten().map(size).collect::<Result<_>>()?;
        self.call.budget.admit_tensor(output.dtype, &shape)?;
        let tensor = Tensor::zeros(output.dtype, &shape)?;
        Ok(Held { charge: self.charge(tensor.byte_size())?, tensor })
    }

    fn segment(&mut self, step: &Step, index: usize) -> Result<()> {
        let mut inputs = SmallVec::<[&[u8]; 8]>::new();
        for &slot in self.call.executable.bindings[index].input_slots() {
            inputs.push(match &self.slots[slot.0] {
                Some(Content::Input(view)) => view.bytes()?,
                Some(Content::Held(held)) => held.tensor.bytes()?,
                None => return Err(at(step)(empty(slot))),
            });
        }
        let outputs = segment::run(self.call, index, &step.label, &inputs, &self.symbols)?;
        drop(inputs);
        outputs.into_iter().try_for_each(|(slot, tensor)| self.store(slot, tensor)).map_err(at(step))
    }

    fn conform<'t>(
        &mut self,
        role: &str,
        definitions: &[Definition],
        tensors: impl ExactSizeIterator<Item = &'t Tensor> + Clone,
    ) -> Result<()> {
        conform(role, definitions, tensors.map(|tensor| (tensor.dtype(), tensor.shape())), &mut self.symbols)
    }

    /// Moves the values into the definitions' slots.
    fn define(&mut self, role: &str, definitions: &[Definition], values: &mut Vec<Held>) -> Result<()> {
        self.conform(role, definitions, values.iter().map(|held| &held.tensor))?;
        for (definition, held) in definitions.iter().zip(values.drain(..)) {
            if definition.is_used {
                self.slots[definition.slot.0] = Some(Content::Held(held));
            } else {
                self.release(held.charge);
            }
        }
        Ok(())
    }

    /// Shows a loop's variables to its condition.
    fn share(&mut self, params: &[Definition], variables: &[Held]) -> Result<()> {
        self.conform("loop variable", params, variables.iter().map(|held| &held.tensor))?;
        for (param, held) in params.iter().zip(variables).filter(|(param, _)| param.is_used) {
            self.slots[param.slot.0] = Some(Content::Held(Held::shared(&held.tensor)));
        }
        Ok(())
    }

    /// Reads the one operand that steers a branch or a loop.
    fn scalar<T>(&mut self, operands: &[Operand], read: impl FnOnce(&Tensor) -> Result<T>) -> Result<T> {
        let [operand] = operands else { return Err(Error::invalid("control flow is steered by exactly one value")) };
        let held = self.take(operand)?;
        self.release(held.charge);
        read(&held.tensor)
    }

    fn take_all(&mut self, operands: &[Operand], values: &mut Vec<Held>) -> Result<()> {
        operands.iter().try_for_each(|operand| self.take(operand).map(|held| values.push(held)))
    }

    /// The operands' tensors, and the sum of their charges.
    fn take_tensors(&mut self, operands: &[Operand]) -> Result<(Vec<Tensor>, usize)> {
        let (mut tensors, mut charge) = (Vec::with_capacity(operands.len()), 0);
        for operand in operands {
            let held = self.take(operand)?;
            tensors.push(held.tensor);
            charge += held.charge;
        }
        Ok((tensors, charge))
    }

    fn take(&mut self, operand: &Operand) -> Result<Held> {
        let mut held = match operand.source {
            Source::Constant(index) => Held::shared(&self.call.executable.plan.constants[index]),
            Source::Slot(slot) => self.take_slot(slot, operand.is_last_use)?,
        };
        if let Some(dims) = &operand.shape {
            let shape: Shape = dims.iter().map(|dim| dim.evaluate_size(&self.symbols)).collect::<Result<_>>()?;
            held.tensor = held.tensor.reshaped(&shape)?;
        }
        Ok(held)
    }

    fn take_slot(&mut self, slot: Slot, is_last_use: bool) -> Result<Held> {
        let held = match self.slots[slot.0].take() {
            Some(Content::Held(held)) => held,
            Some(Content::Input(TensorView::Owned(tensor))) => Held::shared(tensor),
            Some(Content::Input(borrowed)) => {
                let charge = self.charge(borrowed.bytes()?.len())?;
                Held { tensor: borrowed.to_tensor()?, charge }
            }
            None => return Err(empty(slot)),
        };
        if is_last_use {
            return Ok(held);
        }
        let shared = Held::shared(&held.tensor);
        self.slots[slot.0] = Some(Content::Held(held));
        Ok(shared)
    }

    fn store(&mut self, slot: Slot, tensor: Tensor) -> Result<()> {
        let charge = self.charge(tensor.byte_size())?;
        self.slots[slot.0] = Some(Content::Held(Held { tensor, charge }));
        Ok(())
    }

    fn free(&mut self, slot: Slot) {
        if let Some(Content::Held(held)) = self.slots[slot.0].take() {
            self.release(held.charge);
        }
    }

    fn charge(&mut self, bytes: usize) -> Result<usize> {
        self.call.budget.hold(bytes)?;
        self.charged += bytes;
        Ok(bytes)
    }

    fn release(&mut self, bytes: usize) {
        self.call.budget.release(bytes);
        self.charged -= bytes;
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        self.release(self.charged);
    }
}

fn selected<'a>(selector: &Tensor, branches: &'a [Block]) -> Result<&'a Block> {
    let index = match selector.dtype() {
        DType::Bool => i64::from(!selector.item::<bool>()?),
        _ => selector.to_integer()?,
    };
    let branch = usize::try_from(index).ok().and_then(|index| branches.get(index));
    branch.or(branches.last()).ok_or_else(|| Error::invalid("there is no branch to take"))
}

fn at(step: &Step) -> impl Fn(Error) -> Error {
    |error| error.at(&step.label)
}

fn empty(slot: Slot) -> Error {
    Error::invalid(format_args!("the plan reads slot {} while it is empty", slot.0))
}
