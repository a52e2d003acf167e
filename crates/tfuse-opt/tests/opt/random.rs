//! Seeded random functions through the whole pipeline.

use crate::compare::{Inputs, checked_passes};
use fastrand::Rng;
use itertools::{Itertools, chain};
use tfuse_eval::testing::random_tensor;
use tfuse_ir::{Binary, Builder, Conv, Function, Op, Range, Reduction, Type, Unary, Value, Window};
use tfuse_tensor::{DType, Dim, Result};

const PIPELINE: [&str; 5] = ["simplify", "decompose", "simplify", "cluster", "group"];
/// Rounding then stays far below the tolerance, even where a graph cancels most digits.
const DTYPE: DType = DType::F64;

struct Generator {
    b: Builder,
    rng: Rng,
    values: Vec<Value>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        Self { b: Builder::new(tfuse_eval::fold), rng: Rng::with_seed(seed), values: Vec::new() }
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn dim(&mut self, sizes: std::ops::Range<usize>) -> Dim {
        if self.rng.u8(..3) == 0 { self.b.fresh_dim() } else { self.rng.usize(sizes).into() }
    }

    fn constant(&mut self, shape: &[usize]) -> Result<Value> {
        self.b.literal(random_tensor(&mut self.rng, DTYPE, shape))
    }

    /// Something that broadcasts to the shape.
    fn operand(&mut self, shape: &[Dim]) -> Result<Value> {
        let fits = |own: &[Dim]| tfuse_ir::broadcast_shape(&[own, shape]).is_ok_and(|both| both == shape);
        let earlier = self.values.iter().copied().filter(|&value| fits(&self.b.shape(value).unwrap())).collect_vec();
        let axes = &shape[self.rng.usize(..=shape.len())..];
        let sizes = axes.iter().map(|dim| dim.as_size().filter(|_| self.rng.bool()).unwrap_or(1)).collect_vec();
        let special = self.pick(&[1.0, 0.0, -0.0, 2.0]);
        match self.rng.u8(..6) {
            0 => self.b.broadcast(self.b.scalar(DTYPE, special)?, shape),
            1 | 2 => self.constant(&sizes),
            _ => Ok(self.pick(&earlier)),
        }
    }

    /// Merges two axes, splits one, or inserts one.
    fn regrouped(&mut self, shape: &[Dim], axis: usize) -> Vec<Dim> {
        let mut shape = shape.to_vec();
        let factor = Dim::from(self.rng.usize(1..4));
        match shape[axis].exact_div(&factor).filter(|_| shape.len() < 5 && self.rng.bool()) {
            Some(rest) => drop(shape.splice(axis..=axis, [rest, factor])),
            None if axis > 0 => shape[axis - 1] = shape.remove(axis) * &shape[axis - 1],
            None => shape.insert(0, Dim::ONE),
        }
        shape
    }

