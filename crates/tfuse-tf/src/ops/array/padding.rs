//! Padding.

use super::operands::{dim_pairs, ranked_by, with_rank};
use crate::ops::prelude::*;
use itertools::izip;
use std::slice::from_ref;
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
    // How many elements at the edge the mirror leaves out.
    let edge = cx.choice("mode", &[("REFLECT", 1), ("SYMMETRIC", 0)])?;
    let mut x = ranked_by(cx, x, amounts)?;
    let shape = cx.shape(x)?;
    for (axis, size, [before, after]) in izip!(0.., &*shape, dim_pairs(cx, amounts, shape.len())?) {
        for amount in [&before, &after] {
            let margin = amount.at_most(size - amount - edge);
            cx.require(margin, "cannot mirror {} elements of an axis of size {}", &[amount, size].map(from_ref))?;
        }
        let mirror = |start, size| cx.slice_axis(x, axis, Range { start, step: -1, size });
        let mut parts = vec![x];
        if !before.is(0) {
            parts.insert(0, mirror(&before + edge - 1, before)?);
        }
        if !after.is(0) {
            parts.push(mirror(size - edge - 1, after)?);
        }
        x = cx.concat(&parts, axis)?;
    }
    Ok(x)
}
