//! Random programs, run natively and by a model.

use std::ops::Range;

use fastrand::Rng;
use tfuse_codegen::{Compare, Cond, Int, Kernel, Lane, Vector};

use crate::native::{address, compile, isa};

const CELLS: usize = 64;

fn lanes() -> usize {
    isa().lanes(Lane::F32)
}

/// Where a vector variable lies among all their lanes.
fn lanes_of(vector: usize) -> Range<usize> {
    vector * lanes()..(vector + 1) * lanes()
}

/// Programs assign to numbered variables. Vectors hold small whole floats, so that no NaN arises.
#[derive(Debug)]
enum Step {
    Scalar { op: u8, to: usize, from: [usize; 3], constant: i64 },
    Vector { op: u8, to: usize, from: [usize; 3], scalar: usize },
    Swap { scalars: [usize; 2], vectors: [usize; 2] },
    Loop { counter: usize, bound: Option<usize>, trips: i64, step: i64, body: Vec<Step> },
    Branch { compare: u8, operands: [usize; 2], arms: [Vec<Step>; 2] },
}

struct Generator {
    rng: Rng,
    scalars: usize,
    vectors: usize,
}

impl Generator {
    fn block(&mut self, depth: usize) -> Vec<Step> {
        let most = [3, 10, 30][self.rng.usize(..3)];
        (0..self.rng.usize(..most)).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: usize) -> Step {
        let [a, b, c, d] = [(); 4].map(|()| self.rng.usize(..self.scalars));
        let [u, v, w, x] = [(); 4].map(|()| self.rng.usize(..self.vectors));
        let constant = [0, 1, -1, 2, 3, 4, 7, 8, 9, 64, 1000, -129, 1 << 33, 0x1234_5678_9abc][self.rng.usize(..14)];
        match self.rng.u8(..if depth == 0 { 17 } else { 20 }) {
            0..8 => Step::Scalar { op: self.rng.u8(..20), to: a, from: [b, c, d], constant },
            8..16 => Step::Vector { op: self.rng.u8(..11), to: u, from: [v, w, x], scalar: a },
            16 => Step::Swap { scalars: [a, b], vectors: [u, v] },
            17 => {
                let arms = [self.block(depth - 1), self.block(depth - 1)];
                Step::Branch { compare: self.rng.u8(..4), operands: [a, b], arms }
            }
            _ => {
                let (bound, trips, step) = (self.rng.bool().then_some(b), self.rng.i64(0..5), self.rng.i64(1..3));
                Step::Loop { counter: a, bound, trips, step, body: self.block(depth - 1) }
            }
        }
    }
}

