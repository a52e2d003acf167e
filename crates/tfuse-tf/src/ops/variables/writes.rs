//! Ops that change one variable. Those for references hand the reference on.

use crate::ops::prelude::*;
use crate::ops::scatter::{combine_named_by, skips_bad_indices, slice_update};
use tfuse_host::scatter::Combine;
use tfuse_host::variables::{AssignVariable, Change, ChangeVariable, CountUpTo, DestroyVariable};
use tfuse_ir::HostOp;

/// Runs an op on the node's inputs, the first of which is the variable.
fn write(cx: &Import, op: impl HostOp) -> Result<Value> {
    cx.host_multi(op, &cx.inputs(), Vec::new())?;
    cx.argument(0)
}

#[tf_op("Assign", "AssignVariableOp")]
fn assign(cx: &Import) -> Result<Value> {
    write(cx, AssignVariable { keep_shape: cx.attr("validate_shape")? })
}

#[tf_op("AssignAddVariableOp", "AssignAdd")]
fn add(cx: &Import) -> Result<Value> {
    write(cx, ChangeVariable(Change::All(Combine::Add)))
}

#[tf_op("AssignSubVariableOp", "AssignSub")]
fn subtract(cx: &Import) -> Result<Value> {
    write(cx, ChangeVariable(Change::All(Combine::Sub)))
}

#[tf_op(
    "ResourceScatterUpdate",
    "ResourceScatterAdd",
    "ResourceScatterSub",
    "ResourceScatterMul",
    "ResourceScatterDiv",
    "ResourceScatterMin",
    "ResourceScatterMax",
    "ScatterUpdate",
    "ScatterAdd",
    "ScatterSub",
    "ScatterMul",
    "ScatterDiv",
    "ScatterMin",
    "ScatterMax"
)]
fn scatter_rows(cx: &Import) -> Result<Value> {
    write(cx, ChangeVariable(Change::Rows(combine_named_by(cx))))
}

#[tf_op(
    "ResourceScatterNdUpdate",
    "ResourceScatterNdAdd",
    "ResourceScatterNdSub",
    "ResourceScatterNdMin",
    "ResourceScatterNdMax",
    "ScatterNdUpdate",
    "ScatterNdAdd",
    "ScatterNdSub",
    "ScatterNdMin",
    "ScatterNdMax"
)]
fn scatter_indexed(cx: &Import) -> Result<Value> {
    write(cx, ChangeVariable(Change::Indexed { combine: combine_named_by(cx), skip_bad: skips_bad_indices(cx)? }))
}

#[tf_op("ResourceStridedSliceAssign", "StridedSliceAssign")]
fn assign_slice(cx: &Import) -> Result<Value> {
    write(cx, ChangeVariable(Change::Slice(slice_update(cx, true)?)))
}

#[tf_op("ResourceCountUpTo", "CountUpTo")]
fn count_up_to(cx: &Import, handle: Value) -> Result<Value> {
    cx.host(CountUpTo { limit: cx.attr("limit")? }, &[handle], Type::scalar(cx.output_dtype(0)?))
}

#[tf_op("DestroyResourceOp")]
fn destroy(cx: &Import) -> Result<Value> {
    write(cx, DestroyVariable { may_be_empty: cx.attr("ignore_lookup_error")? })
}
