//! Internal to tfuse: the ops that always run as plain Rust.
//!
//! Each is a struct of attributes that implements `tfuse_ir::HostOp`. It checks its own inputs, since a model may
//! give it anything, and asks the budget before it allocates a size that data decides.

pub mod array;
pub mod hashing;
pub mod math;
pub mod parsing;
pub mod strings;
pub mod tables;
pub mod predicates;
pub mod variables;
pub mod indexing;
pub mod scatter;

use std::any::Any;
use tfuse_ir::arguments;
use tfuse_tensor::{Error, Object, Result, Tensor};

/// What a handle refers to. `kind` names it for the error.
fn resource<'a, T: Any>(handle: &'a Tensor, kind: &str) -> Result<&'a T> {
    handle.item::<Object>()?.get().ok_or_else(|| Error::invalid(format_args!("the handle does not refer to {kind}")))
}
