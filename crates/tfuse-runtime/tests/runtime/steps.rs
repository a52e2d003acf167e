//! Host steps, branches, loops and the lives of slots.

use crate::*;
use std::cell::RefCell;
use std::hint::black_box;

const MIX: usize = 0;
const IS_ODD: usize = 1;
const HALVE: usize = 2;

fn arithmetic(op: usize, inputs: Vec<Tensor>) -> Tensor {
    let numbers = inputs.iter().map(|input| input.to_integer().unwrap());
    let mixed = numbers.fold(0, |mixed, number| (mixed * 31 + number) % 1021);
    match op {
        MIX => Tensor::vector(vec![mixed]),
        IS_ODD => Tensor::scalar(mixed % 2 == 1),
        _ => Tensor::vector(vec![mixed / 2]),
    }
}

fn test(input: usize, output: usize) -> Step {
    host(IS_ODD, &[input], vec![Definition::new(Slot(output), DType::Bool, None)])
}

struct Programs {
    random: fastrand::Rng,
    slots: std::ops::RangeFrom<usize>,
}

impl Programs {
    fn fresh<const N: usize>(&mut self) -> [usize; N] {
        [(); N].map(|()| self.slots.next().unwrap())
    }

    fn pick(&mut self, visible: &[usize]) -> [usize; 2] {
        [(); 2].map(|()| visible[self.random.usize(..visible.len())])
    }

    /// Steps that read any visible slots, and two results.
    fn block(&mut self, params: &[usize], outer: &[usize], depth: usize) -> Block {
        let (mut visible, mut steps) = ([outer, params].concat(), Vec::new());
        for _ in 0..self.random.usize(..5) {
            let (inputs, outputs) = (self.pick(&visible), self.fresh::<2>());
            let (action, inputs) = match self.random.u8(..if depth == 0 { 1 } else { 3 }) {
                0 => {
                    steps.push(host(MIX, &inputs, integers(&outputs[..1])));
                    visible.push(outputs[0]);
                    continue;
                }
                1 => {
                    let [flag] = self.fresh();
                    steps.push(test(inputs[0], flag));
                    (Action::Case([(); 2].map(|()| self.block(&[], &visible, depth - 1)).into()), reads(&[flag]))
                }
                _ => (self.halving_loop(&visible, depth - 1), reads(&inputs)),
            };
            steps.push(Step::new(action, inputs, integers(&outputs), "flow".into()));
            visible.extend(outputs);
        }
        Block::new(integers(params), steps, reads(&self.pick(&visible)))
    }

    /// Halves its first variable while that is odd.
    fn halving_loop(&mut self, visible: &[usize], depth: usize) -> Action {
        let [tested, unused, flag, counter, carried, halved] = self.fresh();
        let condition = Block::new(integers(&[tested, unused]), vec![test(tested, flag)], reads(&[flag]));
        let mut body = self.block(&[counter, carried], visible, depth);
        body.steps.push(host(HALVE, &[counter], integers(&[halved])));
        body.results[0] = reads(&[halved]).remove(0);
        Action::While { condition, body }
    }
}

/// What a block means, with no slot ever freed.
fn interpret(block: &Block, arguments: Vec<Tensor>, slots: &mut [Tensor]) -> Vec<Tensor> {
    let read = |operands: &[Operand], slots: &[Tensor]| {
        let slot = |operand: &Operand| if let Source::Slot(slot) = operand.source { slot.0 } else { unreachable!() };
        operands.iter().map(|operand| slots[slot(operand)].clone()).collect::<Vec<_>>()
    };
    block.params.iter().zip(arguments).for_each(|(param, tensor)| slots[param.slot.0] = tensor);
    for step in &block.steps {
        let mut values = read(&step.inputs, slots);
        match &step.action {
            Action::Host(op) => values = vec![arithmetic(*op, values)],
            Action::Case(branches) => {
                values = interpret(&branches[usize::from(!values[0].item::<bool>().unwrap())], vec![], slots);
            }
            Action::While { condition, body } => {
                while *interpret(condition, values.clone(), slots)[0].item::<bool>().unwrap() {
                    values = interpret(body, values, slots);
                }
            }
            Action::Scan { .. } | Action::Segment(_) => unreachable!(),
        }
        step.outputs.iter().zip(values).for_each(|(output, tensor)| slots[output.slot.0] = tensor);
    }
    read(&block.results, slots)
}

#[test]
fn no_slot_is_freed_before_its_last_use() {
    for seed in 0..300 {
        let body = Programs { random: fastrand::Rng::with_seed(seed), slots: 2.. }.block(&[0, 1], &[], 3);
        let inputs = [7, seed as i64].map(|input| Tensor::vector(vec![input]));
        let expected = interpret(&body, inputs.to_vec(), &mut vec![Tensor::scalar(0); 1000]);
        let (executable, budget) = (Executable::new(plan(body)).unwrap(), Budget::with_memory(1 << 20));
        let host = ops(|op, inputs, _| Ok(vec![arithmetic(op, inputs)]));
        assert_eq!(executable.run(&inputs.map(TensorView::Owned), &host, 1, &budget), Ok(expected), "seed {seed}");
        assert_eq!(budget.admit(1 << 20), Ok(()), "seed {seed}");
    }
}

