//! The `TensorList` ops.

use super::{build, facts};
use crate::ops::prelude::*;
use tfuse_eval::lists::{ConcatLists, ListElementShape, PushBackBatch, ResizeList, ScatterToList};

#[tf_op("EmptyTensorList")]
fn empty(cx: &Import, element_shape: Value, max_length: Value) -> Result<Value> {
    build::empty(cx, cx.attr("element_dtype")?, element_shape, max_length)
}

#[tf_op("TensorListReserve")]
fn reserve(cx: &Import, element_shape: Value, length: Value) -> Result<Value> {
    build::reserve(cx, cx.attr("element_dtype")?, element_shape, length)
}

#[tf_op("TensorListFromTensor")]
fn from_tensor(cx: &Import, x: Value, element_shape: Value) -> Result<Value> {
    build::from_tensor(cx, x, element_shape)
}

#[tf_op("TensorListSplit")]
fn split(cx: &Import, x: Value, element_shape: Value, lengths: Value) -> Result<Value> {
    build::split(cx, x, element_shape, lengths)
}

#[tf_op("TensorListScatterV2", "TensorListScatter")]
fn scatter(cx: &Import, x: Value, indices: Value, element_shape: Value, length: Option<Value>) -> Result<Value> {
    let length = length.map_or_else(|| cx.scalar(DType::I32, -1), Ok)?;
    let contents = facts::both(build::shape_from(cx, x, 1), facts::declared(cx, element_shape));
    cx.host(ScatterToList, &[x, indices, element_shape, length], build::list_of(contents))
}

#[tf_op("TensorListScatterIntoExistingList")]
fn scatter_into(cx: &Import, list: Value, x: Value, indices: Value) -> Result<Value> {
    build::scatter(cx, list, x, indices)
}

#[tf_op("TensorListSetItem")]
fn set_item(cx: &Import, list: Value, index: Value, item: Value) -> Result<Value> {
    build::set_item(cx, list, index, item, cx.attr("resize_if_index_out_of_bounds")?)
}

#[tf_op("TensorListPushBack")]
fn push_back(cx: &Import, list: Value, item: Value) -> Result<Value> {
    build::push_back(cx, list, item)
}

#[tf_op("TensorListPushBackBatch")]
fn push_back_batch(cx: &Import, lists: Value, x: Value) -> Result<Value> {
    cx.host(PushBackBatch, &[lists, x], Type { contents: tfuse_ir::Contents::Unknown, ..cx.ty(lists) })
}

#[tf_op("TensorListPopBack")]
fn pop_back(cx: &Import, list: Value, element_shape: Value) -> Result<Vec<Value>> {
    build::pop_back(cx, cx.attr("element_dtype")?, list, element_shape)
}

#[tf_op("TensorListResize")]
fn resize(cx: &Import, list: Value, length: Value) -> Result<Value> {
    cx.host(ResizeList, &[list, length], build::list_of(cx.ty(list).contents))
}

#[tf_op("TensorListConcatLists")]
fn concat_lists(cx: &Import, heads: Value, tails: Value) -> Result<Value> {
    cx.host(ConcatLists { dtype: cx.attr("element_dtype")? }, &[heads, tails], build::union(cx, heads, tails))
}

#[tf_op("TensorListGetItem")]
fn get_item(cx: &Import, list: Value, index: Value, element_shape: Value) -> Result<Value> {
    build::get_item(cx, cx.attr("element_dtype")?, list, index, element_shape)
}

#[tf_op("TensorListStack")]
fn stack(cx: &Import, list: Value, element_shape: Value) -> Result<Value> {
    let length = usize::try_from(cx.attr::<i64>("num_elements")?).ok();
    build::stack(cx, cx.attr("element_dtype")?, list, element_shape, length)
}

#[tf_op("TensorListGather")]
fn gather(cx: &Import, list: Value, indices: Value, element_shape: Value) -> Result<Value> {
    build::gather(cx, cx.attr("element_dtype")?, list, indices, element_shape)
}

#[tf_op("TensorListConcatV2")]
fn concat(cx: &Import, list: Value, element_shape: Value, lengths: Value) -> Result<Vec<Value>> {
    build::concat(cx, cx.attr("element_dtype")?, list, element_shape, Some(lengths))
}

/// This form pays no heed to the first size of its element shape.
#[tf_op("TensorListConcat")]
fn concat_by_attribute(cx: &Import, list: Value) -> Result<Vec<Value>> {
    let mut shape: DeclaredShape = cx.attr("element_shape")?;
    shape.iter_mut().flatten().take(1).for_each(|first| *first = None);
    build::concat(cx, cx.attr("element_dtype")?, list, build::element_shape(cx, &shape)?, None)
}

#[tf_op("TensorListLength")]
fn length(cx: &Import, list: Value) -> Result<Value> {
    build::length(cx, list)
}

#[tf_op("TensorListElementShape")]
fn element_shape(cx: &Import, list: Value) -> Result<Value> {
    let dtype = cx.attr("shape_type")?;
    cx.host(ListElementShape { dtype }, &[list], Type::unranked(dtype))
}
