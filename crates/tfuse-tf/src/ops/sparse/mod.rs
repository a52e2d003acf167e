//! Ops on sparse tensors, each of which is three inputs: its indices, its values and its dense shape.

mod arithmetic;
mod matrices;
mod rearrange;
mod serialize;
mod sets;

use crate::ops::prelude::*;
use crate::ops::results::axis_size;
use tfuse_tensor::Dim;

/// A sparse tensor's rank, from whichever of its parts tells it best.
fn rank_of(cx: &Import, indices: Value, shape: Value) -> Dim {
    cx.ty(shape).static_len().map_or_else(|| axis_size(cx, indices, 1), Dim::from)
}

/// The three inputs from `first` on.
fn sparse_input(cx: &Import, first: usize) -> Result<[Value; 3]> {
    Ok([cx.argument(first)?, cx.argument(first + 1)?, cx.argument(first + 2)?])
}
