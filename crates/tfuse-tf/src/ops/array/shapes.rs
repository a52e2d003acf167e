//! Ops that tell shapes, or compute with them.

use super::operands::{flatten, vector_dims, with_rank};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_host::array::{BroadcastAxes, InvertPermutation, ShapeOf};
use tfuse_ir::Binary;
use tfuse_tensor::Dim;

pub fn shape_of(cx: &Import, x: Value, dtype: DType) -> Result<Value> {
    match cx.shape(x) {
        Ok(shape) => cx.dims_vector(dtype, &shape),
        Err(_) => cx.host(ShapeOf { dtype }, &[x], Type::new(dtype, cx.fresh_shape(1))),
    }
}

fn element_count(cx: &Import, x: Value) -> Result<Value> {
    let shape = cx.shape(x).or_else(|_| cx.shape(flatten(cx, x)?))?;
    cx.dims_tensor(cx.output_dtype(0)?, &[], vec![shape.iter().product()])
}

#[tf_op("Shape", "ShapeN")]
fn shape(cx: &Import, inputs: &[Value]) -> Result<Vec<Value>> {
    let dtype = cx.attr("out_type")?;
    inputs.iter().map(|&x| shape_of(cx, x, dtype)).collect()
}

#[tf_op("Size")]
fn size(cx: &Import, x: Value) -> Result<Value> {
    element_count(cx, x)
}

#[tf_op("Rank")]
fn rank(cx: &Import, x: Value) -> Result<Value> {
    element_count(cx, shape_of(cx, x, DType::I32)?)
}

#[tf_op("EnsureShape")]
fn ensure_shape(cx: &Import, x: Value) -> Result<Value> {
    let Some(sizes) = cx.attr::<DeclaredShape>("shape")? else { return Ok(x) };
    let x = with_rank(cx, x, sizes.len())?;
    let own = cx.shape(x)?;
    cx.with_shape(x, &sizes.iter().zip(&*own).map(|(size, own)| size.map_or(own.clone(), Dim::from)).collect_vec())
}

#[tf_op("BroadcastArgs")]
fn broadcast_args(cx: &Import, a: Value, b: Value) -> Result<Value> {
    let (a, b) = (cx.dims(with_rank(cx, a, 1)?)?, cx.dims(with_rank(cx, b, 1)?)?);
    let common = cx.common_shape(&[&a, &b])?;
    for (own, whole) in [&a, &b].into_iter().flat_map(|shape| shape.iter().rev().zip(common.iter().rev())) {
        cx.require_equal(&own.if_equal(1, whole, own), whole, "the shapes [] and [] do not broadcast", &[&a, &b])?;
    }
    cx.dims_vector(cx.output_dtype(0)?, &common)
}

#[tf_op("BroadcastGradientArgs")]
fn broadcast_gradient_args(cx: &Import, a: Value, b: Value) -> Result<Vec<Value>> {
    let axes = || Type::new(cx.dtype(a), cx.fresh_shape(1));
    cx.host_multi(BroadcastAxes, &[a, b], vec![axes(), axes()])
}

#[tf_op("ConcatOffset")]
fn concat_offset(cx: &Import, axis: Value, shapes: &[Value]) -> Result<Vec<Value>> {
    let Some(&first) = shapes.first() else { bail!("expected at least one shape") };
    let (dtype, first) = (cx.dtype(first), cx.dims(with_rank(cx, first, 1)?)?);
    let axis = cx.axis(cx.integer(axis)?, first.len())?;
    let mut offset = vec![Dim::ZERO; first.len()];
    let place = |&shape: &Value| {
        let shape = vector_dims(cx, shape, first.len())?;
        for other in (0..first.len()).filter(|&other| other != axis) {
            cx.require_equal(&first[other], &shape[other], "cannot join the shapes [] and []", &[&first, &shape])?;
        }
        let start = cx.dims_vector(dtype, &offset);
        offset[axis] = &offset[axis] + &shape[axis];
        start
    };
    shapes.iter().map(place).collect()
}

#[tf_op("InvertPermutation")]
fn invert_permutation(cx: &Import, permutation: Value) -> Result<Value> {
    let permutation = with_rank(cx, permutation, 1)?;
    cx.host(InvertPermutation, &[permutation], cx.ty(permutation))
}

/// The source and destination formats, such as `NHWC` and `NCHW`.
fn formats(cx: &Import) -> Result<[Vec<u8>; 2]> {
    let (from, to): (String, String) = (cx.attr("src_format")?, cx.attr("dst_format")?);
    let are_orders = from.bytes().all_unique() && from.bytes().sorted().eq(to.bytes().sorted());
    ensure!(matches!(from.len(), 4 | 5) && are_orders, "'{from}' and '{to}' are not orders of the same 4 or 5 axes");
    Ok([from.into_bytes(), to.into_bytes()])
}

/// The position in `format` of each of the axes.
fn places(cx: &Import, axes: &[u8], format: &[u8], dtype: DType) -> Result<Value> {
    let places = axes.iter().filter_map(|axis| format.iter().position(|other| other == axis));
    cx.dims_vector(dtype, &places.map(Dim::from).collect_vec())
}

#[tf_op("DataFormatDimMap")]
fn data_format_dim_map(cx: &Import, axes: Value) -> Result<Value> {
    let [from, to] = formats(cx)?;
    let axes = cx.binary(Binary::Rem, cx.add(axes, from.len() as f64)?, from.len() as f64)?;
    cx.gather(places(cx, &from, &to, cx.dtype(axes))?, axes, 0)
}

#[tf_op("DataFormatVecPermute")]
fn data_format_vec_permute(cx: &Import, x: Value) -> Result<Value> {
    let [mut from, mut to] = formats(cx)?;
    let shape = cx.shape(x)?;
    let (rows, x) = match &shape[..] {
        [rows] => (cx.size(rows)?, x),
        [rows, _] => (cx.size(rows)?, cx.with_dim(x, 1, 2)?),
        _ => bail!("expected a vector or a matrix, not a tensor of shape {shape:?}"),
    };
    if rows + 2 == from.len() {
        from.retain(|axis| !b"NC".contains(axis));
        to.retain(|axis| !b"NC".contains(axis));
    }
    cx.gather(cx.with_dim(x, 0, from.len())?, places(cx, &to, &from, DType::I32)?, 0)
}
