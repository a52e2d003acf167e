//! Elementwise ops. They take their operands by value, and write over one that nothing else shares.

mod binary;
mod choice;
mod complex;
mod unary;

pub use binary::binary;
pub use choice::{compare, select};
pub use unary::unary;

use crate::layout::broadcast;
use std::fmt::Debug;
use tfuse_tensor::{Budget, DType, Error, Result, Tensor};

/// `x` in the shape of the result, about to be written over.
fn result_from(x: Tensor, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    budget.admit_tensor(x.dtype(), shape)?;
    if x.shape() == shape { Ok(x) } else { broadcast(&x, shape, budget) }
}

fn undefined(op: impl Debug, dtype: DType) -> Error {
    Error::invalid(format_args!("{op:?} is not defined on {dtype} tensors"))
}
