//! Recognising a counted loop, and what in it depends on what.

use super::batch;
use super::lists::FilledList;
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_ir::{Binary, Block, Compare, Effect, Function, Node, NodeId, Op, Value};
use tfuse_tensor::{DType, Dim, Symbol};

/// Computing for all trips at once takes memory for each. Past this many, a loop must be bounded by a tensor's size.
const MAX_UNBACKED_TRIPS: i64 = 1 << 16;

/// The same for the elements that one trip computes, where open sizes count as 1.
const MAX_ELEMENTS_PER_TRIP: i64 = 1 << 16;

pub enum Variable {
    Counter { step: i64 },
    List(FilledList),
    Carried,
}

/// The loop goes on while a counter of step 1 is below the bound.
pub struct Limit {
    pub counter: usize,
    pub bound: Value,
    pub is_inclusive: bool,
}

/// What a value of the body depends on, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Invariant,
    /// Only the number of the trip.
    Sequence,
    Varying,
}

pub struct Counted {
    pub variables: Vec<Variable>,
    pub limits: Vec<Limit>,
    /// The nodes of the condition that do not depend on the variables.
    pub before_condition: Vec<NodeId>,
    kinds: FxHashMap<Value, Kind>,
    node_kinds: FxHashMap<NodeId, Kind>,
}

impl Counted {
    pub fn analyse(function: &Function, node: &Node, uses: &[u32]) -> Option<Self> {
        let [condition, body] = &node.regions[..] else { return None };
        let steps = izip!(&body.params, &body.results).map(|(&param, &next)| step(function, param, next)).collect_vec();
        let (limits, before_condition) = limits(function, condition, &steps)?;

        let counts_from_zero = |index: Value| {
            let position = body.params.iter().position(|&param| param == index);
            position.is_some_and(|at| steps[at] == Some(1) && scalar(function, node.inputs[at]) == Some(Dim::ZERO))
        };
        let inner_symbols = inner_symbols(function, body);
        let variable = |position: usize| match steps[position] {
            Some(step) => Variable::Counter { step },
            None => FilledList::analyse(function, node, position, uses, &counts_from_zero)
                .filter(|list| {
                    !function.ty(list.item).all_dims().any(|dim| dim.mentions(|symbol| inner_symbols.contains(&symbol)))
                })
                .map_or(Variable::Carried, Variable::List),
        };
        let variables = (0..steps.len()).map(variable).collect_vec();

        let is_modest = |limit: &Limit| {
            let room = scalar(function, limit.bound)
                .zip(scalar(function, node.inputs[limit.counter]))
                .map(|(end, start)| end - start);
            room.is_some_and(|room| {
                !room.is_from_data() && room.as_constant().is_none_or(|room| room <= MAX_UNBACKED_TRIPS)
            })
        };
        let indexes_by_trip = |inner: &Node| inner.op == Op::Gather(0) && counts_from_zero(inner.inputs[1]);
        let is_backed = body.nodes.iter().any(|&id| indexes_by_trip(&function[id]));
        if !is_backed && !limits.iter().any(is_modest) {
            return None;
        }
        let kind = |step: &Option<i64>| if step.is_some() { Kind::Sequence } else { Kind::Varying };
        let kinds = izip!(body.params.iter().copied(), steps.iter().map(kind)).collect();
        let mut counted = Self { variables, limits, before_condition, kinds, node_kinds: FxHashMap::default() };
        body.nodes.iter().for_each(|&id| counted.classify(function, id, &inner_symbols));
        Some(counted)
    }

    fn kind(&self, value: Value) -> Kind {
        self.kinds.get(&value).copied().unwrap_or(Kind::Invariant)
    }

    pub fn kind_of_node(&self, id: NodeId) -> Kind {
        self.node_kinds[&id]
    }

