//! TensorArrays whose `flow` is a list. `import::arrays` decides which those are.

use crate::import::GROWS;
use crate::ops::lists;
use crate::ops::prelude::*;
use std::slice::from_ref;
use tfuse_eval::lists::Reserve;
use tfuse_host::math::Assert;
use tfuse_ir::{Node, Op};
use tfuse_tensor::{Bytes, Dim};

pub fn is_list(cx: &Import, flow: Value) -> bool {
    cx.dtype(flow) == DType::Variant
}

pub fn new(cx: &Import, dtype: DType, shape: &DeclaredShape, size: Value) -> Result<Value> {
    lists::reserve(cx, dtype, lists::element_shape(cx, shape)?, size)
}

pub fn write(cx: &Import, list: Value, index: Value, value: Value) -> Result<Value> {
    lists::set_item(cx, list, index, value, cx.attr_or(GROWS, false)?)
}

pub fn read(cx: &Import, list: Value, index: Value) -> Result<Value> {
    lists::get_item(cx, cx.attr("dtype")?, list, index, lists::element_shape(cx, &None)?)
}

/// The length of a list, if the indices are known to be those of all its elements, in order.
fn whole_length(cx: &Import, list: Value, indices: Value) -> Option<Dim> {
    let length = lists::length(cx, list).ok()?;
    let function = cx.function();
    let length = function.known_dims(length)?.pop()?;
    let is_whole = match &function.producer(indices)?.op {
        Op::Iota(_, count) => *count == length,
        _ => {
            let indices = function.constant(indices).filter(|indices| indices.rank() == 1)?;
            indices.to_integers().ok()?.into_iter().eq(0..length.as_constant()?)
        }
    };
    is_whole.then_some(length)
}

/// The element shape of a list that [`new`] has just made.
fn shape_if_new(cx: &Import, list: Value) -> Option<Value> {
    let function = cx.function();
    let Node { op: Op::Host(host), inputs, .. } = function.producer(list)? else { return None };
    host.downcast::<Reserve>().map(|_| inputs[0])
}

pub fn scatter(cx: &Import, list: Value, indices: Value, values: Value) -> Result<Value> {
    if let Some(element_shape) = shape_if_new(cx, list)
        && let Some([rows, ..]) = cx.ty(values).shape.as_deref()
        && let Some(length) = whole_length(cx, list, indices)
    {
        cx.require_equal(rows, &length, "there are {} rows for {} indices", &[rows, &length].map(from_ref))?;
        return lists::from_tensor(cx, values, element_shape);
    }
    let filled = lists::scatter(cx, list, values, indices)?;
    if !cx.attr_or(GROWS, false)? {
        let fits = cx.equal(lists::length(cx, filled)?, lists::length(cx, list)?)?;
        let message = cx.literal(Tensor::scalar(Bytes::from("an index is out of range for the TensorArray")))?;
        cx.host_multi(Assert { shown: 1 }, &[fits, message], Vec::new())?;
    }
    Ok(filled)
}

pub fn gather(cx: &Import, list: Value, indices: Value, shape: &DeclaredShape) -> Result<Value> {
    let (dtype, shape) = (cx.attr("dtype")?, lists::element_shape(cx, shape)?);
    if whole_length(cx, list, indices).is_some() {
        lists::stack(cx, dtype, list, shape, None)
    } else {
        lists::gather(cx, dtype, list, indices, shape)
    }
}
