//! A proof that a function treats the rows of its inputs apart, so that calls may be joined into one.
//!
//! Each value is either *shared*, and owes nothing to the rows or to their number, or has the rows along one axis.

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_ir::{Block, Function, Node, Op, Range, Value};
use tfuse_tensor::{Dim, Error, Result, Symbol, bail, ensure};

/// Succeeds if row `i` of each result depends on row `i` of the parameters alone. The error says why that is in doubt.
pub fn prove_rows_independent(function: &Function) -> Result<()> {
    let Block { params, results, .. } = &function.body;
    let first = |value: &Value| function.ty(*value).shape.as_ref()?.first()?.as_symbol();
    let Some(batch) = params.first().and_then(first).filter(|&batch| params.iter().all(|x| first(x) == Some(batch)))
    else {
        bail!("its inputs do not share an open first dimension")
    };
    let mut proof = Proof { function, batch, rows: FxHashMap::default() };
    ensure!(params.iter().all(|&x| proof.set(x, Some(Rows::along(0))).is_some()), "an input has the batch size twice");
    proof.block(&function.body)?;
    let has_rows = |result: &Value| first(result) == Some(batch) && proof.of(*result) == Some(Rows::along(0));
    ensure!(results.iter().all(has_rows), "an output lacks a row for each row of the inputs");
    Ok(())
}

/// The axis is `repeats` times over the rows in order, each with the same number of positions.
#[derive(Clone, PartialEq)]
struct Rows {
    axis: usize,
    repeats: Dim,
}

impl Rows {
    fn along(axis: usize) -> Self {
        Self { axis, repeats: Dim::ONE }
    }

    fn at(&self, axis: usize) -> Self {
        Self { axis, repeats: self.repeats.clone() }
    }
}

/// Its methods give `None` where the proof fails.
struct Proof<'f> {
    function: &'f Function,
    batch: Symbol,
    /// Shared values are absent.
    rows: FxHashMap<Value, Rows>,
}