/// Marks the scalars and the vectors that `steps` assign to.
fn assigned(steps: &[Step], marks: &mut [Vec<usize>; 2]) {
    for step in steps {
        match step {
            Step::Scalar { to, .. } => marks[0].push(*to),
            Step::Vector { to, .. } => marks[1].push(*to),
            Step::Swap { scalars, vectors } => {
                marks[0].extend(scalars);
                marks[1].extend(vectors);
            }
            Step::Loop { counter, body, .. } => {
                marks[0].push(*counter);
                assigned(body, marks);
            }
            Step::Branch { arms, .. } => arms.iter().for_each(|arm| assigned(arm, marks)),
        }
    }
    for list in marks {
        list.sort_unstable();
        list.dedup();
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Model {
    scalars: Vec<i64>,
    vectors: Vec<f32>,
    integers: Vec<i64>,
    floats: Vec<f32>,
}

impl Model {
    fn run(&mut self, steps: &[Step]) {
        for step in steps {
            match *step {
                Step::Scalar { op, to, from, constant } => self.scalars[to] = self.scalar(op, from, constant),
                Step::Vector { op, to, from, scalar } => {
                    let result = self.vector(op, from, self.scalars[scalar]);
                    self.vectors[lanes_of(to)].copy_from_slice(&result);
                }
                Step::Swap { scalars: [a, b], vectors: [u, v] } => {
                    self.scalars.swap(a, b);
                    lanes_of(u).zip(lanes_of(v)).for_each(|(i, j)| self.vectors.swap(i, j));
                }
                Step::Loop { counter, bound, trips, step, ref body } => {
                    for i in (0..bound.map_or(trips, |bound| self.scalars[bound] & 3)).step_by(step as usize) {
                        self.scalars[counter] = i;
                        self.run(body);
                    }
                }
                Step::Branch { compare, operands, ref arms } => {
                    let [a, b] = operands.map(|i| self.scalars[i] & 3);
                    self.run(&arms[usize::from(![a < b, a <= b, a == b, a != b][usize::from(compare)])]);
                }
            }
        }
    }

    fn scalar(&mut self, op: u8, from: [usize; 3], constant: i64) -> i64 {
        let [a, b, c] = from.map(|i| self.scalars[i]);
        let (natural, cell) = (a & ((1 << 62) - 1), a as usize % CELLS);
        match op {
            0 | 1 => a.wrapping_add(b),
            2 => a.wrapping_sub(b),
            3 => a.wrapping_mul(b),
            4 => a.wrapping_add(constant),
            5 => a.wrapping_mul(constant),
            6 => constant.wrapping_sub(a),
            7 => natural / constant.abs().max(1),
            8 => natural % constant.abs().max(1),
            9 => natural / ((b & 255) + 1),
            10 => natural % ((b & 255) + 1),
            11 => a << (b & 63),
            12 => a >> (b & 63),
            13 => (a >> 2).min(b >> 2),
            14 => [c, b][usize::from(constant < a >> 2)],
            15 => self.integers[cell],
            16 => {
                self.integers[cell] = b;
                c
            }
            17 => a.count_ones().into(),
            18 => a.trailing_zeros().into(),
            _ => constant,
        }
    }

    fn vector(&mut self, op: u8, from: [usize; 3], scalar: i64) -> Vec<f32> {
        let ([a, b, c], cell) = (from.map(|i| &self.vectors[lanes_of(i)]), scalar as usize % CELLS);
        if op == 10 {
            self.floats[cell..][..lanes()].copy_from_slice(a);
        }
        let wrap = |x: f32| (x as i32 & 1023) as f32;
        let lane = |i: usize| match op {
            0 => wrap(a[i] + b[i]),
            1 => wrap(a[i] * b[i] + c[i]),
            2 => wrap(c[i] - a[i] * 3.0),
            3 => wrap(a[i] * self.floats[cell + i] - 5.0),
            4 => a[i].max(b[i]),
            5 => [c[i], b[i]][usize::from(a[i] < b[i])],
            6 => self.floats[cell + i],
            7 => wrap(f32::from(scalar as u8) + a[i]),
            8 => (from[0] % 3) as f32,
            _ => b[i],
        };
        (0..lanes()).map(lane).collect()
    }
}

type Variables = (Vec<Int>, Vec<Vector>);

struct Builder<'a> {
    k: &'a Kernel,
    integers: Int,
    floats: Int,
}

impl Builder<'_> {
    fn block(&self, steps: &[Step], variables: Variables) -> Variables {
        steps.iter().fold(variables, |variables, step| self.step(step, variables))
    }

    fn step(&self, step: &Step, mut all: Variables) -> Variables {
        let k = self.k;
        // Only assigned variables are carried, so that the others are invariants or bystanders.
        let mut marks = [Vec::new(), Vec::new()];
        assigned(std::slice::from_ref(step), &mut marks);
        let pick = |all: Variables| -> Variables {
            (marks[0].iter().map(|&i| all.0[i]).collect(), marks[1].iter().map(|&i| all.1[i]).collect())
        };
        let put = |mut all: Variables, some: Variables| {
            marks[0].iter().zip(some.0).for_each(|(&i, value)| all.0[i] = value);
            marks[1].iter().zip(some.1).for_each(|(&i, value)| all.1[i] = value);
            all
        };
        match *step {
            Step::Scalar { op, to, from, constant } => all.0[to] = self.scalar(op, from.map(|i| all.0[i]), constant),
            Step::Vector { op: 8, to, from, .. } => all.1[to] = k.constant(Lane::F32, (from[0] % 3) as f64),
            Step::Vector { op, to, from, scalar } => all.1[to] = self.vector(op, from.map(|i| all.1[i]), all.0[scalar]),
            Step::Swap { scalars: [a, b], vectors: [u, v] } => {
                all.0.swap(a, b);
                all.1.swap(u, v);
            }
            Step::Loop { counter, bound, trips, step, ref body } => {
                let end = bound.map_or(trips.into(), |bound| k.and(all.0[bound], 3));
                let last = k.fold(0, end, step, pick(all.clone()), |i, carried| {
                    let mut inner = put(all.clone(), carried);
                    inner.0[counter] = i;
                    pick(self.block(body, inner))
                });
                all = put(all, last);
            }
            Step::Branch { compare, operands, ref arms } => {
                let [a, b] = operands.map(|i| k.and(all.0[i], 3));
                let conds: [Cond; 4] = [k.less(a, b), k.less_equal(a, b), k.equal(a, b), k.not_equal(a, b)];
                let arm = |i: usize| pick(self.block(&arms[i], all.clone()));
                let merged = k.branch(conds[usize::from(compare)], || arm(0), || arm(1));
                all = put(all, merged);
            }
        }
        all
    }

    fn scalar(&self, op: u8, [a, b, c]: [Int; 3], constant: i64) -> Int {
        let k = self.k;
        let (natural, divisor) = (k.and(a, (1i64 << 62) - 1), k.add(k.and(b, 255), 1));
        let cell = k.add(self.integers, k.mul(k.and(a, CELLS - 1), 8));
        match op {
            0 | 1 => k.add(a, b),
            2 => k.sub(a, b),
            3 => k.mul(a, b),
            4 => k.add(a, constant),
            5 => k.mul(a, constant),
            6 => k.sub(constant, a),
            7 => k.div(natural, constant.abs().max(1)),
            8 => k.rem(natural, constant.abs().max(1)),
            9 => k.div(natural, divisor),
            10 => k.rem(natural, divisor),
            11 => k.shl(a, b),
            12 => k.shr(a, b),
            13 => k.min(k.shr(a, 2), k.shr(b, 2)),
            14 => k.choose(k.less(constant, k.shr(a, 2)), b, c),
            15 => k.load_i64(cell),
            16 => {
                k.store_i64(cell, b);
                c
            }
            17 => k.count_ones(a),
            18 => k.trailing_zeros(a),
            _ => constant.into(),
        }
    }

    fn vector(&self, op: u8, [a, b, c]: [Vector; 3], scalar: Int) -> Vector {
        let k = self.k;
        let cell = k.add(self.floats, k.shl(k.and(scalar, CELLS - 1), 2));
        let constant = |value| k.constant(Lane::F32, value);
        let wrap = |x| k.convert(k.vand(k.convert(x, Lane::I32), k.constant(Lane::I32, 1023.0)), Lane::F32);
        match op {
            0 => wrap(k.vadd(a, b)),
            1 => wrap(k.fma(a, b, c)),
            2 => wrap(k.fnma(a, constant(3.0), c)),
            3 => wrap(k.fms(a, k.load(Lane::F32, cell, lanes()), constant(5.0))),
            4 => k.vmax(a, b),
            5 => k.select(k.compare(Compare::Less, a, b), b, c),
            6 => k.load(Lane::F32, cell, lanes()),
            7 => wrap(k.vadd(k.convert(k.splat(Lane::I32, k.and(scalar, 255)), Lane::F32), a)),
            9 => b,
            _ => {
                k.store(cell, a, lanes());
                b
            }
        }
    }
}

