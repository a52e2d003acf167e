//! Optional values. One is held as a list that has, for each of its tensors, a list of that tensor alone.

use super::require;
use crate::ops::lists;
use crate::ops::prelude::*;
use itertools::{Itertools, izip};

fn list_of(cx: &Import, dtype: DType, items: &[Value]) -> Result<Value> {
    let empty = lists::empty(cx, dtype, lists::element_shape(cx, &None)?, cx.scalar(DType::I32, -1)?)?;
    items.iter().try_fold(empty, |list, &item| lists::push_back(cx, list, item))
}

#[tf_op("OptionalFromValue", "OptionalNone")]
fn optional(cx: &Import, tensors: &[Value]) -> Result<Value> {
    let wrapped: Vec<_> = tensors.iter().map(|&tensor| list_of(cx, cx.dtype(tensor), &[tensor])).try_collect()?;
    list_of(cx, DType::Variant, &wrapped)
}

#[tf_op("OptionalHasValue")]
fn has_value(cx: &Import, optional: Value) -> Result<Value> {
    cx.less(0.0, lists::length(cx, optional)?)
}

#[tf_op("OptionalGetValue")]
fn get_value(cx: &Import, optional: Value) -> Result<Vec<Value>> {
    let (dtypes, shapes): (Vec<DType>, Vec<DeclaredShape>) = (cx.attr("output_types")?, cx.attr("output_shapes")?);
    require(cx, has_value(cx, optional)?, "the optional has no value")?;
    let is_complete = cx.equal(lists::length(cx, optional)?, dtypes.len() as f64)?;
    require(cx, is_complete, "the optional has another number of tensors than the node declares")?;
    let item = |dtype, list, index: i32, shape: &DeclaredShape| {
        lists::get_item(cx, dtype, list, cx.scalar(DType::I32, index)?, lists::element_shape(cx, shape)?)
    };
    izip!(0.., dtypes, shapes)
        .map(|(index, dtype, shape)| item(dtype, item(DType::Variant, optional, index, &None)?, 0, &shape))
        .collect()
}
