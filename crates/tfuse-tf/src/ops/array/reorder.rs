//! Ops that change the order of axes, or of the elements along them.

use super::gathers::{gather_in_batches, require_all_within};
use super::operands::{list_dims, positions, ranked_by, shaped, with_rank};
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use tfuse_ir::{Range, Unary};
use tfuse_tensor::Dim;

fn axes(cx: &Import, axes: Value, rank: usize) -> Result<Vec<usize>> {
    cx.integers(axes)?.into_iter().map(|axis| cx.axis(axis, rank)).collect()
}

#[tf_op("Transpose")]
fn transpose(cx: &Import, x: Value, order: Value) -> Result<Value> {
    let x = ranked_by(cx, x, order)?;
    let rank = cx.rank(x)?;
    let order = axes(cx, with_rank(cx, order, 1)?, rank)?;
    ensure!(order.len() == rank && order.iter().all_unique(), "{order:?} is not an order of {rank} axes");
    cx.transpose(x, order)
}

#[tf_op("ConjugateTranspose")]
fn conjugate_transpose(cx: &Import, x: Value, order: Value) -> Result<Value> {
    let transposed = transpose(cx, x, order)?;
    if cx.dtype(x).is_complex() { cx.unary(Unary::Conj, transposed) } else { Ok(transposed) }
}

fn reverse_axes(cx: &Import, x: Value, axes: &[usize]) -> Result<Value> {
    let range = |(axis, size): (usize, &Dim)| {
        if axes.contains(&axis) { Range { start: size - 1, step: -1, size: size.clone() } } else { Range::whole(size) }
    };
    cx.slice(x, cx.shape(x)?.iter().enumerate().map(range).collect())
}

#[tf_op("ReverseV2")]
fn reverse(cx: &Import, x: Value, named: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    if shape.is_empty() {
        return Ok(x);
    }
    let axes = axes(cx, with_rank(cx, named, 1)?, shape.len())?;
    ensure!(axes.iter().all_unique(), "the axes {axes:?} name one axis twice");
    reverse_axes(cx, x, &axes)
}

#[tf_op("Reverse")]
fn reverse_by_flags(cx: &Import, x: Value, flags: Value) -> Result<Value> {
    let x = ranked_by(cx, x, flags)?;
    let flags = cx.constant(shaped(cx, flags, &[cx.rank(x)?.into()])?)?;
    reverse_axes(cx, x, &flags.as_slice::<bool>()?.iter().positions(|&flag| flag).collect_vec())
}

#[tf_op("ReverseSequence")]
fn reverse_sequence(cx: &Import, x: Value, lengths: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let (batch, time): (usize, usize) = (cx.attr("batch_dim")?, cx.attr("seq_dim")?);
    ensure!(batch != time && batch.max(time) < shape.len(), "{batch} and {time} are not two axes of {shape:?}");
    let lengths = cx.cast(with_rank(cx, lengths, 1)?, DType::I64)?;
    require_all_within(cx, lengths, &shape[time], "a sequence's length")?;
    let (step, lengths) = (positions(cx, DType::I64, &shape[time], 0)?, cx.unsqueeze(lengths, 1)?);
    let sources = cx.select(cx.less(step, lengths)?, cx.sub(cx.sub(lengths, 1.0)?, step)?, step)?;
    let order = [batch, time].into_iter().chain((0..shape.len()).filter(|&axis| axis != batch && axis != time));
    let reversed = gather_in_batches(cx, cx.transpose(x, order.clone())?, sources, 1, 1)?;
    cx.transpose(reversed, order.enumerate().sorted_by_key(|&(_, axis)| axis).map(|(place, _)| place))
}

#[tf_op("Roll")]
fn roll(cx: &Import, mut x: Value, shifts: Value, named: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    ensure!(!shape.is_empty(), "cannot roll a scalar");
    let axes = axes(cx, named, shape.len())?;
    let shifts = list_dims(cx, shaped(cx, shifts, &cx.shape(named)?)?)?;
    let mut totals = vec![Dim::ZERO; shape.len()];
    for (axis, shift) in izip!(axes, shifts) {
        totals[axis] = &totals[axis] + shift;
    }
    for (axis, size, shift) in izip!(0.., &*shape, totals).filter(|(.., shift)| !shift.is(0)) {
        let wrapped = shift.floor_mod(size.at_least(1));
        let kept = size - &wrapped;
        let parts = [cx.slice_axis(x, axis, Range::new(&kept, wrapped))?, cx.slice_axis(x, axis, Range::new(0, kept))?];
        x = cx.concat(&parts, axis)?;
    }
    Ok(x)
}
