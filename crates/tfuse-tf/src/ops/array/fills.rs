//! Ops that make a tensor by repeating or counting.

use super::operands::{flatten, list_dims, positions, ranked_by, scalar_dim, vector_dims, with_rank};
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use std::slice::from_ref;
use tfuse_host::array::RangeLength;
use tfuse_ir::Op;
use tfuse_tensor::Dim;

/// Old graphs have a vector of one in place of some scalars.
fn as_scalar(cx: &Import, x: Value) -> Result<Value> {
    cx.reshape(if cx.rank(x).is_ok() { x } else { flatten(cx, x)? }, [0; 0])
}

#[tf_op("Fill")]
fn fill(cx: &Import, shape: Value, value: Value) -> Result<Value> {
    cx.broadcast(as_scalar(cx, value)?, list_dims(cx, shape)?)
}

#[tf_op("Empty", ignores = ["init"])]
fn empty(cx: &Import, shape: Value) -> Result<Value> {
    cx.zeros(cx.attr("dtype")?, cx.dims(with_rank(cx, shape, 1)?)?)
}

#[tf_op("ZerosLike")]
fn zeros_like(cx: &Import, x: Value) -> Result<Value> {
    match cx.dtype(x) {
        DType::Resource => unsupported!("zeros like a resource are not supported"),
        DType::Variant => crate::ops::lists::zeros_like(cx, x),
        dtype => cx.zeros(dtype, cx.shape(x)?.iter()),
    }
}

#[tf_op("OnesLike")]
fn ones_like(cx: &Import, x: Value) -> Result<Value> {
    cx.broadcast(cx.scalar(cx.dtype(x), 1)?, cx.shape(x)?.iter())
}

#[tf_op("BroadcastTo")]
fn broadcast_to(cx: &Import, x: Value, shape: Value) -> Result<Value> {
    let (from, to) = (cx.shape(x)?, cx.dims(with_rank(cx, shape, 1)?)?);
    ensure!(from.len() <= to.len(), "cannot broadcast {from:?} to {to:?}");
    // An axis of a constant size other than 1 can only keep that size.
    let mut shape = to.clone();
    for (size, own) in izip!(shape.iter_mut().rev(), from.iter().rev()) {
        if own.as_constant().is_some_and(|own| own != 1) {
            cx.require_equal(own, size, "cannot broadcast [] to []", &[&from, &to])?;
            size.clone_from(own);
        }
    }
    cx.broadcast(x, shape)
}

#[tf_op("Tile")]
fn tile(cx: &Import, x: Value, multiples: Value) -> Result<Value> {
    let x = ranked_by(cx, x, multiples)?;
    let shape = cx.shape(x)?;
    let multiples = vector_dims(cx, multiples, shape.len())?;
    let (mut once, mut repeated) = (Vec::new(), Vec::new());
    for (size, multiple) in izip!(&*shape, &multiples) {
        cx.require(multiple.clone(), "one of the multiples [] is negative", &[&multiples])?;
        if !multiple.is(1) {
            once.push(Dim::ONE);
            repeated.push(multiple.clone());
        }
        if multiple.is(1) || !size.is(1) {
            once.push(size.clone());
            repeated.push(size.clone());
        }
    }
    let tiles = cx.broadcast(cx.reshape(x, once)?, repeated)?;
    cx.reshape(tiles, izip!(&*shape, &multiples).map(|(size, multiple)| size * multiple))
}

#[tf_op("Range")]
fn range(cx: &Import, start: Value, limit: Value, step: Value) -> Result<Value> {
    let (start, limit, step) = (as_scalar(cx, start)?, as_scalar(cx, limit)?, as_scalar(cx, step)?);
    let length = if cx.dtype(start).is_integer() {
        integer_range_length(cx, &cx.dim(start)?, &cx.dim(limit)?, &cx.dim(step)?)?
    } else {
        float_range_length(cx, start, limit, step)?
    };
    let mut range = cx.iota(cx.dtype(start), length)?;
    if constant_number(cx, step) != Some(1.0) {
        range = cx.mul(range, step)?;
    }
    if constant_number(cx, start) == Some(0.0) { Ok(range) } else { cx.add(range, start) }
}

