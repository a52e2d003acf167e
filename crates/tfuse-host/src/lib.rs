//! Internal to tfuse: the ops that always run as plain Rust.
//!
//! Each is a struct of attributes that implements `tfuse_ir::HostOp`. It checks its own inputs, since a model may
//! give it anything, and asks the budget before it allocates a size that data decides.

pub mod array;
pub mod boxes;
pub mod codecs;
pub mod control;
pub mod ctc;
pub mod hashing;
pub mod image;
pub mod indexing;
pub mod linalg;
pub mod math;
pub mod parsing;
pub mod predicates;
pub mod quantized;
pub mod ragged;
pub mod random;
pub mod scatter;
pub mod search;
pub mod segments;
pub mod signal;
pub mod sparse;
pub mod special;
pub mod strings;
pub mod subscripts;
pub mod tables;
pub mod tensor_arrays;
pub mod tensor_maps;
pub mod variables;

use std::any::Any;
use tfuse_ir::arguments;
use tfuse_tensor::{Error, Object, Result, Tensor};

/// What a handle refers to. `kind` names it for the error.
fn resource<'a, T: Any>(handle: &'a Tensor, kind: &str) -> Result<&'a T> {
    handle.item::<Object>()?.get().ok_or_else(|| Error::invalid(format_args!("the handle does not refer to {kind}")))
}

/// The elements of a tensor of zeros, if the budget allows it.
fn zeroed<T: Clone + Default>(shape: &[usize], budget: &tfuse_tensor::Budget) -> Result<Vec<T>> {
    indexing::filled(T::default(), tfuse_tensor::element_count(shape)?, budget)
}
