//! A cluster's elementwise ops and reductions as a program.

use super::{Lowering, View};
use crate::kernels::program::{Action, Program, Step, Store, lane_of};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_codegen::Lane;
use tfuse_ir::{Binary, Node, Op, Unary, Value};
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// A program, and its operands, all repeated to the cluster's shape.
pub struct Epilogue {
    pub program: Program,
    pub operands: Vec<View>,
    pub shape: Vec<Dim>,
}

impl Epilogue {
    pub fn new(shape: &[Dim]) -> Self {
        let program = Program { width: Lane::I32, steps: Vec::new(), stores: Vec::new() };
        Self { program, operands: Vec::new(), shape: shape.to_vec() }
    }

    pub fn build(lowering: &mut Lowering, nodes: &[&Node], results: &[Value], outputs: &[View]) -> Result<Self> {
        let function = lowering.function;
        let reduced = nodes.iter().find(|node| matches!(node.op, Op::Reduce(..))).map(|node| node.inputs[0]);
        let mut epilogue = Self::new(function.ty(reduced.unwrap_or(nodes[0].outputs[0])).dims()?);
        let mut steps: FxHashMap<Value, usize> = FxHashMap::default();
        for node in nodes {
            let action = match node.op {
                Op::Unary(unary) => Action::Unary(unary),
                Op::Binary(binary) => Action::Binary(binary),
                Op::Compare(compare) => Action::Compare(compare),
                Op::Select => Action::Select,
                Op::Cast(_) => Action::Cast,
                Op::Encode(codes) => Action::Encode(codes),
                Op::Reduce(reduction, _) => Action::Reduce(reduction),
                _ => Action::Anchor,
            };
            let mut inputs = Vec::new();
            for &input in node.inputs.iter().filter(|_| action != Action::Anchor) {
                let step = match (steps.get(&input), function.constant(input).and_then(scalar_bits)) {
                    (Some(&step), _) => step,
                    (None, Some(bits)) => {
                        epilogue.push(Action::Constant { bits }, Vec::new(), function.ty(input).dtype)
                    }
                    (None, None) => epilogue.load(&lowering.view(input)?),
                };
                steps.insert(input, step);
                inputs.push(step);
            }
            steps.insert(node.outputs[0], epilogue.push(action, inputs, function.ty(node.outputs[0]).dtype));
        }
        izip!(results, outputs).for_each(|(result, output)| epilogue.store(steps[result], output));
        contract(&mut epilogue.program);
        Ok(epilogue)
    }

    /// Stores one step: zero, what the kernel computed, or an operand.
    pub fn single(target: &View, step: impl FnOnce(&mut Self) -> usize) -> Self {
        let mut epilogue = Self::new(target.shape());
        let step = step(&mut epilogue);
        epilogue.store(step, target);
        epilogue
    }

    pub fn push(&mut self, action: Action, inputs: Vec<usize>, dtype: DType) -> usize {
        self.program.width = lane_of(dtype).map_or(self.program.width, Lane::integer);
        self.program.steps.push(Step { action, inputs, dtype });
        self.program.steps.len() - 1
    }

    pub fn operand(&mut self, view: &View) -> usize {
        self.operands.push(view.with(view.layout.broadcast(&self.shape)));
        self.operands.len() - 1
    }

    pub fn load(&mut self, view: &View) -> usize {
        let operand = self.operand(view);
        self.push(Action::Load(operand), Vec::new(), view.dtype)
    }

    /// Adds another program, whose anchor is the given step.
    pub fn append(&mut self, anchor: usize, program: &Program, operands: impl Iterator<Item = View>) {
        let first_operand = self.operands.len();
        self.operands.extend(operands);
        let mut steps = Vec::new();
        for Step { action, inputs, dtype } in &program.steps {
            let inputs = inputs.iter().map(|&input| steps[input]).collect();
            steps.push(match *action {
                Action::Anchor => anchor,
                Action::Load(operand) => self.push(Action::Load(first_operand + operand), inputs, *dtype),
                action => self.push(action, inputs, *dtype),
            });
        }
        let moved = |store: &Store| Store { step: steps[store.step], operand: first_operand + store.operand };
        self.program.stores.extend(program.stores.iter().map(moved));
    }

    pub fn transposed(self) -> Self {
        let operands = self.operands.iter().map(View::transposed).collect();
        Self { operands, shape: self.shape.into_iter().rev().collect(), ..self }
    }

    fn store(&mut self, step: usize, target: &View) {
        let operand = self.operand(target);
        self.program.stores.push(Store { step, operand });
    }
}

fn scalar_bits(tensor: &Tensor) -> Option<u64> {
    let is_held_in_lanes = lane_of(tensor.dtype()).is_some() || tensor.dtype() == DType::Bool;
    let bytes = tensor.bytes().ok().filter(|_| tensor.len() == 1 && is_held_in_lanes)?;
    Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// Merges each product into the sum that is its only use, unless a step that jumps could magnify the last bit.
fn contract(program: &mut Program) {
    let steps = &mut program.steps;
    let used = steps.iter().flat_map(|step| step.inputs.clone()).chain(program.stores.iter().map(|store| store.step));
    let uses = used.counts();
    let mut must_be_exact = vec![false; steps.len()];
    for index in (0..steps.len()).rev() {
        let Step { action, inputs, dtype } = steps[index].clone();
        let jumps = matches!(
            action,
            Action::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Sign) | Action::Cast | Action::Compare(_)
        );
        if matches!(action, Action::Encode(_)) {
            continue;
        }
        if jumps || must_be_exact[index] {
            inputs.iter().for_each(|&input| must_be_exact[input] = true);
            continue;
        }
        let is_product = |step: usize| steps[step].action == Action::Binary(Binary::Mul) && uses[&step] == 1;
        let (action, product, other) = match (action, &inputs[..]) {
            (Action::Binary(Binary::Add), &[a, b]) if is_product(a) => (Action::MulAdd, a, b),
            (Action::Binary(Binary::Add), &[a, b]) if is_product(b) => (Action::MulAdd, b, a),
            // With one product rounded and the other not, equal products would no longer cancel.
            (Action::Binary(Binary::Sub), &[a, b]) if is_product(a) && is_product(b) => continue,
            (Action::Binary(Binary::Sub), &[a, b]) if is_product(a) => (Action::MulSub, a, b),
            (Action::Binary(Binary::Sub), &[a, b]) if is_product(b) => (Action::SubMul, b, a),
            _ => continue,
        };
        if dtype.is_float() {
            steps[index] = Step { action, inputs: [&steps[product].inputs[..], &[other]].concat(), dtype };
        }
    }
}
