//! Turning counted loops into scans.
//!
//! What does not depend on the loop's variables moves out of it. What depends only on its counters, such as an RNN's
//! product with its inputs, moves out too, and is computed for all trips at once. Lists that the loop fills become
//! plain tensors.

mod analysis;
mod batch;
mod lists;

use super::Round;
use analysis::{Counted, Kind, Variable};
use itertools::{Itertools, chain, izip};
use rustc_hash::FxHashMap;
use tfuse_ir::{Check, Node, Op, Scan, Type, Value};
use tfuse_tensor::{Dim, Result};

pub(super) use lists::Filled;

/// For each of the body's values that depends only on counters, its values on all trips.
type Sequences = FxHashMap<Value, Value>;

impl Round<'_> {
    /// Emits a `While` as a scan, or returns `false` and emits nothing.
    pub(super) fn scan(&mut self, node: &Node) -> Result<bool> {
        let Some(counted) = Counted::analyse(self.old, node, &self.old_uses) else { return Ok(false) };
        let (old, builder, body) = (self.old, self.cx.builder, &node.regions[1]);
        let initial: Vec<Value> = self.renamed(&node.inputs);
        let trips = self.trips(node, &counted, &initial)?;

        let mut sequences = Sequences::default();
        for (variable, &param, &first, &output) in izip!(&counted.variables, &body.params, &initial, &node.outputs) {
            if let &Variable::Counter { step } = variable {
                let dtype = builder.dtype(first);
                let after = |trips: Value| builder.add(builder.mul(trips, builder.scalar(dtype, step)?)?, first);
                sequences.insert(param, after(builder.iota(dtype, &trips)?)?);
                self.rename(output, after(builder.dim_scalar(dtype, &trips)?)?);
            }
        }
        for (id, inner) in body.nodes.iter().map(|&id| (id, &old[id])) {
            match counted.kind_of_node(id) {
                Kind::Invariant => self.hoist(inner, &trips)?,
                Kind::Sequence => {
                    builder.set_origin(inner.origin.clone());
                    let operand = |input: &Value| match sequences.get(input) {
                        Some(&sequence) => batch::Operand::Sequence(sequence),
                        None => batch::Operand::Invariant(self.new_value(*input)),
                    };
                    let operands = inner.inputs.iter().map(operand).collect_vec();
                    let all = batch::apply(builder, &inner.op, &operands, old.ty(inner.outputs[0]).dims()?, &trips);
                    sequences.insert(inner.outputs[0], all.map_err(|error| error.at(&inner.origin))?);
                }
                Kind::Varying => {}
            }
        }
        builder.set_origin(node.origin.clone());
        self.emit_scan(node, &counted, &initial, &trips, &sequences)?;
        Ok(true)
    }

    /// The condition runs at least once, so all that is invariant in it can run before the loop.
    fn trips(&mut self, node: &Node, counted: &Counted, initial: &[Value]) -> Result<Dim> {
        let (old, builder) = (self.old, self.cx.builder);
        counted.before_condition.iter().try_for_each(|&id| self.node(&old[id]))?;
        builder.set_origin(node.origin.clone());
        let mut trips: Option<Dim> = None;
        for limit in &counted.limits {
            let bound = builder.dim(self.new_value(limit.bound))?;
            let room = bound - builder.dim(initial[limit.counter])? + i64::from(limit.is_inclusive);
            trips = Some(trips.map_or(room.clone(), |trips| trips.at_most(room)));
        }
        builder.named_if_long(&trips.unwrap_or_default().at_least(0))
    }

    fn hoist(&mut self, node: &Node, trips: &Dim) -> Result<()> {
        let Op::Check(check) = &node.op else { return self.node(node) };
        self.cx.set_origin(node.origin.clone());
        let margin = (trips - 1).if_negative(0, &check.margin);
        self.cx.check(Check { margin, ..check.clone() }).map_err(|error| error.at(&node.origin))
    }

    fn emit_scan(
        &mut self,
        node: &Node,
        counted: &Counted,
        initial: &[Value],
        trips: &Dim,
        sequences: &Sequences,
    ) -> Result<()> {
        let (old, builder, body) = (self.old, self.cx.builder, &node.regions[1]);
        let carried =
            counted.variables.iter().positions(|variable| matches!(variable, Variable::Carried)).collect_vec();
        let lists = counted.variables.iter().enumerate().filter_map(|(position, variable)| match variable {
            Variable::List(list) => Some((position, list)),
            _ => None,
        });
        let items = lists.clone().map(|(_, list)| list.item).filter(|item| !sequences.contains_key(item)).collect_vec();
        let results = chain(carried.iter().map(|&position| body.results[position]), items.clone()).collect_vec();
        let is_set_item =
            |inner: &Node| lists.clone().any(|(position, _)| inner.outputs[..] == [body.results[position]]);
        let varying = body.nodes.iter().filter(|&&id| counted.kind_of_node(id) == Kind::Varying).map(|&id| &old[id]);
        let nodes = varying.filter(|inner| !is_set_item(inner)).collect_vec();
        let mut used = results.clone();
        nodes.iter().for_each(|inner| old.for_each_use(inner, &mut |value| used.push(value)));
        let rows = used.into_iter().filter(|value| sequences.contains_key(value)).unique().collect_vec();

        let region = builder.region(|| {
            let params = chain(carried.iter().map(|&position| body.params[position]), rows.iter().copied());
            self.nodes(&params.collect_vec(), &body.defines, nodes.into_iter(), &results)
        })?;
        let inputs = chain(carried.iter().map(|&position| initial[position]), rows.iter().map(|row| sequences[row]));
        let stacked: Vec<Type> = items.iter().map(|&item| old.ty(item).stacked(trips)).try_collect()?;
        let types = chain(carried.iter().map(|&position| old.ty(node.outputs[position]).clone()), stacked);
        let op = Op::Scan(Scan { trips: trips.clone(), carried: carried.len() });
        let scan = Node::new(op, &inputs.collect_vec(), node.origin.clone());
        let outputs = builder.append(Node { regions: vec![region], defines: node.defines.clone(), ..scan }, types);
        izip!(&carried, &outputs).for_each(|(&position, &output)| self.rename(node.outputs[position], output));

        builder.set_origin(node.origin.clone());
        let mut stacks = outputs[carried.len()..].iter();
        for (position, list) in lists {
            let stack =
                sequences.get(&list.item).or_else(|| stacks.next()).expect("each item is a sequence or a result");
            self.fill(list, initial[position], *stack, node.outputs[position])?;
        }
        Ok(())
    }
}
