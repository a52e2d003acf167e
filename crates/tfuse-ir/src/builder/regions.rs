//! Branches and loops.

use super::{Builder, Scope};
use crate::{Block, Node, Op, PartialShape, Type, Value};
use itertools::{Itertools, izip};
use tfuse_tensor::{DType, Result, bail, ensure, unsupported};

/// Walks over the IR recurse into regions, so this also bounds their stack.
const MAX_NESTING: usize = 128;

/// Builds a loop's condition or its body from the loop's variables. It is called several times.
type LoopPart<'a, T> = &'a dyn Fn(&[Value]) -> Result<T>;

/// What several types have in common.
#[derive(Clone, PartialEq)]
struct Common {
    dtype: DType,
    shape: Option<PartialShape>,
    contents: Option<PartialShape>,
}

impl Common {
    fn of(ty: &Type) -> Self {
        let shape = ty.shape.as_ref().map(|shape| shape.iter().cloned().map(Some).collect());
        Self { dtype: ty.dtype, shape, contents: ty.contents.clone() }
    }

    fn join(&self, ty: &Type) -> Result<Self> {
        ensure!(self.dtype == ty.dtype, "a value is {} on one path and {} on another", self.dtype, ty.dtype);
        let join = |a: &Option<PartialShape>, b: &Option<PartialShape>| {
            let (a, b) = a.as_ref().zip(b.as_ref()).filter(|(a, b)| a.len() == b.len())?;
            Some(izip!(a.iter(), b.iter()).map(|(a, b)| a.clone().filter(|_| a == b)).collect())
        };
        let other = Self::of(ty);
        Ok(Self { shape: join(&self.shape, &other.shape), contents: join(&self.contents, &other.contents), ..other })
    }
}

impl Builder {
    /// Builds a block: `build` adds its parameters and nodes, and returns its results.
    pub fn region(&self, build: impl FnOnce() -> Result<Vec<Value>>) -> Result<Block> {
        let (results, scope) = self.scoped(build)?;
        Ok(Block { results, ..scope.block })
    }

