//! The TensorArray ops. Unless an array is a list, it is mutable, and its `flow` only orders its ops.

use super::as_lists::{self, is_list};
use crate::import::AS_LIST;
use crate::ops::prelude::*;
use tfuse_host::tensor_arrays::{ArrayOp, NewArray};
use tfuse_ir::Contents;

/// The elements' shape as the array was declared, or else their rank as they were written.
fn element_shape(cx: &Import, handle: Value) -> DeclaredShape {
    let declared = cx.ty(handle).contents.shape().map(|dims| dims.iter().map(|dim| dim.as_ref()?.as_size()).collect());
    declared.or_else(|| cx.stored().shape(handle))
}

fn handle_type(shape: &DeclaredShape) -> Type {
    let dims = shape.as_ref().map(|sizes| sizes.iter().map(|size| size.map(Into::into)).collect());
    Type { contents: dims.map_or(Contents::Unknown, Contents::Shaped), ..Type::scalar(DType::Variant) }
}

/// The type of elements of this shape, one after another.
fn rows_of(cx: &Import, shape: &DeclaredShape) -> Result<Type> {
    Ok(cx.declared_type(cx.attr("dtype")?, &shape.as_ref().map(|sizes| [&[None], &sizes[..]].concat())))
}

/// Runs an op that writes elements of the given rank.
fn write(cx: &Import, op: ArrayOp, inputs: &[Value], rank: Option<usize>) -> Result<()> {
    cx.stored().note(inputs[0], cx.attr("T")?, rank);
    cx.host_multi(op, inputs, Vec::new()).map(drop)
}

fn row_rank(cx: &Import, values: Value) -> Option<usize> {
    cx.rank(values).ok()?.checked_sub(1)
}

#[tf_op("TensorArrayV3", "TensorArrayV2", "TensorArray", ignores = ["tensor_array_name"])]
fn tensor_array(cx: &Import, size: Value) -> Result<[Value; 2]> {
    let array = NewArray {
        dtype: cx.attr("dtype")?,
        element_shape: cx.attr("element_shape")?,
        dynamic_size: cx.attr("dynamic_size")?,
        clear_after_read: cx.attr("clear_after_read")?,
        identical_shapes: cx.attr("identical_element_shapes")?,
    };
    if cx.attr_or(AS_LIST, false)? {
        return Ok([as_lists::new(cx, array.dtype, &array.element_shape, size)?; 2]);
    }
    let ty = handle_type(&array.element_shape);
    Ok([cx.host(array, &[size], ty)?, cx.scalar(DType::F32, 0)?])
}

#[tf_op("TensorArrayWriteV3", "TensorArrayWriteV2", "TensorArrayWrite")]
fn tensor_array_write(cx: &Import, handle: Value, index: Value, value: Value, flow: Value) -> Result<Value> {
    if is_list(cx, flow) {
        return as_lists::write(cx, flow, index, value);
    }
    write(cx, ArrayOp::Write, &[handle, index, value], cx.rank(value).ok()).map(|()| flow)
}

#[tf_op("TensorArrayScatterV3", "TensorArrayScatterV2", "TensorArrayScatter")]
fn tensor_array_scatter(cx: &Import, handle: Value, indices: Value, values: Value, flow: Value) -> Result<Value> {
    if is_list(cx, flow) {
        return as_lists::scatter(cx, flow, indices, values);
    }
    write(cx, ArrayOp::Scatter, &[handle, indices, values], row_rank(cx, values)).map(|()| flow)
}

#[tf_op("TensorArrayUnpack")]
fn tensor_array_unpack(cx: &Import, handle: Value, values: Value, flow: Value) -> Result<Value> {
    write(cx, ArrayOp::Unpack, &[handle, values], row_rank(cx, values)).map(|()| flow)
}

#[tf_op("TensorArraySplitV3", "TensorArraySplitV2", "TensorArraySplit")]
fn tensor_array_split(cx: &Import, handle: Value, values: Value, lengths: Value, flow: Value) -> Result<Value> {
    write(cx, ArrayOp::Split, &[handle, values, lengths], cx.rank(values).ok()).map(|()| flow)
}

#[tf_op("TensorArrayReadV3", "TensorArrayReadV2", "TensorArrayRead")]
fn tensor_array_read(cx: &Import, handle: Value, index: Value, flow: Value) -> Result<Value> {
    if is_list(cx, flow) {
        return as_lists::read(cx, flow, index);
    }
    cx.host(ArrayOp::Read, &[handle, index], cx.declared_type(cx.attr("dtype")?, &element_shape(cx, handle)))
}

#[tf_op("TensorArrayGatherV3", "TensorArrayGatherV2", "TensorArrayGather")]
fn tensor_array_gather(cx: &Import, handle: Value, indices: Value, flow: Value) -> Result<Value> {
    let shape: DeclaredShape = cx.attr("element_shape")?;
    if is_list(cx, flow) {
        return as_lists::gather(cx, flow, indices, &shape);
    }
    let ty = rows_of(cx, &shape.clone().or_else(|| element_shape(cx, handle)))?;
    cx.host(ArrayOp::Gather(shape), &[handle, indices], ty)
}

#[tf_op("TensorArrayPack")]
fn tensor_array_pack(cx: &Import, handle: Value) -> Result<Value> {
    let shape: DeclaredShape = cx.attr("element_shape")?;
    let ty = rows_of(cx, &shape.clone().or_else(|| element_shape(cx, handle)))?;
    cx.host(ArrayOp::Pack(shape), &[handle], ty)
}

#[tf_op("TensorArrayConcatV3", "TensorArrayConcatV2", "TensorArrayConcat")]
fn tensor_array_concat(cx: &Import, handle: Value) -> Result<Vec<Value>> {
    let row: DeclaredShape = cx.attr("element_shape_except0")?;
    let values = rows_of(cx, &row.clone().or_else(|| Some(element_shape(cx, handle)?.get(1..)?.to_vec())))?;
    cx.host_multi(ArrayOp::Concat(row), &[handle], vec![values, Type::new(DType::I64, cx.fresh_shape(1))])
}

#[tf_op("TensorArraySizeV3", "TensorArraySizeV2", "TensorArraySize")]
fn tensor_array_size(cx: &Import, handle: Value, flow: Value) -> Result<Value> {
    if is_list(cx, flow) {
        return crate::ops::lists::length(cx, flow);
    }
    cx.host(ArrayOp::Size, &[handle], Type::scalar(DType::I32))
}

#[tf_op("TensorArrayCloseV3", "TensorArrayCloseV2", "TensorArrayClose")]
fn tensor_array_close(cx: &Import, handle: Value) -> Result<()> {
    cx.host_multi(ArrayOp::Close, &[handle], Vec::new()).map(drop)
}

#[tf_op("TensorArrayGradWithShape", "TensorArrayGradV3", "TensorArrayGradV2", "TensorArrayGrad")]
fn tensor_array_grad(cx: &Import, handle: Value, flow: Value, leading: Option<Value>) -> Result<[Value; 2]> {
    let shape = element_shape(cx, handle).filter(|_| leading.is_none());
    let leading = leading.map_or_else(|| cx.dims_vector(DType::I32, &[]), Ok)?;
    Ok([cx.host(ArrayOp::Gradient(cx.attr("source")?), &[handle, leading], handle_type(&shape))?, flow])
}
