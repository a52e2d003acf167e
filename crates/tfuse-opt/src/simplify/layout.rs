//! Merging and dropping the ops that only move elements.

use super::transposes::{keeps_layout, permuted};
use crate::rewrite::{Context, Rule};
use itertools::{Itertools, izip};
use tfuse_ir::{Conv, Op, Range, Value, Window};
use tfuse_macros::rules;
use tfuse_tensor::Dim;

/// Keeps a long chain of slices from growing ever longer expressions.
const MAX_START_COMPLEXITY: usize = 32;

pub const RULES: &[Rule] = rules! {
    exact merge_reshapes: Reshape[shape](Reshape[_](x)) => Reshape[shape.clone()](x);
    exact merge_transposes: Transpose[outer](Transpose[inner](x)) => Transpose[permuted(inner, outer)](x);
    exact merge_broadcasts: Broadcast[shape](Broadcast[_](x)) => Broadcast[shape.clone()](x);
    exact merge_slices: Slice[outer](Slice[inner](x)) if let Some(ranges) = nested(inner, outer) => Slice[ranges](x);
    exact transpose_as_reshape: y @ Transpose[order](x)
        if keeps_layout(&cx.shape(x)?, order) => Reshape[cx.shape(y)?.to_vec()](x);
    exact read_through_broadcast: y @ Elementwise[op](..operands)
        // An op that can fail must not see an element that a broadcast to an empty shape hides from it.
        if !op.can_fail(cx.dtype(y))
            && let sources = operands.iter().map(|&operand| unrepeated(cx, operand)).collect_vec()
            && sources != operands
        => cx.like(cx.op(op.clone(), &sources)?, y)?;
    exact gather_as_slice: y @ Gather[axis](x, indices)
        if let Some(range) = progression(cx, indices)
            && cx.shape(y)?.iter().skip(axis + 1).all(|dim| !dim.is(0))
        => cx.slice_axis(x, *axis, range)?;
    exact merge_pad_into_conv: Conv[conv](Pad[amounts](x, 0.0), filter)
        if let Some(conv) = with_padding(conv, amounts) => Conv[conv](x, filter);
    exact drop_empty_parts: Concat[axis](..parts)
        if let kept = parts.iter().copied().filter(|&part| !is_empty_along(cx, part, *axis)).collect_vec()
            && (1..parts.len()).contains(&kept.len())
        => cx.op(Op::Concat(*axis), &kept)?;
};

fn nested(inner: &[Range], outer: &[Range]) -> Option<Vec<Range>> {
    let nest = |(inner, outer): (&Range, &Range)| {
        let (start, step) = (&inner.start + &outer.start * inner.step, inner.step.checked_mul(outer.step)?);
        (start.complexity() <= MAX_START_COMPLEXITY).then(|| Range { start, step, size: outer.size.clone() })
    };
    izip!(inner, outer).map(nest).collect()
}

/// The range that a vector of indices steps through. Such a slice fails where the gather would.
fn progression(cx: &Context, indices: Value) -> Option<Range> {
    let function = cx.function();
    if let Op::Iota(_, size) = &function.producer(indices)?.op {
        return Some(Range::whole(size));
    }
    let indices = function.constant(indices).filter(|indices| indices.rank() == 1)?.to_integers().ok()?;
    let step = indices.iter().tuple_windows().map(|(a, b)| b.checked_sub(*a)).all_equal_value().ok()??;
    (step != 0).then(|| Range { start: indices[0].into(), step, size: indices.len().into() })
}

/// The input of a broadcast that an elementwise op would do by itself, or else the value.
fn unrepeated(cx: &Context, value: Value) -> Value {
    let function = cx.function();
    if let Some(node) = function.producer(value)
        && let Op::Broadcast(shape) = &node.op
        && let Some(own) = &function.ty(node.inputs[0]).shape
        && own.iter().rev().zip(shape.iter().rev()).all(|(own, to)| own.is(1) || own == to)
    {
        return node.inputs[0];
    }
    value
}

fn with_padding(conv: &Conv, amounts: &[[Dim; 2]]) -> Option<Conv> {
    let [batch, spatial @ .., channels] = amounts else { return None };
    let windows = izip!(&conv.windows, spatial)
        .map(|(window, [before, _])| Window { before: &window.before + before, ..window.clone() });
    let only_spatial = batch.iter().chain(channels).all(|amount| amount.is(0));
    only_spatial.then(|| Conv { windows: windows.collect(), groups: conv.groups })
}

fn is_empty_along(cx: &Context, value: Value, axis: usize) -> bool {
    cx.shape(value).is_ok_and(|shape| shape[axis].is(0))
}