    fn step(&mut self, x: Value) -> Result<Value> {
        let shape = self.b.shape(x)?;
        let axis = self.rng.usize(..shape.len());
        let mut order = (0..shape.len()).collect_vec();
        self.rng.shuffle(&mut order);
        let (operand, regrouped) = (self.operand(&shape)?, self.regrouped(&shape, axis));
        let binary = self.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Max]);
        let (unary, reduction) =
            (self.pick(&[Unary::Neg, Unary::Tanh]), self.pick(&[Reduction::Sum, Reduction::Product]));
        let columns = self.pick(&[4, 6]);
        let weights = self.constant(&[shape[shape.len() - 1].as_size().unwrap_or(1), columns])?;
        let amounts = (0..shape.len()).map(|at| [usize::from(at == axis).into(), Dim::ZERO]).collect();
        let b = &self.b;
        match self.rng.u8(..20) {
            0..3 => b.transpose(x, order),
            3..7 => b.reshape(x, regrouped),
            7 | 8 => b.binary(binary, x, operand),
            9 | 10 => b.binary(binary, operand, x),
            11 => b.select(b.less(x, 0.3)?, x, operand),
            12 => b.unary(unary, x),
            13 => b.reduce(reduction, x, &order[..=axis / 2]),
            14 => b.slice_axis(x, axis, Range { start: &shape[axis] - 1, step: -2, size: shape[axis].ceil_div(2) }),
            15 => b.pad(x, amounts),
            16 => b.concat(&[x, b.broadcast(operand, shape.iter())?], axis),
            17 => b.op(if self.rng.bool() { Op::Softmax } else { Op::LogSoftmax }, &[x]),
            _ if shape.len() > 1 && shape[shape.len() - 1].as_size().is_some() => b.matmul(x, weights),
            _ => b.broadcast(x, chain!([2.into()], shape.iter().cloned())),
        }
    }

    fn conv_transpose(&mut self) -> Result<Value> {
        let (groups, inputs, results) = (self.rng.usize(1..3), self.rng.usize(1..3), self.rng.usize(1..3));
        let spatial = (0..self.rng.usize(1..4)).map(|_| self.dim(1..4)).collect_vec();
        let mut window = |input: &Dim| {
            let (size, stride, dilation) = (self.rng.usize(1..4), self.rng.usize(1..4), self.rng.usize(1..3));
            let before = if self.rng.u8(..4) == 0 { input.floor_mod(3) } else { self.rng.i64(-1..5).into() };
            Window { size, stride, dilation, before, output: input * stride + self.rng.usize(..4) }
        };
        let windows = spatial.iter().map(&mut window).collect_vec();
        let filter = chain!(windows.iter().map(|window| window.size), [results, groups * inputs]).collect_vec();
        let x = self.b.param(Type::new(DTYPE, chain!([2.into()], spatial, [(groups * inputs).into()])));
        let (filter, bias) = (self.constant(&filter)?, self.constant(&[groups * results])?);
        self.b.add(self.b.op(Op::ConvTranspose(Conv { windows, groups }), &[x, filter])?, bias)
    }
}

/// A few steps from an input whose first dimension is open, and back to an open first dimension if there is one.
pub fn random_function(seed: u64) -> Function {
    let mut generator = Generator::new(seed);
    let shape = chain!([generator.b.fresh_dim()], (0..2).map(|_| generator.rng.usize(1..4).into())).collect_vec();
    let mut last = generator.b.param(Type::new(DTYPE, shape));
    for _ in 0..5 {
        generator.values.push(last);
        last = generator.step(last).unwrap();
    }
    let shape = generator.b.shape(last).unwrap();
    let order = (0..shape.len()).sorted_by_key(|&axis| shape[axis].as_size().is_some()).collect_vec();
    let result = generator.b.transpose(last, order).unwrap();
    generator.b.finish(vec![result])
}

#[test]
fn random_graphs_keep_their_answers_and_settle() {
    for seed in 0..300 {
        let mut generator = Generator::new(seed);
        let shape = (0..generator.rng.usize(2..5)).map(|_| generator.dim(1..5)).collect_vec();
        let mut last = generator.b.param(Type::new(DTYPE, shape));
        for _ in 0..12 {
            generator.values.push(last);
            last = generator.step(last).unwrap();
        }
        let results = vec![last, generator.values[generator.rng.usize(..12)]];
        let optimized = checked_passes(&generator.b.finish(results), &PIPELINE, Inputs::Ordinary).function;
        let again = tfuse_opt::run_passes(optimized.clone(), &["simplify"], None).unwrap().fired();
        assert!(again.is_empty(), "{again:?} still fire on {optimized}");
    }
}

#[test]
fn transposed_convolutions_become_one_convolution() {
    for seed in 0..60 {
        let mut generator = Generator::new(seed);
        let result = generator.conv_transpose().unwrap();
        let function = checked_passes(&generator.b.finish(vec![result]), &PIPELINE, Inputs::Ordinary).function;
        let nodes = function.body.nodes.iter().map(|&id| &function[id]);
        let conv =
            nodes.filter(|node| matches!(node.op, Op::Conv(_) | Op::ConvTranspose(_))).exactly_one().ok().unwrap();
        assert!(matches!(conv.op, Op::Conv(_)) && function.constant(conv.inputs[1]).is_some(), "{function}");
    }
}
