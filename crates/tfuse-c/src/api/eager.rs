//! Eager contexts and ops. An op has always run by the time that its call returns.

use super::delete;
use super::devices::{DEVICE, canonical};
use super::prelude::*;
use crate::attrs::Kind;
use crate::boundary::Unsized;
use crate::eager::{Context, ContextOptions, Op};
use crate::engine::Config;
use crate::handle::Handle;
use crate::library::Function;
use crate::signature::Signature;
use crate::text::Text;
use std::sync::atomic::Ordering::Relaxed;

/// `TFE_DEVICE_PLACEMENT_SILENT`.
const DEFAULT_POLICY: i32 = 2;

/// `TFE_Executor`. It never has work left to wait for.
struct Executor {
    is_async: bool,
}

delete! {
    TFE_DeleteContextOptions: Box<ContextOptions>,
    TFE_DeleteContext: Released<Context>,
    TFE_DeleteOp: Box<Op>,
    TFE_DeleteExecutor: Box<Executor>,
}

#[c_function]
fn TFE_NewContextOptions() -> Box<ContextOptions> {
    Box::new(ContextOptions { config: Config::default(), placement_policy: DEFAULT_POLICY })
}

#[c_function]
fn TFE_ContextOptionsSetConfig(
    options: &mut ContextOptions,
    #[length(length)] proto: &[u8],
    length: usize,
    status: StatusOut,
) -> Result<()> {
    Config::parse(proto).map(|config| options.config = config)
}

#[c_function]
fn TFE_ContextOptionsSetDevicePlacementPolicy(options: &mut ContextOptions, policy: i32) {
    options.placement_policy = policy;
}

#[c_function]
fn TFE_NewContext(options: &ContextOptions, status: StatusOut) -> Result<Arc<Context>> {
    Context::new(options).map(Arc::new)
}

#[c_function]
fn TFE_ContextClearCaches(context: &Context) {
    context.engine.forget_programs();
}

#[c_function]
fn TFUSE_ContextCompilations(context: &Context) -> usize {
    context.engine.compilations()
}

#[c_function]
fn TFE_ContextSetThreadLocalDevicePlacementPolicy(context: &Context, policy: i32) {
    context.placement_policy.store(policy, Relaxed);
}

#[c_function]
fn TFE_ContextGetDevicePlacementPolicy(context: &Context) -> i32 {
    context.placement_policy.load(Relaxed)
}

#[c_function]
fn TFE_ContextAddFunctionDef(
    context: &Context,
    #[length(length)] proto: &[u8],
    length: usize,
    status: StatusOut,
) -> Result<()> {
    context.change_library().add(Function::parse(proto)?)
}

#[c_function]
fn TFE_ContextAddFunction(context: &Context, function: &Function, status: StatusOut) -> Result<()> {
    context.change_library().add(function.clone())
}

#[c_function]
fn TFE_ContextRemoveFunction(context: &Context, name: &str, status: StatusOut) -> Result<()> {
    context.change_library().remove(name)
}

#[c_function]
fn TFE_ContextHasFunction(context: &Context, name: &str) -> bool {
    context.library().functions.contains_key(name)
}

#[c_function]
fn TFE_ContextGetFunction(context: &Context, name: &str, status: StatusOut) -> Result<Box<Function>> {
    Ok(Box::new(Function::clone(context.library().function(name)?)))
}

#[c_function]
fn TFE_ContextGetFunctionDef(context: &Context, name: &str, out: &mut Buffer, status: StatusOut) -> Result<()> {
    out.write(&context.library().function(name)?.def)
}

#[c_function]
fn TFE_NewExecutor(is_async: bool, _streams: bool, _limit: i32) -> Box<Executor> {
    Box::new(Executor { is_async })
}

#[c_function]
fn TFE_ContextGetExecutorForThread(_context: &Context) -> Box<Executor> {
    Box::new(Executor { is_async: false })
}

#[c_function]
fn TFE_ExecutorIsAsync(executor: &Executor) -> bool {
    executor.is_async
}