#[test]
fn a_loop_changes_its_variable_in_place_through_a_branch() {
    let (goes_on, increment) = (10, 11);
    let flag = |input, output| host(goes_on, &[input], vec![Definition::new(Slot(output), DType::Bool, None)]);
    let changed = Block::new(vec![], vec![host(increment, &[3], integers(&[5]))], reads(&[5]));
    let case = Action::Case(vec![changed, Block::new(vec![], vec![], reads(&[3]))]);
    let steps = vec![flag(3, 4), Step::new(case, reads(&[4]), integers(&[6]), "case".into())];
    let condition = Block::new(integers(&[1]), vec![flag(1, 2)], reads(&[2]));
    let action = Action::While { condition, body: Block::new(integers(&[3]), steps, reads(&[6])) };
    let step = Step::new(action, reads(&[0]), integers(&[7]), "loop".into());
    let executable = Executable::new(plan(Block::new(integers(&[0]), vec![step], reads(&[7])))).unwrap();

    let host = ops(|op, mut inputs, _| {
        let elements = inputs[0].as_slice::<i64>()?;
        if op == goes_on {
            return Ok(vec![Tensor::scalar(elements[0] < 5)]);
        }
        let address = elements.as_ptr();
        inputs[0].as_slice_mut::<i64>()?[0] += 1;
        assert_eq!(inputs[0].as_slice::<i64>()?.as_ptr(), address);
        Ok(inputs)
    });
    assert_eq!(run(&executable, &[&[0, 9]], &host, &Budget::with_memory(17)), Ok(vec![vec![5, 9]]));
    let late = Budget::new(Some(std::time::Instant::now()), usize::MAX, None);
    assert_eq!(run(&executable, &[&[0]], &host, &late).unwrap_err(), "loop: the call passed its deadline");
}

#[test]
fn a_slot_that_only_another_branch_needs_is_freed_at_once() {
    let make = |slot| host(slot, &[], integers(&[slot]));
    let branches = vec![Block::new(vec![], vec![], reads(&[1])), Block::new(vec![], vec![make(2)], reads(&[2]))];
    let steps = vec![make(1), Step::new(Action::Case(branches), reads(&[0]), integers(&[3]), "case".into())];
    let executable = Executable::new(plan(Block::new(integers(&[0]), steps, reads(&[3])))).unwrap();
    let host = ops(|op, _, _| Ok(vec![Tensor::vector(vec![op as i64; 100])]));
    for (selector, made) in [(0, 1), (1, 2), (-1, 2), (7, 2)] {
        assert_eq!(run(&executable, &[&[selector]], &host, &Budget::with_memory(900)), Ok(vec![vec![made; 100]]));
    }
    let error = run(&executable, &[&[0]], &host, &Budget::with_memory(799)).unwrap_err();
    assert_eq!(error, "op 1: the call needs 800 bytes, over its memory limit of 799");
}

#[test]
fn tensors_are_held_to_their_declared_types() {
    let params = vec![vector(0, Extent::Equals(symbol(0) * 2)), vector(1, Extent::Defines(0))];
    let step = host(0, &[], vec![vector(2, Extent::Equals(symbol(0)))]);
    let executable = Executable::new(plan(Block::new(params, vec![step], reads(&[2])))).unwrap();
    let results = RefCell::new(Vec::new());
    let attempt = |inputs: &[&[i64]], tensors: Vec<Tensor>| {
        results.replace(tensors);
        run(&executable, inputs, &ops(|_, _, _| Ok(results.take())), &unlimited())
    };
    let fitting: &[&[i64]] = &[&[1, 2], &[3]];
    assert_eq!(attempt(fitting, vec![Tensor::vector(vec![4i64])]), Ok(vec![vec![4]]));
    assert_eq!(attempt(&[&[1], &[3]], vec![]).unwrap_err(), "input 0 is int64[1], not int64[2]");
    assert_eq!(attempt(fitting, vec![]).unwrap_err(), "op 0: expected 1 results, not 0");
    for (result, text) in [(Tensor::scalar(4i64), "int64[]"), (Tensor::vector(vec![4i32]), "int32[1]")] {
        assert_eq!(attempt(fitting, vec![result]).unwrap_err(), format!("op 0: result 0 is {text}, not int64[1]"));
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn denormals_are_zero_during_a_call_only() {
    let denormal = || i64::from((black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits());
    let body = Block::new(vec![], vec![host(0, &[], integers(&[0]))], reads(&[0]));
    let host = ops(|_, _, _| Ok(vec![Tensor::scalar(denormal())]));
    assert_eq!(run(&Executable::new(plan(body)).unwrap(), &[], &host, &unlimited()), Ok(vec![vec![0]]));
    assert_eq!(denormal(), 1 << 22);
}
