//! Regions, and branches.

use super::{Builder, Scope};
use crate::{Block, Contents, Node, Op, Type, Value, Values};
use itertools::{Itertools, izip};
use tfuse_tensor::{DType, Dim, Result, bail, ensure, unsupported};

/// Walks over the IR recurse into regions, so this also bounds their stack.
const MAX_NESTING: usize = 128;

/// What several types have in common.
#[derive(Clone, PartialEq)]
pub(super) struct Common {
    dtype: DType,
    shape: Contents,
    contents: Contents,
}

impl Common {
    /// A type as it is seen where only the first `symbol_count` symbols exist.
    pub(super) fn of(ty: &Type, symbol_count: usize) -> Self {
        let is_visible = |dim: &Dim| !dim.mentions(|symbol| symbol.index as usize >= symbol_count);
        let seen = |known: &Contents| match known.shape() {
            Some(shape) => Contents::Shaped(shape.iter().map(|dim| dim.clone().filter(is_visible)).collect()),
            None => known.clone(),
        };
        Self { dtype: ty.dtype, shape: seen(&Contents::like(ty.shape.as_deref())), contents: seen(&ty.contents) }
    }

    pub(super) fn join(&self, other: &Self) -> Result<Self> {
        let dtype = self.dtype;
        ensure!(dtype == other.dtype, "a value is {dtype} on one path and {} on another", other.dtype);
        Ok(Self { dtype, shape: self.shape.join(&other.shape), contents: self.contents.join(&other.contents) })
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

    pub(super) fn type_for(&self, common: &Common) -> Type {
        let dim = |dim: &Option<Dim>| dim.clone().unwrap_or_else(|| self.fresh_dim());
        let shape = common.shape.shape().map(|shape| shape.iter().map(dim).collect());
        Type { dtype: common.dtype, shape, contents: common.contents.clone() }
    }

    pub(super) fn with_regions(&self, op: Op, inputs: &[Value], regions: Vec<Block>, outputs: &[Common]) -> Values {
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
        let outer_symbols = self.function().symbol_count();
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
            let types =
                regions.iter().map(|region| Common::of(&self.ty(region.results[i]), outer_symbols)).collect_vec();
            types.iter().try_fold(types[0].clone(), |common, other| common.join(other))
        };
        let outputs: Vec<_> = (0..regions[0].results.len()).map(common).try_collect()?;
        Ok(merged(&shared, &self.with_regions(Op::Case, &[selector], regions, &outputs)))
    }
}

/// The values at the positions that `known` leaves open.
pub(super) fn without(values: &[Value], known: &[Option<Value>]) -> Vec<Value> {
    izip!(values, known).filter(|(_, known)| known.is_none()).map(|(&value, _)| value).collect()
}

/// `known`, with its gaps filled from `rest` in order.
pub(super) fn merged(known: &[Option<Value>], rest: &[Value]) -> Vec<Value> {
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
