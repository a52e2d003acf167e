//! Building a random function, and running it both ways.

use fastrand::Rng;
use std::cell::RefCell;
use std::ops::Range;
use tfuse_codegen::Isa;
use tfuse_cpu::{Compiled, CpuPolicy};
use tfuse_eval::testing::{assert_close, random_inputs, random_tensor};
use tfuse_ir::{Builder, Function, Node, Type, Unary, Value};
use tfuse_runtime::{Caches, Edge, Executable, Host, Plan, with_guard_pages};
use tfuse_tensor::{Budget, DType, Dim, Result, Tensor, TensorView};

pub struct Case {
    builder: Builder,
    rng: RefCell<Rng>,
    /// Each symbol's value in the first run.
    symbols: RefCell<Vec<i64>>,
}

impl std::ops::Deref for Case {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl Case {
    pub fn seeded(seed: u64) -> Self {
        Self { builder: Builder::new(tfuse_eval::fold), rng: Rng::with_seed(seed).into(), symbols: RefCell::default() }
    }

    pub fn finished(self, results: Vec<Value>) -> Function {
        self.builder.finish(results)
    }

    pub fn int(&self, range: Range<usize>) -> usize {
        self.rng.borrow_mut().usize(range)
    }

    pub fn one_in(&self, count: usize) -> bool {
        self.int(0..count) == 0
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.int(0..items.len())].clone()
    }

    pub fn float_dtype(&self) -> DType {
        if self.one_in(4) { DType::F64 } else { DType::F32 }
    }

    pub fn order(&self, rank: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..rank).collect();
        self.rng.borrow_mut().shuffle(&mut order);
        order
    }

    /// A size in the range, sometimes behind a symbol. Symbols must all be made before anything else makes one.
    pub fn some_dim(&self, range: Range<usize>) -> Dim {
        let size = self.int(range);
        if self.one_in(3) { self.open_dim(size) } else { size.into() }
    }

    pub fn open_dim(&self, size: usize) -> Dim {
        self.symbols.borrow_mut().push(size as i64);
        self.fresh_dim()
    }

    pub fn input(&self, dtype: DType, shape: &[Dim]) -> Value {
        self.param(Type::new(dtype, shape))
    }

    pub fn weights(&self, dtype: DType, shape: &[usize]) -> Result<Value> {
        self.literal(random_tensor(&mut self.rng.borrow_mut(), dtype, shape))
    }

    /// An input, a transposed input, or a constant where the shape allows.
    pub fn operand(&self, dtype: DType, shape: &[Dim]) -> Result<Value> {
        if let Some(sizes) = Type::new(dtype, shape).static_shape().filter(|_| self.one_in(2)) {
            return self.weights(dtype, &sizes);
        }
        let order = if self.one_in(4) { self.order(shape.len()) } else { (0..shape.len()).collect() };
        let mut stored = shape.to_vec();
        order.iter().zip(shape).for_each(|(&axis, dim)| stored[axis] = dim.clone());
        self.transpose(self.input(dtype, &stored), order)
    }

    /// An operand that broadcasts to a value's shape.
    pub fn beside(&self, x: Value) -> Result<Value> {
        let shape = self.shape(x)?;
        let axes = &shape[self.int(0..shape.len() + 1)..];
        self.operand(
            self.dtype(x),
            &axes.iter().map(|dim| if self.one_in(3) { Dim::ONE } else { dim.clone() }).collect::<Vec<_>>(),
        )
    }

    /// A few elementwise ops on floats, as follow a layer.
    pub fn epilogue(&self, mut x: Value) -> Result<Value> {
        for _ in 0..self.int(0..4) {
            x = match self.int(0..5) {
                0 => self.add(x, self.beside(x)?),
                1 => self.mul(self.beside(x)?, x),
                2 => self.max(x, 0.0),
                3 => self.mul(x, self.unary(Unary::Sigmoid, x)?),
                _ => self.select(self.less(x, 0.0)?, self.mul(x, 0.1)?, x),
            }?;
        }
        Ok(x)
    }
}

