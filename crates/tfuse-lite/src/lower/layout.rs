//! Views and padding, with constant operands wherever a dynamic size allows them.

use super::Lowering;
use crate::emit::{is_implied, known_sizes};
use crate::graph::{Builtin, Id};
use itertools::{Itertools, izip};
use tfuse_ir::{Builder, Node, Op, Range, Value};
use tfuse_tensor::{Dim, Result};

impl Lowering<'_> {
    pub(super) fn reshape_from(&self, x: Id, from: &[Dim], to: &[Dim]) -> Id {
        // The number of elements stays, so one axis alone can only get a new name for its size.
        let renames = from.len() == to.len() && izip!(from, to).filter(|(from, to)| from != to).count() <= 1;
        if renames { x } else { self.reshape_as(x, to) }
    }

    pub(super) fn reshape_as(&self, x: Id, dims: &[Dim]) -> Id {
        let sizes = known_sizes(dims);
        if is_implied(&sizes) {
            return self.reshape(x, &sizes);
        }
        self.op(Builtin::Reshape, &[x, self.size_vector(dims)], Vec::new(), self.resized(x, sizes))
    }

    pub(super) fn pad_by(&self, x: Id, amounts: &[[Dim; 2]], filler: Id) -> Id {
        self.pad(x, &amounts.iter().flatten().map(|amount| self.size(amount)).collect_vec(), filler)
    }

    pub(super) fn slice_value(&self, x: Id, value: Value, ranges: &[Range]) -> Result<Id> {
        let (mut dims, mut ranges) = (self.dims(value)?.to_vec(), ranges.to_vec());
        if self.last_rows.borrow().contains(&value) {
            (dims[0], ranges[0].start) = (Dim::ONE, Dim::ZERO);
        }
        Ok(self.slice(x, &dims, &ranges))
    }

    pub(super) fn slice(&self, x: Id, dims: &[Dim], ranges: &[Range]) -> Id {
        if izip!(dims, ranges).all(|(dim, range)| *range == Range::whole(dim)) {
            return x;
        }
        let (mut begins, mut ends, mut masks) = (Vec::new(), Vec::new(), [0, 0]);
        for (axis, dim, range) in izip!(0u32.., dims, ranges) {
            // A negative bound counts from the end.
            let bound = |place: Dim| Some(&place - dim).filter(|back| back.as_constant().is_some_and(|it| it < 0));
            let simplest =
                |place: Dim| if place.as_constant().is_some() { place } else { bound(place.clone()).unwrap_or(place) };
            let last = &range.start + (&range.size - 1) * range.step;
            let end = if range.size.is_at_least(1) || range.step.abs() == 1 {
                last + range.step.signum()
            } else {
                last + range.step
            };
            let is_open = if range.step > 0 { end == *dim && dim.as_constant().is_none() } else { end.is(-1) };
            masks[1] |= i32::from(is_open).wrapping_shl(axis);
            begins.push(simplest(range.start.clone()));
            ends.push(match () {
                () if is_open => Dim::ZERO,
                () if range.step < 0 && !end.is_at_least(0) => end - dim,
                () => simplest(end),
            });
        }
        let bounds = [self.size_vector(&begins), self.size_vector(&ends), self.ints(ranges.iter().map(|it| it.step))];
        self.strided(x, bounds, masks, ranges.iter().map(|range| range.size.as_size()).collect())
    }

    /// A node's inputs, less the broadcasts that its kernel does anyway. The last `kept` axes take no part.
    pub(super) fn unbroadcast(&self, node: &Node, kept: usize) -> Vec<Value> {
        let source = |input: Value| match self.producer(input) {
            Some((Op::Broadcast(_), &[source])) => vec![source, input],
            _ => vec![input],
        };
        let split =
            |value: Value| self.dims(value).ok().and_then(|dims| dims.split_at_checked(dims.len().checked_sub(kept)?));
        let gives_result = |inputs: &Vec<Value>| {
            let (outer, inner): (Vec<_>, Vec<_>) = inputs.iter().map(|&input| split(input)).collect::<Option<_>>()?;
            let common = Builder::new(tfuse_eval::fold).common_shape(&outer).ok()?;
            let keeps_inner =
                izip!(inner, &node.inputs).all(|(inner, &own)| split(own).is_some_and(|it| it.1 == inner));
            Some(keeps_inner && common == split(node.outputs[0])?.0)
        };
        let mut choices = node.inputs.iter().map(|&input| source(input)).multi_cartesian_product();
        choices
            .find(|inputs| inputs[..] == node.inputs[..] || gives_result(inputs) == Some(true))
            .unwrap_or(node.inputs.to_vec())
    }
}
