//! Variables, and their restoring from a checkpoint.

use super::prelude::*;
use crate::import::Phase;
use tfuse_host::variables::{AssignVariable, ReadVariable, Variable};
use tfuse_ir::Builder;
use tfuse_tensor::{Bytes, Object};

/// A variable's value. It is a constant unless something that can be called writes it.
pub fn read_variable(builder: &Builder, phase: Phase, handle: Value, dtype: DType) -> Result<Value> {
    let constant = builder.as_constant(handle);
    let variable = constant.as_ref().and_then(|handle| handle.item::<Object>().ok()?.get::<Variable>());
    if let Some(value) = variable.filter(|_| phase == Phase::Serving).and_then(Variable::fixed_value) {
        ensure!(value.dtype() == dtype, "the variable is {}, not {dtype}", value.dtype());
        return builder.literal(value);
    }
    let shape = variable.and_then(|variable| variable.shape().clone());
    builder.host(ReadVariable, &[handle], builder.declared_type(dtype, &shape))
}

#[tf_op("VarHandleOp", "VariableV2", "Variable", ignores = ["allowed_devices"])]
fn variable(cx: &Import) -> Result<Value> {
    let (container, shared_name): (String, String) = (cx.attr("container")?, cx.attr("shared_name")?);
    let name = if shared_name.is_empty() { cx.node_name() } else { &shared_name };
    // The oldest form cannot tell a scalar from an unknown shape.
    let shape = cx.attr::<DeclaredShape>("shape")?.filter(|shape| !shape.is_empty() || cx.op_name() != "Variable");
    let dtype = cx.attr("dtype")?;
    cx.literal(cx.graph()?.resource(&format!("{container}/{name}"), || Ok(Variable::new(name, dtype, shape)))?)
}

#[tf_op("ReadVariableOp")]
fn read_variable_op(cx: &Import, handle: Value) -> Result<Value> {
    read_variable(cx, cx.phase(), handle, cx.attr("dtype")?)
}

#[tf_op("Assign", "AssignVariableOp")]
fn assign(cx: &Import, handle: Value, value: Value) -> Result<Value> {
    cx.host_multi(AssignVariable { keep_shape: cx.attr("validate_shape")? }, &[handle, value], Vec::new())?;
    Ok(handle)
}

/// Reads the model's own checkpoint, whatever file the graph names.
#[tf_op("RestoreV2")]
fn restore(cx: &Import, _prefix: Value, keys: Value, slices: Value) -> Result<Vec<Value>> {
    let Some(checkpoint) = cx.graph()?.checkpoint() else { unsupported!("a call may not read files") };
    let (keys, slices) = (cx.constant(keys)?, cx.constant(slices)?);
    let text = String::from_utf8_lossy;
    let read = |(key, slice): (&Bytes, &Bytes)| cx.literal(checkpoint.read_slice(&text(key), &text(slice))?);
    keys.as_slice()?.iter().zip(slices.as_slice()?).map(read).collect()
}