struct Evaluator(Vec<Node>);

impl Host for Evaluator {
    fn call(&self, op: usize, inputs: Vec<Tensor>, symbols: &mut [i64], budget: &Budget) -> Result<Vec<Tensor>> {
        tfuse_eval::run_node(&self.0[op], inputs, symbols, budget)
    }
}

pub fn isa() -> Option<Isa> {
    std::env::var("TFUSE_TEST_ISA")
        .map_or(Isa::best(tfuse_runtime::has_feature), |name| Some(Isa::from_name(&name).unwrap()))
}

pub fn compile(function: &Function, caches: Caches) -> (Function, Compiled) {
    let isa = isa();
    let optimized = tfuse_opt::optimize(function.clone(), isa.map(CpuPolicy).as_ref().map(|it| it as _)).unwrap();
    let compiled = tfuse_cpu::plan_for(&optimized, isa, caches).unwrap();
    (optimized, compiled)
}

/// Checks functions from `count` seeds, each at several sizes, against guard pages at both ends, and on two threads.
pub fn check(count: u64, build: impl Fn(&Case) -> Result<Vec<Value>>) {
    check_planning(count, |plan| !plan.kernels.is_empty(), build);
}

/// As [`check`], where a good share of the plans must have what the test is about.
pub fn check_planning(count: u64, is_meant: impl Fn(&Plan) -> bool, build: impl Fn(&Case) -> Result<Vec<Value>>) {
    let count = std::env::var("TFUSE_TEST_SEEDS").map_or(count, |seeds| seeds.parse().unwrap());
    let mut meant = 0;
    for seed in 0..count {
        let case = Case::seeded(seed);
        let results = build(&case).unwrap();
        let Case { builder, rng, symbols } = case;
        let (function, mut rng, symbols) = (builder.finish(results), rng.into_inner(), symbols.into_inner());
        let caches = Caches { second: if seed % 3 == 2 { 1 << 20 } else { 512 << 10 }, ..Caches::native() };
        let (optimized, Compiled { plan, host_nodes, .. }) = compile(&function, caches);
        meant += u64::from(is_meant(&plan));
        let (executable, host) = (Executable::new(plan).unwrap(), Evaluator(host_nodes));
        for round in 0..if symbols.is_empty() { 1 } else { 3 } {
            let resized = |&size: &i64| if round == 0 { size } else { rng.i64(0..=size + 1) };
            let sizes: Vec<i64> = symbols.iter().map(resized).collect();
            let inputs = random_inputs(&mut rng, &function, &sizes);
            let _context = OnPanic(format!("seed {seed}, sizes {sizes:?}:\n{optimized:#}"));
            compare(&function, &executable, &host, inputs);
        }
    }
    assert!(meant >= count / 3 || isa().is_none(), "only {meant} of {count} plans are of the kind that is meant");
}

fn compare(function: &Function, executable: &Executable, host: &Evaluator, inputs: Vec<Tensor>) {
    let budget = Budget::with_memory(1 << 30);
    let views: Vec<_> = inputs.iter().cloned().map(TensorView::Owned).collect();
    let guarded = |edge| with_guard_pages(edge, || executable.run(&views, host, 1, &budget));
    let got = guarded(Edge::Last);
    let Ok(expected) = tfuse_eval::run_function(function, inputs, &budget) else {
        return assert!(got.is_err(), "the evaluator fails, but the kernels do not");
    };
    let got = got.unwrap();
    got.iter()
        .zip(&expected)
        .for_each(|(got, want)| assert_close(got, want, if want.dtype() == DType::F64 { 1e-11 } else { 1e-4 }));
    assert_eq!(guarded(Edge::First).unwrap(), got, "alignment changed the bits");
    assert_eq!(executable.run(&views, host, 2, &budget).unwrap(), got, "threads changed the bits");
}

struct OnPanic(String);

impl Drop for OnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}
