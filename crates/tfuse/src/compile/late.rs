//! Nodes that are compiled during a call, once a rank, a size or a value that they need is known.

use super::cache::Cache;
use super::{Compiler, Program};
use itertools::{Itertools, izip};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tfuse_ir::{Deferred, Function, Op, Origin, Shared, Specialised, Type};
use tfuse_tensor::{Budget, Error, Result, Tensor, TensorView};

/// For each node.
const SPECIALISATIONS: usize = 16;
/// A narrow specialisation that has served this often is likely to serve again.
const USES_BEFORE_COMPILING: usize = 4;
/// Inputs this large take the evaluator about as long as compiling one node does.
const LARGE_ELEMENTS: usize = 1 << 15;

pub struct LateNode {
    deferred: Shared<dyn Deferred>,
    origin: Origin,
    cache: Cache<Specialisation, SPECIALISATIONS>,
}

struct Specialisation {
    function: Function,
    fixed_values: Vec<(usize, Tensor)>,
    /// Whether it fixes more than ranks, so that the next call may well need another.
    is_narrow: bool,
    /// Whether generated code might round otherwise than the evaluator does.
    may_round: bool,
    uses: AtomicUsize,
    program: OnceLock<Result<Program>>,
}

impl LateNode {
    pub fn new(deferred: Shared<dyn Deferred>, origin: Origin) -> Self {
        Self { deferred, origin, cache: Cache::default() }
    }

    /// As with any host op, it is for the caller to name the node in an error.
    pub fn run(&self, inputs: Vec<Tensor>, compiler: &Compiler, budget: &Budget) -> Result<Vec<Tensor>> {
        self.run_specialised(inputs, compiler, budget).map_err(|error| {
            Error::new(error.kind(), error.to_string().trim_start_matches(&format!("{}: ", self.origin)))
        })
    }

    fn run_specialised(&self, inputs: Vec<Tensor>, compiler: &Compiler, budget: &Budget) -> Result<Vec<Tensor>> {
        let specialise = || Ok(Specialisation::new(self.deferred.specialise(&inputs)?, &inputs));
        let entry = self.cache.get_or_insert(|entry| entry.fits(&inputs), specialise)?;
        if !entry.is_worth_compiling(&inputs) {
            return tfuse_eval::run_function(&entry.function, inputs, budget);
        }
        let program = entry.program.get_or_init(|| compiler.compile(entry.function.clone()));
        program.as_ref().map_err(Clone::clone)?.run(&inputs.into_iter().map(TensorView::Owned).collect_vec(), budget)
    }
}

impl Specialisation {
    fn new(Specialised { function, fixed_values }: Specialised, inputs: &[Tensor]) -> Self {
        let fixes_size = |&param| function.ty(param).all_dims().any(|dim| dim.as_size().is_some());
        Self {
            is_narrow: !fixed_values.is_empty() || function.body.params.iter().any(fixes_size),
            may_round: may_round(&function),
            fixed_values: fixed_values.into_iter().map(|position| (position, inputs[position].clone())).collect(),
            function,
            uses: AtomicUsize::new(0),
            program: OnceLock::new(),
        }
    }

    fn fits(&self, inputs: &[Tensor]) -> bool {
        izip!(&self.function.body.params, inputs).all(|(&param, input)| has_type(input, self.function.ty(param)))
            && self.fixed_values.iter().all(|(position, value)| inputs[*position] == *value)
    }

    /// Where the two could round differently, the inputs alone decide, so that they always give the same bits.
    fn is_worth_compiling(&self, inputs: &[Tensor]) -> bool {
        !self.is_narrow
            || inputs.iter().map(Tensor::len).sum::<usize>() >= LARGE_ELEMENTS
            || !self.may_round && self.uses.fetch_add(1, Relaxed) >= USES_BEFORE_COMPILING
    }
}

/// A parameter's dimensions are sizes, or symbols that it alone has.
fn has_type(tensor: &Tensor, ty: &Type) -> bool {
    let has_shape = |dims: &tfuse_ir::Shape| {
        dims.len() == tensor.rank()
            && izip!(dims.iter(), tensor.shape()).all(|(dim, &size)| dim.as_size().is_none_or(|fixed| fixed == size))
    };
    tensor.dtype() == ty.dtype && ty.shape.as_ref().is_none_or(has_shape)
}

fn may_round(function: &Function) -> bool {
    let mut rounds = false;
    function.walk(&function.body, &mut |node| {
        let only_moves = matches!(
            node.op,
            Op::Const(_)
                | Op::Reshape(_)
                | Op::Transpose(_)
                | Op::Slice(_)
                | Op::Broadcast(_)
                | Op::Pad(_)
                | Op::Concat(_)
                | Op::Gather(_)
                | Op::Select
        );
        let mut dtypes = node.outputs.iter().map(|&output| function.ty(output).dtype);
        rounds |= !only_moves && dtypes.any(|dtype| dtype.is_float() || dtype.is_complex());
    });
    rounds
}
