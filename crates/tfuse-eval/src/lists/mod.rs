//! Lists of tensors, and the host ops on them. They live here so that passes can recognise them.
//!
//! A list is a scalar variant tensor. An `element_shape` input is a vector in which -1 is an open size, or the scalar
//! -1 for an open rank. An op that changes a list does so in place unless something else shares it.

mod arithmetic;
mod change;
mod create;
mod list;
mod read;
mod shape;

pub use arithmetic::{AddLists, ZerosLikeList};
pub use change::{ConcatLists, PopBack, PushBack, PushBackBatch, ResizeList, ScatterItems, SetItem};
pub use create::{EmptyList, ListFromTensor, Reserve, ScatterToList, SplitToList};
pub use list::{List, Recipe};
pub use read::{ConcatItems, GatherItems, GetItem, ListElementShape, ListLength, Stack};
pub use shape::ElementShape;

use tfuse_tensor::{Result, Tensor, bail, ensure};

fn scalar(tensor: &Tensor, name: &str) -> Result<i64> {
    ensure!(tensor.rank() == 0, "the {name} must be a scalar, not of shape {:?}", tensor.shape());
    tensor.to_integer()
}

fn size(tensor: &Tensor, name: &str) -> Result<usize> {
    let value = scalar(tensor, name)?;
    ensure!(value >= 0, "the {name} must not be negative, but is {value}");
    Ok(value as usize)
}

/// A size, or `None` for -1.
fn optional_size(tensor: &Tensor, name: &str) -> Result<Option<usize>> {
    if scalar(tensor, name)? == -1 { Ok(None) } else { size(tensor, name).map(Some) }
}

/// The number of rows, and the shape of each.
fn row_shape(x: &Tensor) -> Result<(usize, &[usize])> {
    let Some((&count, shape)) = x.shape().split_first() else { bail!("expected at least a vector, not a scalar") };
    Ok((count, shape))
}

fn row(x: &Tensor, index: usize) -> Result<Tensor> {
    let shape = row_shape(x)?.1;
    x.part(index * shape.iter().product::<usize>(), shape)
}
