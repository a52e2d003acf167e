//! What rules see of the function that is being built.

use crate::cluster::Policy;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Deref;
use tfuse_ir::{Binary, Builder, Op, Unary, Value, Values};
use tfuse_tensor::{Budget, DType, Result};

/// A builder, with the questions that patterns and guards ask.
pub struct Context<'a> {
    pub(super) builder: &'a Builder,
    pub policy: Option<&'a dyn Policy>,
    /// The floats that a product has read as codes of some dtype.
    pub encoded: RefCell<FxHashMap<Value, DType>>,
    uses: FxHashMap<Value, u32>,
}

/// A copy of a node, which a rule can hold while it builds.
pub struct Matched {
    pub op: Op,
    pub inputs: Values,
}

/// What a pattern can name an op by.
pub trait Head {
    fn op(self) -> Op;
}

impl Head for Op {
    fn op(self) -> Op {
        self
    }
}

impl Head for Unary {
    fn op(self) -> Op {
        Op::Unary(self)
    }
}

impl Head for Binary {
    fn op(self) -> Op {
        Op::Binary(self)
    }
}

impl Matched {
    /// The operands, if there are `N`, in each order that gives the same result.
    pub fn orders<const N: usize>(&self) -> impl Iterator<Item = [Value; N]> {
        let operands = <[Value; N]>::try_from(&self.inputs[..]).ok();
        let swapped = operands.filter(|_| self.op.is_commutative()).map(|mut operands| {
            operands.reverse();
            operands
        });
        operands.into_iter().chain(swapped)
    }
}

impl Deref for Context<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(builder: &'a Builder, policy: Option<&'a dyn Policy>) -> Self {
        Self { builder, policy, encoded: RefCell::default(), uses: FxHashMap::default() }
    }

    /// What lies behind a view is used as often as the view, since the view may sink below each of its uses.
    pub(super) fn add_uses(&mut self, value: Value, count: u32) {
        /// Views of one kind merge, so that few stand in a row.
        const MAX_VIEWS: usize = 4;
        let total = self.uses.get(&value).map_or(count, |earlier| earlier + count);
        let function = self.builder.function();
        let behind = |&view: &Value| Some(function.producer(view).filter(|node| node.op.is_view())?.inputs[0]);
        for value in std::iter::successors(Some(value), behind).take(1 + MAX_VIEWS) {
            let uses = self.uses.entry(value).or_default();
            *uses = total.max(*uses);
        }
    }

    /// An estimate from the round before, which may guide a rule but not make it right.
    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses.get(&value).is_none_or(|&count| count <= 1)
    }

    pub fn producer_if(&self, value: Value, test: impl FnOnce(&Op) -> bool) -> Option<Matched> {
        let function = self.function();
        let node = function.producer(value).filter(|node| test(&node.op))?;
        Some(Matched { op: node.op.clone(), inputs: node.inputs.clone() })
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.function().constant(value).is_some()
    }

    /// The real number, or the boolean as 0 or 1, that all the elements of a constant are.
    pub fn uniform(&self, value: Value) -> Option<f64> {
        let tensor = self.as_constant(value)?;
        let first = tensor.part(0, &[]).ok()?;
        let (bytes, element) = (tensor.bytes().ok()?, first.bytes().ok()?);
        if bytes.chunks(element.len()).any(|other| other != element) {
            return None;
        }
        if tensor.dtype() == DType::Bool { Some(element[0].into()) } else { first.to_floats().ok()?.pop() }
    }

    /// The one element of a float constant, if it is finite.
    pub fn number(&self, value: Value) -> Option<f64> {
        let tensor = self.as_constant(value).filter(|tensor| tensor.rank() == 0 && tensor.dtype().is_float())?;
        tensor.to_floats().ok()?.pop().filter(|number| number.is_finite())
    }

    /// The two zeros differ.
    pub fn is_all(&self, value: Value, number: f64) -> bool {
        self.uniform(value).is_some_and(|own| own.to_bits() == number.to_bits())
    }

    /// Adds an op, and folds it even if that makes a larger constant, which the builder would refuse.
    pub fn fold_eagerly(&self, op: Op, inputs: &[Value]) -> Result<Value> {
        /// Above any filter of a real model.
        const MAX_BYTES: usize = 1 << 28;
        let constants: Option<Vec<_>> = inputs.iter().map(|&input| self.as_constant(input)).collect();
        let value = self.op(op.clone(), inputs)?;
        let run = |tensors| tfuse_eval::run_op(&op, tensors, &[], &Budget::with_memory(MAX_BYTES)).ok()?.pop();
        let is_open = !self.is_constant(value) && self.ty(value).static_shape().is_some();
        constants.filter(|_| is_open).and_then(run).map_or(Ok(value), |tensor| self.literal(tensor))
    }

    /// Repeats a value to the shape of another.
    pub fn like(&self, value: Value, model: Value) -> Result<Value> {
        self.broadcast(value, self.shape(model)?.iter())
    }
}