impl Proof<'_> {
    fn of(&self, value: Value) -> Option<Rows> {
        self.rows.get(&value).cloned()
    }

    fn shape(&self, value: Value) -> &[Dim] {
        self.function.ty(value).shape.as_deref().unwrap_or_default()
    }

    fn varies(&self, dim: &Dim) -> bool {
        dim.mentions(|symbol| symbol == self.batch)
    }

    /// Notes where a value has its rows, if its type bears that out.
    fn set(&mut self, value: Value, rows: Option<Rows>) -> Option<()> {
        let varying = self.function.ty(value).all_dims().filter(|dim| self.varies(dim)).count();
        let Some(rows) = rows else { return (varying == 0).then_some(()) };
        let positions = self.shape(value).get(rows.axis)?.exact_div(&(Dim::from(self.batch) * &rows.repeats))?;
        (varying == 1 && !self.varies(&positions)).then(|| _ = self.rows.insert(value, rows))
    }

    fn copy(&mut self, from: &[Value], to: &[Value]) -> Option<()> {
        izip!(from, to).try_for_each(|(&from, &to)| self.set(to, self.of(from)))
    }

    fn agree(&self, a: &[Value], b: &[Value]) -> Option<()> {
        izip!(a, b).all(|(&a, &b)| self.of(a) == self.of(b)).then_some(())
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        for node in block.nodes.iter().map(|&id| &self.function[id]) {
            let doubt = |what| Error::invalid(format_args!("{} may {what}", node.origin));
            if self.function.changes_state(node) {
                return Err(doubt("change state"));
            }
            let mixes = || doubt("mix rows");
            self.enter(node).ok_or_else(mixes)?;
            node.regions.iter().try_for_each(|region| self.block(region))?;
            self.leave(node).ok_or_else(mixes)?;
        }
        Ok(())
    }

    /// Places the rows in the parameters of a node's regions.
    fn enter(&mut self, node: &Node) -> Option<()> {
        let Op::Scan(scan) = &node.op else {
            return node.regions.iter().try_for_each(|region| self.copy(&node.inputs, &region.params));
        };
        let (inputs, params) = (scan.split(&node.inputs).ok()?, scan.split(&node.regions[0].params).ok()?);
        self.copy(inputs.0, params.0)?;
        for (&sequence, &item) in izip!(inputs.1, params.1) {
            let rows = match self.of(sequence) {
                Some(rows) => Some(rows.at(rows.axis.checked_sub(1)?)),
                None => None,
            };
            self.set(item, rows)?;
        }
        (!self.varies(&scan.trips)).then_some(())
    }

    /// Places the rows in a node's outputs.
    fn leave(&mut self, node: &Node) -> Option<()> {
        let is_shared = |values: &[Value]| values.iter().all(|value| !self.rows.contains_key(value));
        match (&node.op, &node.regions[..]) {
            (Op::Case, [first, others @ ..]) => {
                others.iter().try_for_each(|other| self.agree(&first.results, &other.results))?;
                self.copy(&first.results, &node.outputs)
            }
            (Op::While, [_, body]) => {
                self.agree(&node.inputs, &body.results).and(self.copy(&node.inputs, &node.outputs))
            }
            (Op::Scan(scan), [body]) => {
                let (results, outputs) = (scan.split(&body.results).ok()?, scan.split(&node.outputs).ok()?);
                self.agree(&node.inputs, results.0)?;
                self.copy(results.0, outputs.0)?;
                izip!(results.1, outputs.1)
                    .try_for_each(|(&item, &stack)| self.set(stack, self.of(item).map(|rows| rows.at(rows.axis + 1))))
            }
            // A call that fails alone must not pass as part of a batch.
            (Op::Check(check), _) => {
                let one_more = |symbol| Dim::from(symbol) + i64::from(symbol == self.batch);
                (!self.varies(&check.margin) || check.margin.substitute(&one_more).is_at_least(0)).then_some(())
            }
            (Op::Broadcast(shape), _) if is_shared(&node.inputs) => {
                let axis = shape.iter().position(|dim| self.varies(dim));
                let own = axis.and_then(|axis| self.shape(node.inputs[0]).iter().rev().nth(shape.len() - 1 - axis));
                own.is_none_or(|size| size.is(1)).then(|| self.set(node.outputs[0], axis.map(Rows::along)))?
            }
            (op, []) if is_shared(&node.inputs) => {
                op.dims().into_iter().all(|dim| !self.varies(dim)).then_some(())?;
                node.outputs.iter().try_for_each(|&output| self.set(output, None))
            }
            (_, []) if node.defines.is_empty() => {
                let mut placed = node.inputs.iter().enumerate().filter_map(|(position, &input)| {
                    self.rows.get(&input).map(|rows| self.through(node, position, rows))
                });
                let rows = placed.all_equal_value().ok()??;
                node.outputs.iter().try_for_each(|&output| self.set(output, Some(rows.clone())))
            }
            _ => None,
        }
    }

    /// Where the rows of one input are in the node's outputs.
    fn through(&self, node: &Node, position: usize, rows: &Rows) -> Option<Rows> {
        let (input, axis) = (self.shape(node.inputs[position]), rows.axis);
        let output = node.outputs.first().map_or(input, |&output| self.shape(output));
        let varying_attributes = node.op.dims().into_iter().filter(|dim| self.varies(dim)).count();
        let aligned = || (axis + output.len()).checked_sub(input.len());
        let to = match &node.op {
            Op::Reshape(shape) => {
                let to = shape.iter().position(|dim| self.varies(dim))?;
                let outer = input[..axis].iter().product::<Dim>() * &rows.repeats;
                return Some(Rows { axis: to, repeats: outer.exact_div(&shape[..to].iter().product())? });
            }
            Op::Broadcast(_) => aligned()?,
            Op::Slice(ranges) if ranges[axis] == Range::whole(&input[axis]) && varying_attributes == 1 => axis,
            _ if varying_attributes > 0 => return None,
            Op::Transpose(order) => order.iter().position(|&from| from == axis)?,
            Op::Pad(amounts) if amounts[axis].iter().all(|amount| amount.is(0)) => axis,
            Op::Concat(joined) if *joined != axis => axis,
            Op::Gather(picked) if position == 1 => picked + axis,
            Op::Gather(picked) if axis < *picked => axis,
            Op::Gather(picked) if axis > *picked => aligned()?,
            Op::Reduce(_, axes) if !axes.contains(&axis) => axis,
            Op::Softmax | Op::LogSoftmax if axis + 1 < input.len() => axis,
            // The sum runs over the left operand's last axis, and the right's last but one.
            Op::MatMul if axis + 1 + position != input.len() => aligned()?,
            Op::Conv(_) | Op::ConvTranspose(_) | Op::Pool(..) if position == 0 && axis == 0 => axis,
            Op::Host(host) if axis < host.parallel_axes(position, input.len()) => axis,
            op if op.is_elementwise() => aligned()?,
            _ => return None,
        };
        (output.get(to) == Some(&input[axis])).then(|| rows.at(to))
    }
}
