//! Sizes for the declared results of host ops, which check their own inputs and so need not wait for a rank.

use crate::ops::prelude::*;
use tfuse_tensor::Dim;

/// The dimensions of a tensor that must have rank `N`. If only a run can tell its rank, they are fresh: each may stand
/// in a declared result, but not in arithmetic.
pub fn dims_or_fresh<const N: usize>(cx: &Import, x: Value) -> Result<[Dim; N]> {
    if cx.ty(x).shape.is_some() { cx.shape_of_rank(x) } else { Ok(std::array::from_fn(|_| cx.fresh_dim())) }
}

/// The elements of an integer tensor that must hold `N` sizes. They are fresh if only a run can tell its shape.
pub fn sizes_or_fresh<const N: usize>(cx: &Import, sizes: Value) -> Result<[Dim; N]> {
    if cx.ty(sizes).static_len() != Some(N) {
        return Ok(std::array::from_fn(|_| cx.fresh_dim()));
    }
    let sizes = cx.dims(sizes)?;
    cx.require_sizes(&sizes)?;
    Ok(std::array::from_fn(|position| sizes[position].clone()))
}

pub fn size_or_fresh(cx: &Import, size: Option<usize>) -> Dim {
    size.map_or_else(|| cx.fresh_dim(), Dim::from)
}
