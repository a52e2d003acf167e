//! Padding.

use super::operands::{dim_pairs, ranked_by, with_rank};
use crate::ops::nn::mirror::Mirror;
use crate::ops::prelude::*;
use itertools::izip;
use tfuse_ir::{Op, Range};

#[tf_op("Pad", "PadV2")]
fn pad(cx: &Import, x: Value, amounts: Value, value: Option<Value>) -> Result<Value> {
    let x = ranked_by(cx, x, amounts)?;
    let amounts = dim_pairs(cx, amounts, cx.rank(x)?)?;
    match value {
        Some(value) => cx.op(Op::Pad(amounts), &[x, with_rank(cx, value, 0)?]),
        None => cx.pad(x, amounts),
    }
}

#[tf_op("MirrorPad")]
fn mirror_pad(cx: &Import, x: Value, amounts: Value) -> Result<Value> {
    let mut x = ranked_by(cx, x, amounts)?;
    let shape = cx.shape(x)?;
    for (axis, size, padding) in izip!(0.., &*shape, Mirror::for_each_axis(cx, amounts, shape.len())?) {
        padding.require_fit(cx, size)?;
        let Mirror { before, after, edge } = padding;
        let mirror = |start, size| cx.slice_axis(x, axis, Range { start, step: -1, size });
        let mut parts = vec![x];
        if !before.is(0) {
            parts.insert(0, mirror(&before + &edge - 1, before)?);
        }
        if !after.is(0) {
            parts.push(mirror(size - &edge - 1, after)?);
        }
        x = cx.concat(&parts, axis)?;
    }
    Ok(x)
}
