//! Internal to tfuse: the ops that always run as plain Rust.
//!
//! Each is a struct of attributes that implements `tfuse_ir::HostOp`. It checks its own inputs, since a model may
//! give it anything, and asks the budget before it allocates a size that data decides.

pub mod array;
pub mod math;
pub mod tables;
pub mod variables;

use std::any::Any;
use tfuse_tensor::{Error, Object, Result, Tensor};

fn arguments<const N: usize>(inputs: Vec<Tensor>) -> Result<[Tensor; N]> {
    inputs
        .try_into()
        .map_err(|inputs: Vec<_>| Error::invalid(format_args!("expected {N} inputs, not {}", inputs.len())))
}

/// What a handle refers to. `kind` names it for the error.
fn resource<'a, T: Any>(handle: &'a Tensor, kind: &str) -> Result<&'a T> {
    handle.item::<Object>()?.get().ok_or_else(|| Error::invalid(format_args!("the handle does not refer to {kind}")))
}