    /// Keeps what `build` adds only if it succeeds.
    pub fn attempt<T>(&self, build: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, inner) = self.scoped(build)?;
        self.scope(|scope| {
            scope.block.nodes.extend(inner.block.nodes);
            scope.twins.extend(inner.twins);
            scope.measured.extend(inner.measured);
            scope.checked.extend(inner.checked);
        });
        Ok(result)
    }

    fn scoped<T>(&self, build: impl FnOnce() -> Result<T>) -> Result<(T, Scope)> {
        if self.scopes.borrow().len() > MAX_NESTING {
            unsupported!("calls and control flow are nested more than {MAX_NESTING} deep");
        }
        self.scopes.borrow_mut().push(Scope::default());
        let result = build();
        let scope = self.scopes.borrow_mut().pop().expect("the scope was pushed above");
        Ok((result?, scope))
    }

    fn type_for(&self, common: &Common) -> Type {
        let dims =
            |shape: &PartialShape| shape.iter().map(|dim| dim.clone().unwrap_or_else(|| self.fresh_dim())).collect();
        Type { dtype: common.dtype, shape: common.shape.as_ref().map(dims), contents: common.contents.clone() }
    }

    fn with_regions(&self, op: Op, inputs: &[Value], regions: Vec<Block>, outputs: &[Common]) -> crate::Values {
        let outputs = outputs.iter().map(|common| self.type_for(common)).collect_vec();
        let defines = self.claim_fresh_dims(&outputs);
        self.append(Node { regions, defines, ..Node::new(op, inputs, self.origin()) }, outputs)
    }

    /// An [`Op::Case`] with `count` branches. Where the selector is a constant, only its branch is built.
    pub fn case(
        &self,
        selector: Value,
        count: usize,
        branch: &dyn Fn(usize) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        ensure!(count > 0, "there is no branch to take");
        if let Some(constant) = self.as_constant(selector) {
            return branch(Op::selected_branch(&constant, count)?);
        }
        if count == 1 {
            return branch(0);
        }
        let mut regions: Vec<Block> = (0..count).map(|index| self.region(|| branch(index))).try_collect()?;
        let Ok(arity) = regions.iter().map(|region| region.results.len()).all_equal_value() else {
            bail!("the branches have different numbers of results");
        };
        // A value that every branch hands on comes from outside, and need not pass through.
        let shared = (0..arity).map(|i| regions.iter().map(|region| region.results[i]).all_equal_value().ok());
        let shared = shared.collect_vec();
        for region in &mut regions {
            region.results = without(&region.results, &shared);
        }
        let common = |i: usize| {
            let types = regions.iter().map(|region| self.ty(region.results[i])).collect_vec();
            types.iter().try_fold(Common::of(&types[0]), |common, ty| common.join(ty))
        };
        let outputs: Vec<_> = (0..regions[0].results.len()).map(common).try_collect()?;
        Ok(merged(&shared, &self.with_regions(Op::Case, &[selector], regions, &outputs)))
    }

    /// An [`Op::While`]. The variables' types are widened until the body keeps them.
    pub fn while_loop(
        &self,
        initial: &[Value],
        condition: LoopPart<Value>,
        body: LoopPart<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let part = |types: &[Common], invariant: &[Option<Value>], build: LoopPart<Vec<Value>>| {
            let params = || types.iter().map(|common| self.param(self.type_for(common))).collect_vec();
            self.region(|| build(&merged(invariant, &params())))
        };
        let checked_body = |variables: &[Value]| {
            let next = body(variables)?;
            ensure!(next.len() == initial.len(), "the loop has {} variables, not {}", initial.len(), next.len());
            Ok(next)
        };
        let types_of = |values: &[Value]| values.iter().map(|&value| Common::of(&self.ty(value))).collect_vec();

        // Weights and handles pass through the body unchanged. Seen from outside the loop, they are constants.
        let trial = part(&types_of(initial), &vec![None; initial.len()], &checked_body)?;
        let unchanged = |(&value, param, result): (&Value, &Value, &Value)| (param == result).then_some(value);
        let invariant = izip!(initial, &trial.params, &trial.results).map(unchanged).collect_vec();

        let inputs = without(initial, &invariant);
        let mut types = types_of(&inputs);
        loop {
            let body = part(&types, &invariant, &|variables| Ok(without(&checked_body(variables)?, &invariant)))?;
            let widened: Vec<_> =
                izip!(&types, &body.results).map(|(ty, &next)| ty.join(&self.ty(next))).try_collect()?;
            if widened == types {
                let condition = part(&types, &invariant, &|variables| Ok(vec![condition(variables)?]))?;
                return Ok(merged(&invariant, &self.with_regions(Op::While, &inputs, vec![condition, body], &types)));
            }
            types = widened;
        }
    }
}

/// The values at the positions that `known` leaves open.
fn without(values: &[Value], known: &[Option<Value>]) -> Vec<Value> {
    izip!(values, known).filter(|(_, known)| known.is_none()).map(|(&value, _)| value).collect()
}

/// `known`, with its gaps filled from `rest` in order.
fn merged(known: &[Option<Value>], rest: &[Value]) -> Vec<Value> {
    let mut rest = rest.iter().copied();
    known.iter().filter_map(|value| value.or_else(|| rest.next())).collect()
}

impl Op {
    /// The region that an [`Op::Case`] with `count` of them runs.
    pub fn selected_branch(selector: &tfuse_tensor::Tensor, count: usize) -> Result<usize> {
        let index = match selector.dtype() {
            DType::Bool => i64::from(!selector.item::<bool>()?),
            _ => selector.to_integer()?,
        };
        Ok(usize::try_from(index).map_or(count - 1, |index| index.min(count - 1)))
    }
}
