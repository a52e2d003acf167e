//! Sinking reshapes below elementwise ops and reductions. A cluster has one shape, so a reshape would end it.

use super::regrouping::Regrouping;
use crate::rewrite::{Context, Rule};
use itertools::Itertools;
use tfuse_ir::{NodeId, Op, Value};
use tfuse_macros::rules;
use tfuse_tensor::{Dim, Result};

/// A constant is repeated to no more elements than this to fit another shape, so that it stays in cache.
const MAX_REPEATED_ELEMENTS: usize = 1 << 14;

pub const RULES: &[Rule] = rules! {
    exact sink_reshape_through_elementwise: y @ Elementwise[op](..operands)
        if let shape = cx.shape(y)?
            && let Some(sources) = unreshaped(cx, operands, &shape)?
        => Reshape[shape.to_vec()](cx.op(op.clone(), &sources)?);
    approx sink_reshape_through_reduce: y @ Reduce[reduction, _](Reshape[to](x))
        if fusible(cx, x).is_some()
            && let (from, shape) = (cx.shape(x)?, cx.shape(y)?)
            && let Some(kept) = Regrouping::new(&from, to).before(&shape)
            && let axes = (0..from.len()).filter(|&axis| kept[axis] != from[axis]).collect_vec()
        => Reshape[shape.to_vec()](cx.reduce(*reduction, x, &axes)?);
    exact sink_reshape_through_concat: y @ Concat[axis](..parts)
        if let shape = cx.shape(y)?
            && axis + 1 == shape.len()
            && let Some(rows) = transposed_rows(cx, parts)?
            && let regrouped = |&part: &Value| cx.reshape(part, [&rows[..], &cx.shape(part)?[*axis..]].concat())
        => Reshape[shape.to_vec()](cx.concat(&parts.iter().map(regrouped).collect::<Result<Vec<_>>>()?, rows.len())?);
};

/// If just one part is a transpose, and is reshaped in all but its last axis, the axes that it had there. Joined in that
/// shape, it is copied once rather than twice.
fn transposed_rows(cx: &Context, parts: &[Value]) -> Result<Option<Vec<Dim>>> {
    let is_transposed =
        |&&part: &&Value| cx.producer_if(source(cx, part), |op| matches!(op, Op::Transpose(_))).is_some();
    let Ok(&part) = parts.iter().filter(is_transposed).exactly_one() else { return Ok(None) };
    let (from, to) = (cx.shape(source(cx, part))?, cx.shape(part)?);
    let keeps_last = from != to && from.last() == to.last() && to[to.len() - 1].is_at_least(1);
    Ok(keeps_last.then(|| from[..from.len() - 1].to_vec()))
}

/// The node that gives a value, if later ops can join its cluster.
fn fusible(cx: &Context, value: Value) -> Option<NodeId> {
    let function = cx.function();
    function.definition(value).filter(|&id| {
        let op = &function[id].op;
        op.is_elementwise() || matches!(op, Op::MatMul | Op::Conv(_) | Op::Pool(..) | Op::Transpose(_) | Op::Reduce(..))
    })
}

/// The input of a reshape, or else the value.
fn source(cx: &Context, value: Value) -> Value {
    cx.producer_if(value, |op| matches!(op, Op::Reshape(_))).map_or(value, |reshape| reshape.inputs[0])
}

/// The operand whose cluster an op should join: of the largest, the one computed last, since the others are ready by
/// then. Sinking a reshape does not change this choice, so two reshapes never take turns.
fn leader(cx: &Context, operands: &[Value], shape: &[Dim]) -> Option<Value> {
    let count = |shape: &[Dim]| shape.iter().product::<Dim>();
    let whole = count(shape);
    let largest = operands.iter().max_set_by_key(|&&operand| cx.shape(operand).is_ok_and(|own| count(&own) == whole));
    let computed = largest.into_iter().filter_map(|&operand| Some((fusible(cx, source(cx, operand))?, operand)));
    computed.max_by_key(|&(id, operand)| (id, source(cx, operand) == operand)).map(|(_, operand)| operand)
}

/// The operands of an elementwise op of the given shape, in the shape that their leader had before its reshape.
fn unreshaped(cx: &Context, operands: &[Value], shape: &[Dim]) -> Result<Option<Vec<Value>>> {
    if operands.iter().all(|&operand| source(cx, operand) == operand) {
        return Ok(None);
    }
    let Some(leader) = leader(cx, operands, shape).filter(|&leader| source(cx, leader) != leader) else {
        return Ok(None);
    };
    let Some(from) = stretched(&cx.shape(source(cx, leader))?, &cx.shape(leader)?, shape) else { return Ok(None) };
    let regrouping = Regrouping::new(&from, shape);
    let move_operand = |&operand: &Value| {
        let own = regrouping.aligned(&cx.shape(operand)?);
        if operand == leader {
            Ok(Some(source(cx, leader)))
        } else if own == shape {
            cx.reshape(operand, &from).map(Some)
        } else {
            move_repeated(cx, operand, own, &regrouping)
        }
    };
    operands.iter().map(move_operand).collect()
}

/// What `from` becomes when its reshape `to` is broadcast to `shape`, if that stretches only last axes of both.
fn stretched(from: &[Dim], to: &[Dim], shape: &[Dim]) -> Option<Vec<Dim>> {
    let changed = to.iter().zip(shape).take_while(|(own, whole)| own == whole).count();
    let leading = from.strip_suffix(&to[changed..]).filter(|_| to.len() == shape.len())?;
    let agrees = to[changed..].iter().all(|dim| dim.is_at_least(1));
    agrees.then(|| [leading, &shape[changed..]].concat())
}

/// An operand that is repeated along some axes, in a shape that repeats it likewise before the reshape.
fn move_repeated(cx: &Context, operand: Value, own: Vec<Dim>, regrouping: &Regrouping) -> Result<Option<Value>> {
    let widened = regrouping.widened(&own);
    let is_small = widened.iter().product::<Dim>().as_size().is_some_and(|count| count <= MAX_REPEATED_ELEMENTS);
    let Some(before) = regrouping.before(&widened).filter(|_| widened == own || is_small && cx.is_constant(operand))
    else {
        return Ok(None);
    };
    let operand = if widened == own { operand } else { cx.fold_eagerly(Op::Broadcast(widened), &[operand])? };
    cx.reshape(operand, before.into_iter().skip_while(|dim| dim.is(1))).map(Some)
}