fn constant_number(cx: &Import, scalar: Value) -> Option<f64> {
    cx.as_constant(scalar)?.to_floats().ok()?.pop()
}

fn integer_range_length(cx: &Import, start: &Dim, limit: &Dim, step: &Dim) -> Result<Dim> {
    let (distance, stride) = (step.if_negative(start - limit, limit - start), step.at_least(-step));
    cx.require(&stride - 1, "a range's step must not be 0", &[])?;
    cx.require(distance.clone(), "steps of {} do not lead from {} to {}", &[step, start, limit].map(from_ref))?;
    Ok((distance - 1).floor_div(stride) + 1)
}

fn float_range_length(cx: &Import, start: Value, limit: Value, step: Value) -> Result<Dim> {
    let exact_bits = match cx.dtype(limit) {
        DType::F64 => f64::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => 0,
    };
    // Counting up to a size in floats, as position encodings do, keeps that size.
    if exact_bits > 0
        && [start, step].map(|x| constant_number(cx, x)) == [Some(0.0), Some(1.0)]
        && let Some(size) = size_behind_cast(cx, limit)
    {
        let message = "floats cannot count exactly to {}";
        cx.require(Dim::from(1i64 << exact_bits) - &size, message, &[from_ref(&size)])?;
        return integer_range_length(cx, &Dim::ZERO, &size, &Dim::ONE);
    }
    cx.dim(cx.host(RangeLength, &[start, limit, step], Type::scalar(DType::I64))?)
}

fn size_behind_cast(cx: &Import, scalar: Value) -> Option<Dim> {
    let function = cx.function();
    let cast = function.producer(scalar).filter(|node| matches!(node.op, Op::Cast(_)))?;
    function.known_dims(cast.inputs[0])?.into_iter().exactly_one().ok()
}

#[tf_op("LinSpace")]
fn lin_space(cx: &Import, start: Value, stop: Value, count: Value) -> Result<Value> {
    let (start, stop, count) = (with_rank(cx, start, 0)?, with_rank(cx, stop, 0)?, scalar_dim(cx, count)?);
    cx.require(&count - 1, "the number of values must be positive, not {}", &[from_ref(&count)])?;
    let (dtype, index) = (cx.dtype(start), cx.iota(DType::I64, &count)?);
    let step = cx.div(cx.sub(stop, start)?, cx.dim_scalar(dtype, &count - 1)?)?;
    let values = cx.add(start, cx.mul(step, cx.cast(index, dtype)?)?)?;
    let values = cx.select(cx.equal(index, cx.dim_scalar(DType::I64, &count - 1)?)?, stop, values)?;
    cx.select(cx.equal(index, 0.0)?, start, values)
}

#[tf_op("OneHot")]
fn one_hot(cx: &Import, indices: Value, depth: Value, on: Value, off: Value) -> Result<Value> {
    let (rank, depth) = (cx.rank(indices)?, scalar_dim(cx, depth)?);
    let axis: i64 = cx.attr("axis")?;
    ensure!(axis >= -1, "the axis must be at least -1, not {axis}");
    let axis = cx.axis(axis, rank + 1)?;
    cx.require(depth.clone(), "the depth must not be negative, and is {}", &[from_ref(&depth)])?;
    let dtype = if cx.dtype(indices) == DType::I64 { DType::I64 } else { DType::I32 };
    let is_hot = cx.equal(cx.unsqueeze(cx.cast(indices, dtype)?, axis)?, positions(cx, dtype, &depth, rank - axis)?)?;
    cx.select(is_hot, with_rank(cx, on, 0)?, with_rank(cx, off, 0)?)
}