/// The arguments are the addresses of the model's four arrays, and then the first values of its scalars.
fn build(k: &Kernel, steps: &[Step], model: &Model, kept: usize) {
    let (scalars, vectors) = (k.argument(0), k.argument(1));
    let scalar = |i: usize| if i.is_multiple_of(3) { k.argument(4 + i) } else { k.load_i64(k.add(scalars, 8 * i)) };
    let vector = |i: usize| k.load(Lane::F32, k.add(vectors, 4 * lanes() * i), lanes());
    let first =
        ((0..model.scalars.len()).map(scalar).collect(), (0..model.vectors.len() / lanes()).map(vector).collect());
    let last = Builder { k, integers: k.argument(2), floats: k.argument(3) }.block(steps, first);
    for (i, &value) in last.0.iter().enumerate().step_by(kept) {
        k.store_i64(k.add(scalars, 8 * i), value);
    }
    for (i, &value) in last.1.iter().enumerate().step_by(kept) {
        k.store(k.add(vectors, 4 * lanes() * i), value, lanes());
    }
}

fn random_case(seed: u64) -> (Vec<Step>, Model) {
    let mut rng = Rng::with_seed(seed);
    // Enough variables to spill.
    let most = 2 * isa().vector_registers();
    let (scalars, vectors) = (rng.usize(1..most), rng.usize(1..most));
    let model = Model {
        scalars: (0..scalars).map(|_| rng.i64(..)).collect(),
        vectors: (0..vectors * lanes()).map(|_| rng.u8(..).into()).collect(),
        integers: (0..CELLS + lanes()).map(|_| rng.i64(..)).collect(),
        floats: (0..CELLS + lanes()).map(|_| rng.u8(..).into()).collect(),
    };
    let depth = rng.usize(1..5);
    (Generator { rng, scalars, vectors }.block(depth), model)
}

#[test]
fn random_programs_match_the_model() {
    for seed in 0..500 {
        let (steps, before) = random_case(seed);
        // Storing only some variables leaves dead code to remove.
        let kept = 1 + seed as usize % 3;
        let mut expected = before.clone();
        expected.run(&steps);
        (0..before.scalars.len()).filter(|i| i % kept != 0).for_each(|i| expected.scalars[i] = before.scalars[i]);
        (0..before.vectors.len())
            .filter(|i| !(i / lanes()).is_multiple_of(kept))
            .for_each(|i| expected.vectors[i] = before.vectors[i]);

        let mut actual = before.clone();
        let Model { scalars, vectors, integers, floats } = &mut actual;
        let arrays = [address(scalars), address(vectors), address(integers), address(floats)];
        compile(|k| build(k, &steps, &before, kept)).run(&[&arrays, &before.scalars[..]].concat());
        assert!(actual == expected, "seed {seed}");
    }
}

#[test]
fn code_is_deterministic() {
    for seed in 0..10 {
        let (steps, model) = random_case(seed);
        let [first, second] = [(); 2].map(|()| {
            let k = Kernel::new(isa());
            build(&k, &steps, &model, 1);
            k.finish()
        });
        assert!(first == second, "seed {seed}");
    }
}
