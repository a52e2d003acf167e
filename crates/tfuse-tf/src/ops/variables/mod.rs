//! Variables, of both kinds: resources, and TensorFlow 1's references.

mod optimizers;
mod restore;
mod writes;

use super::prelude::*;
use crate::import::{Phase, declared_contents};
use tfuse_host::variables::{
    CriticalSection, EnterSection, IsInitialized, LeaveSection, NewVariable, ReadVariable, Variable, VariableShape,
};
use tfuse_ir::Builder;
use tfuse_tensor::{Dim, Object};

/// The shared name that asks for a new variable each time that the node runs.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// Asks about a variable that is known before the run.
fn ask<T>(builder: &Builder, handle: Value, question: impl FnOnce(&Variable) -> Option<T>) -> Option<T> {
    question(builder.as_constant(handle)?.item::<Object>().ok()?.get()?)
}

fn fixed_value(builder: &Builder, phase: Phase, handle: Value) -> Option<Tensor> {
    ask(builder, handle, Variable::fixed_value).filter(|_| phase == Phase::Serving)
}

fn declared_shape(builder: &Builder, handle: Value) -> DeclaredShape {
    let of_type = || Some(builder.ty(handle).contents.shape()?.iter().map(|dim| dim.as_ref()?.as_size()).collect());
    ask(builder, handle, Variable::shape).or_else(of_type)
}

/// A variable's value. It is a constant unless something that can be called writes it.
pub fn read_variable(builder: &Builder, phase: Phase, handle: Value, dtype: DType) -> Result<Value> {
    if let Some(value) = fixed_value(builder, phase, handle) {
        ensure!(value.dtype() == dtype, "the variable is {}, not {dtype}", value.dtype());
        return builder.literal(value);
    }
    builder.host(ReadVariable, &[handle], builder.declared_type(dtype, &declared_shape(builder, handle)))
}

#[tf_op("VarHandleOp", "VariableV2", "Variable")]
fn variable(cx: &Import) -> Result<Value> {
    // The oldest form cannot tell a scalar from an unknown shape.
    let shape = cx.attr::<DeclaredShape>("shape")?.filter(|shape| !shape.is_empty() || cx.op_name() != "Variable");
    let key = cx.variable_key()?;
    if key.ends_with(ANONYMOUS) {
        return local_variable(cx, &shape, None);
    }
    let (graph, dtype) = (cx.graph()?, cx.attr("dtype")?);
    let name = key.split_once('/').map_or(&*key, |(_, name)| name);
    cx.literal(graph.resource(&key, || Ok(Variable::new(name, dtype, shape, graph.why_variables_are_empty())))?)
}

#[tf_op("TemporaryVariable", ignores = ["var_name"])]
fn temporary_variable(cx: &Import) -> Result<Value> {
    let shape: DeclaredShape = cx.attr("shape")?;
    let sizes = shape.clone().and_then(|shape| shape.into_iter().collect::<Option<_>>());
    ensure!(sizes.is_some(), "a temporary variable's shape must be known");
    local_variable(cx, &shape, sizes)
}

fn local_variable(cx: &Import, shape: &DeclaredShape, zeros: Option<Vec<usize>>) -> Result<Value> {
    let op = NewVariable { name: cx.node_name().to_owned(), dtype: cx.attr("dtype")?, zeros };
    cx.host(op, &[], Type { contents: declared_contents(shape), ..Type::scalar(DType::Resource) })
}

#[tf_op("ReadVariableOp", "DestroyTemporaryVariable", ignores = ["var_name"])]
fn read(cx: &Import, handle: Value) -> Result<Value> {
    read_variable(cx, cx.phase(), handle, cx.output_dtype(0)?)
}

#[tf_op("VarIsInitializedOp", "IsVariableInitialized")]
fn is_initialized(cx: &Import, handle: Value) -> Result<Value> {
    match fixed_value(cx, cx.phase(), handle) {
        Some(_) => cx.scalar(DType::Bool, true),
        None => cx.host(IsInitialized, &[handle], Type::scalar(DType::Bool)),
    }
}

#[tf_op("VariableShape")]
fn shape(cx: &Import, handle: Value) -> Result<Value> {
    let (dtype, declared) = (cx.output_dtype(0)?, declared_shape(cx, handle));
    let fixed = fixed_value(cx, cx.phase(), handle).map(|value| value.shape().to_vec());
    if let Some(sizes) = fixed.or_else(|| declared.clone()?.into_iter().collect()) {
        return cx.dims_vector(dtype, &sizes.into_iter().map(Dim::from).collect::<Vec<_>>());
    }
    let rank = declared.map_or_else(|| cx.fresh_dim(), |shape| shape.len().into());
    cx.cast(cx.host(VariableShape, &[handle], Type::new(DType::I64, [rank]))?, dtype)
}

#[tf_op("MutexV2")]
fn mutex(cx: &Import) -> Result<Value> {
    cx.literal(cx.graph()?.resource(&cx.variable_key()?, || Ok(CriticalSection::default()))?)
}

#[tf_op("MutexLock")]
fn lock(cx: &Import, mutex: Value) -> Result<Value> {
    cx.host(EnterSection, &[mutex], Type::scalar(DType::Variant))
}

#[tf_op("ConsumeMutexLock")]
fn unlock(cx: &Import, ticket: Value) -> Result<Vec<Value>> {
    cx.host_multi(LeaveSection, &[ticket], Vec::new())
}

impl Import<'_> {
    fn variable_key(&self) -> Result<String> {
        self.shared_name()?.map_or_else(|| self.name_in_container(self.node_name()), Ok)
    }
}