    fn classify(&mut self, function: &Function, id: NodeId, inner_symbols: &FxHashSet<Symbol>) {
        let node = &function[id];
        let mut has_inner_sizes = false;
        function.for_each_symbol(node, &mut |symbol| has_inner_sizes |= inner_symbols.contains(&symbol));
        let kinds = node.inputs.iter().map(|&input| self.kind(input)).collect_vec();
        let kind = match kinds.iter().copied().max().unwrap_or(Kind::Invariant) {
            _ if has_inner_sizes => Kind::Varying,
            _ if matches!(node.op, Op::Check(_)) => Kind::Invariant,
            _ if node.op.is_declared() => Kind::Varying,
            // Outside the loop, it would fail even if there were no trips.
            Kind::Invariant if node.op.can_fail(function.ty(node.outputs[0]).dtype) => Kind::Varying,
            Kind::Sequence if !batch::is_possible(&node.op, &kinds) || !is_small(function, node.outputs[0]) => {
                Kind::Varying
            }
            kind => kind,
        };
        self.kinds.extend(node.outputs.iter().map(|&output| (output, kind)));
        self.node_kinds.insert(id, kind);
    }
}

pub fn scalar(function: &Function, value: Value) -> Option<Dim> {
    function.known_dims(value)?.into_iter().exactly_one().ok()
}

fn is_small(function: &Function, value: Value) -> bool {
    let fixed = function.ty(value).all_dims().filter_map(Dim::as_constant);
    fixed.fold(1, i64::saturating_mul) <= MAX_ELEMENTS_PER_TRIP && function.ty(value).dtype.is_plain()
}

fn inner_symbols(function: &Function, block: &Block) -> FxHashSet<Symbol> {
    block.nodes.iter().flat_map(|&id| &function[id].defines).chain(&block.defines).copied().collect()
}

/// What each trip adds to a variable, if it is an integer scalar and that is a constant.
fn step(function: &Function, param: Value, next: Value) -> Option<i64> {
    let (node, ty) = (function.producer(next)?, function.ty(param));
    let constant = |value: Value| scalar(function, value)?.as_constant();
    let step = match (&node.op, &node.inputs[..]) {
        (Op::Binary(Binary::Add), &[own, other] | &[other, own]) if own == param => constant(other),
        (Op::Binary(Binary::Sub), &[own, other]) if own == param => constant(other)?.checked_neg(),
        _ => None,
    };
    let is_scalar = |value: Value| function.ty(value).shape.as_ref().is_some_and(|shape| shape.is_empty());
    step.filter(|_| matches!(ty.dtype, DType::I32 | DType::I64) && is_scalar(param) && is_scalar(next))
}

/// The limits of a condition that is nothing but limits, and its invariant nodes.
fn limits(function: &Function, condition: &Block, steps: &[Option<i64>]) -> Option<(Vec<Limit>, Vec<NodeId>)> {
    let mut varying: FxHashSet<Value> = condition.params.iter().copied().collect();
    let (symbols, mut invariant) = (condition.defines.iter().copied().collect::<FxHashSet<_>>(), Vec::new());
    for &id in &condition.nodes {
        let (node, mut varies) = (&function[id], false);
        function.for_each_use(node, &mut |value| varies |= varying.contains(&value));
        function.walk_node(node, &mut |inner| {
            function.for_each_symbol(inner, &mut |symbol| varies |= symbols.contains(&symbol))
        });
        let is_pure = function.effect(node) == Effect::Pure || matches!(node.op, Op::Check(_));
        if !is_pure || varies && !matches!(node.op, Op::Compare(_) | Op::Binary(Binary::And) | Op::Reshape(_)) {
            return None;
        }
        if varies { varying.extend(&node.outputs) } else { invariant.push(id) }
    }

    let (mut pending, mut seen, mut limits) = (condition.results.clone(), FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let node = function.producer(value)?;
        match (&node.op, &node.inputs[..]) {
            _ if !seen.insert(value) => {}
            (Op::Binary(Binary::And) | Op::Reshape(_), inputs) => pending.extend(inputs),
            (Op::Const(truth), _) if truth.0.item::<bool>() == Ok(&true) => {}
            (Op::Compare(compare @ (Compare::Less | Compare::LessEqual)), &[counter, bound]) => {
                let counter = condition.params.iter().position(|&param| param == counter)?;
                let is_limit = steps[counter] == Some(1)
                    && !varying.contains(&bound)
                    && function.ty(bound).static_len() == Some(1);
                limits.push(is_limit.then_some(Limit {
                    counter,
                    bound,
                    is_inclusive: *compare == Compare::LessEqual,
                })?);
            }
            _ => return None,
        }
    }
    (!limits.is_empty()).then_some((limits, invariant))
}