#[c_function]
fn TFE_NewOp(context: Arc<Context>, name: &str, status: StatusOut) -> Result<Box<Op>> {
    Op::new(context, name).map(Box::new)
}

#[c_function]
fn TFE_OpReset(op: &mut Op, name: &str, device: Option<&str>, status: StatusOut) -> Result<()> {
    let device = Text::new(&canonical(device.unwrap_or_default())?);
    *op = Op::new(Arc::clone(&op.context), name)?;
    op.device = device;
    Ok(())
}

#[c_function]
fn TFE_OpGetName(op: &Op, status: StatusOut) -> *const c_char {
    op.name.as_ptr()
}

#[c_function]
fn TFE_OpGetContext(op: &Op, status: StatusOut) -> *const Context {
    Arc::as_ptr(&op.context)
}

#[c_function]
fn TFE_OpSetDevice(op: &mut Op, device: Option<&str>, status: StatusOut) -> Result<()> {
    canonical(device.unwrap_or_default()).map(|device| op.device = Text::new(&device))
}

#[c_function]
fn TFE_OpGetDevice(op: &Op, status: StatusOut) -> *const c_char {
    if op.has_run { DEVICE.as_ptr() } else { op.device.as_ptr() }
}

#[c_function]
fn TFE_OpAddInput(op: &mut Op, input: Arc<Handle>, status: StatusOut) {
    op.inputs.push(input);
}

#[c_function]
fn TFE_OpAddInputList(op: &mut Op, #[length(count)] inputs: Vec<Arc<Handle>>, count: i32, status: StatusOut) {
    op.add_list(inputs);
}

#[c_function]
fn TFE_OpGetFlatInputCount(op: &Op, status: StatusOut) -> i32 {
    op.inputs.len() as i32
}

#[c_function]
fn TFE_OpGetFlatInput(op: &Op, index: i32, status: StatusOut) -> Result<*const Handle> {
    match op.inputs.get(index as usize) {
        Some(input) => Ok(Arc::as_ptr(input)),
        None => fail!(OutOfRange, "the op has {} inputs, so none numbered {index}", op.inputs.len()),
    }
}

fn attr_kind(signature: &Signature, name: &str, is_list: Out<bool>) -> Result<i32> {
    let Some(declared) = signature.attr.iter().find(|attr| attr.name == name) else {
        fail!(InvalidArgument, "{} has no attribute '{name}'", signature.name);
    };
    let (kind, is_declared_list) = Kind::declared(declared)?;
    is_list.set(is_declared_list);
    Ok(kind as i32)
}

#[c_function]
fn TFE_OpGetAttrType(op: &Op, name: &str, is_list: Out<bool>, status: StatusOut) -> Result<i32> {
    attr_kind(&op.signature, name, is_list)
}

#[c_function]
fn TFE_OpNameGetAttrType(
    context: &Context,
    op: &str,
    name: &str,
    is_list: Out<bool>,
    status: StatusOut,
) -> Result<i32> {
    attr_kind(&context.library().signature(op)?, name, is_list)
}

#[c_function]
fn TFE_OpGetInputLength(op: &Op, name: &str, status: StatusOut) -> Result<i32> {
    op.signature.length(&op.inferred()?, &op.signature.input_arg, name)
}

#[c_function]
fn TFE_OpGetOutputLength(op: &Op, name: &str, status: StatusOut) -> Result<i32> {
    op.signature.length(&op.inferred()?, &op.signature.output_arg, name)
}

/// As in TensorFlow, the op lets go of its inputs, and keeps its attributes.
#[c_function]
fn TFE_Execute(op: &mut Op, results: Result<Unsized<Arc<Handle>>>, count: &mut i32, status: StatusOut) -> Result<()> {
    let handles = op.execute(if results.is_ok() { (*count).max(0) as usize } else { 0 })?;
    op.note_run();
    *count = handles.len() as i32;
    if let Ok(results) = results {
        results.fill(handles);
    }
    Ok(())
}
