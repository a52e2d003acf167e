//! Sinking transposes until they meet and cancel, as those between the layers of a channels-first network do.

use crate::rewrite::{Context, Rule};
use itertools::Itertools;
use tfuse_ir::{Op, Value};
use tfuse_macros::rules;
use tfuse_tensor::{Dim, Result};

pub const RULES: &[Rule] = rules! {
    exact sink_transpose_through_elementwise: y @ Elementwise[op](..operands)
        if let shape = cx.shape(y)?
            && let Some(order) = operands.iter().filter(|&&x| cx.shape(x).is_ok_and(|own| own == shape))
                .find_map(|&x| order_of(cx, x))
            && let Some(sources) = untransposed(cx, operands, &order)?
        => Transpose[order](cx.op(op.clone(), &sources)?);
    exact sink_transpose_through_concat: Concat[axis](..parts)
        if let Some(order) = parts.iter().find_map(|&part| order_of(cx, part))
            && let Some(sources) = untransposed(cx, parts, &order)?
        => Transpose[order.clone()](cx.op(Op::Concat(order[*axis]), &sources)?);
    exact sink_transpose_through_pad: Pad[amounts](Transpose[order](x), filler)
        => Transpose[order.clone()](Pad[permuted(amounts, &inverse(order))](x, filler));
    exact sink_transpose_through_slice: Slice[ranges](Transpose[order](x))
        => Transpose[order.clone()](Slice[permuted(ranges, &inverse(order))](x));
    approx sink_transpose_through_reduce: Reduce[reduction, axes](Transpose[order](x))
        => Transpose[order.clone()](cx.reduce(*reduction, x, &permuted(order, axes))?);
};

pub fn permuted<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| items[axis].clone()).collect()
}

fn inverse(order: &[usize]) -> Vec<usize> {
    (0..order.len()).sorted_by_key(|&axis| order[axis]).collect()
}

/// Whether a transpose moves only axes of size 1.
pub fn keeps_layout(shape: &[Dim], order: &[usize]) -> bool {
    order.iter().filter(|&&axis| !shape[axis].is(1)).is_sorted()
}

/// A constant too large to fold keeps its transpose, which must not sink back to where it came from.
fn order_of(cx: &Context, value: Value) -> Option<Vec<usize>> {
    let function = cx.function();
    let node = function.producer(value)?;
    let Op::Transpose(order) = &node.op else { return None };
    (!cx.is_constant(node.inputs[0])).then(|| order.clone())
}

/// What the values were before a transpose, if undoing it moves no elements at run time.
fn untransposed(cx: &Context, values: &[Value], order: &[usize]) -> Result<Option<Vec<Value>>> {
    let back = inverse(order);
    let mut shapes = Vec::new();
    for &value in values {
        let own = cx.shape(value)?;
        let shape = [&vec![Dim::ONE; order.len() - own.len()], &own[..]].concat();
        if !(cx.is_constant(value) || keeps_layout(&shape, &back) || order_of(cx, value).as_deref() == Some(order)) {
            return Ok(None);
        }
        shapes.push(shape);
    }
    let undo = |(&value, shape): (&Value, Vec<Dim>)| match cx.rank(value)? {
        0 => Ok(value),
        _ => cx.transpose(cx.reshape(value, shape)?, back.iter().copied()),
    };
    values.iter().zip(shapes).map(undo).try_collect().map(Some)
}
