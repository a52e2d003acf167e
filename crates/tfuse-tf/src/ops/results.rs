//! Typing the results of ops whose sizes depend on data, without asking for what only a run can tell.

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

/// The size of an axis, or a fresh dimension if the tensor is not known to have that axis.
pub fn axis_size(cx: &Import, x: Value, axis: usize) -> Dim {
    cx.shape(x).ok().and_then(|shape| shape.get(axis).cloned()).unwrap_or_else(|| cx.fresh_dim())
}

/// The size that an element of an integer tensor gives, or a fresh dimension if it is not known to be one.
pub fn size_in(cx: &Import, sizes: Value, position: usize) -> Dim {
    let known = cx.function().known_dims(sizes).and_then(|dims| dims.get(position).cloned());
    known.filter(|dim| dim.is_at_least(0)).unwrap_or_else(|| cx.fresh_dim())
}

/// The type of `x` with other sizes in place of its first `replaced` axes.
pub fn with_outer(cx: &Import, x: Value, replaced: usize, outer: &[Dim]) -> Type {
    let shape = cx.shape(x).ok().and_then(|shape| Some([outer, shape.get(replaced..)?].concat()));
    shape.map_or(Type::unranked(cx.dtype(x)), |shape| Type::new(cx.dtype(x), shape))
}

/// The type of a tensor whose shape is the given vector.
pub fn type_shaped_by(cx: &Import, dtype: DType, shape: Value) -> Type {
    match cx.ty(shape).static_len().filter(|&rank| rank <= tfuse_tensor::MAX_RANK) {
        Some(rank) => Type::new(dtype, (0..rank).map(|axis| size_in(cx, shape, axis))),
        None => Type::unranked(dtype),
    }
}

/// The types of a sparse tensor's indices, values and shape.
pub fn sparse_types(dtype: DType, count: &Dim, rank: &Dim) -> Vec<Type> {
    vec![Type::new(DType::I64, [count, rank]), Type::new(dtype, [count]), Type::new(DType::I64, [rank])]
}

/// `x` in one of the few dtypes for which long loops are compiled, with the same values.
pub fn widened(cx: &Import, x: Value) -> Result<Value> {
    match cx.dtype(x) {
        DType::I8 | DType::I16 | DType::U8 | DType::U16 => cx.cast(x, DType::I32),
        DType::U32 => cx.cast(x, DType::I64),
        DType::F16 | DType::BF16 => cx.cast(x, DType::F32),
        _ => Ok(x),
    }
}
