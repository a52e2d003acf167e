//! Stacks.

use crate::ops::prelude::*;
use tfuse_host::tensor_arrays::StackOp;

#[tf_op("StackV2", "Stack", ignores = ["stack_name"])]
fn stack(cx: &Import, capacity: Option<Value>) -> Result<Value> {
    let capacity = capacity.map_or_else(|| cx.scalar(DType::I32, -1), Ok)?;
    cx.host(StackOp::New(cx.attr("elem_type")?), &[capacity], Type::scalar(DType::Variant))
}

#[tf_op("StackPushV2", "StackPush", ignores = ["swap_memory"])]
fn stack_push(cx: &Import, handle: Value, element: Value) -> Result<Value> {
    cx.stored().note(handle, cx.dtype(element), cx.rank(element).ok());
    cx.host_multi(StackOp::Push, &[handle, element], Vec::new())?;
    Ok(element)
}

#[tf_op("StackPopV2", "StackPop")]
fn stack_pop(cx: &Import, handle: Value) -> Result<Value> {
    let dtype = cx.stored().dtype(handle).filter(|&dtype| dtype == DType::Variant).unwrap_or(cx.attr("elem_type")?);
    cx.host(StackOp::Pop, &[handle], cx.declared_type(dtype, &cx.stored().shape(handle)))
}

#[tf_op("StackCloseV2", "StackClose")]
fn stack_close(cx: &Import, handle: Value) -> Result<()> {
    cx.host_multi(StackOp::Close, &[handle], Vec::new()).map(drop)
}
