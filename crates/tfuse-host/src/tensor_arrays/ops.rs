//! The ops on a TensorArray.

use super::array::{Array, merged, sizes_of};
use super::{Pattern, handle_to};
use crate::{arguments, resource};
use itertools::{Itertools, izip};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::concat;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, element_count, ensure};

/// `(size) -> handle`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewArray {
    pub dtype: DType,
    pub element_shape: Pattern,
    pub dynamic_size: bool,
    pub clear_after_read: bool,
    /// Whether the first write fixes the shape of all elements.
    pub identical_shapes: bool,
}

#[tfuse_ir::tagged]
impl HostOp for NewArray {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [size] = arguments(inputs)?;
        let size = scalar(&size, "the size")?;
        let Ok(size) = usize::try_from(size) else { bail!("the size {size} is negative") };
        Ok(vec![handle_to(Array::new(self.clone(), size, budget)?)?])
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// Each takes a handle, and then the inputs that are listed.
#[derive(Debug, Serialize, Deserialize)]
pub enum ArrayOp {
    /// `(index, value)`.
    Write,
    /// `(index) -> value`.
    Read,
    /// `(indices) -> values`, given the elements' shape.
    Gather(Pattern),
    /// `() -> values`, given the elements' shape.
    Pack(Pattern),
    /// `(indices, values)`.
    Scatter,
    /// `(values)`.
    Unpack,
    /// `() -> (values, lengths)`, given the elements' shape after their first axis.
    Concat(Pattern),
    /// `(values, lengths)`.
    Split,
    /// `() -> size`.
    Size,
    /// `(sizes to put before each element's) -> handle`, given the name of the gradient computation.
    Gradient(String),
    Close,
}

#[tfuse_ir::tagged]
impl HostOp for ArrayOp {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let Some((handle, inputs)) = inputs.split_first() else { bail!("the handle is missing") };
        let array = &mut *resource::<Mutex<Array>>(handle, "a TensorArray")?.lock();
        if !matches!(self, Self::Close) {
            array.check_open()?;
        }
        let whole = 0..array.whole_size() as i64;
        match (self, inputs) {
            (Self::Read, [index]) => return Ok(vec![array.read(scalar(index, "the index")?, budget)?]),
            (Self::Gather(shape), [indices]) => return gather(array, vector(indices, "the indices")?, shape, budget),
            (Self::Pack(shape), []) => return gather(array, whole.collect(), shape, budget),
            (Self::Concat(rest), []) => return concatenate(array, rest, budget),
            (Self::Size, []) => return Ok(vec![Tensor::scalar(array.len() as i32)]),
            (Self::Gradient(source), [leading]) => {
                return Ok(vec![array.gradient(source, &sizes(leading)?, budget)?]);
            }
            (Self::Write, [index, value]) => array.write(scalar(index, "the index")?, value.clone(), budget)?,
            (Self::Scatter, [indices, values]) => scatter(array, &vector(indices, "the indices")?, values, budget)?,
            (Self::Unpack, [values]) => {
                let count = rows(values)?.0;
                mark(array, count)?;
                scatter(array, &(0..count as i64).collect_vec(), values, budget)?;
            }
            (Self::Split, [values, lengths]) => split(array, values, &sizes(lengths)?, budget)?,
            (Self::Close, []) => array.close(),
            _ => bail!("{self:?} cannot take {} inputs", inputs.len() + 1),
        }
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

fn scalar(tensor: &Tensor, name: &str) -> Result<i64> {
    ensure!(tensor.rank() == 0, "{name} must be a scalar, not of shape {:?}", tensor.shape());
    tensor.to_integer()
}

fn vector(tensor: &Tensor, name: &str) -> Result<Vec<i64>> {
    ensure!(tensor.rank() == 1, "{name} must be a vector, not of shape {:?}", tensor.shape());
    tensor.to_integers()
}

fn sizes(tensor: &Tensor) -> Result<Vec<usize>> {
    let integers = vector(tensor, "the sizes")?;
    let Ok(sizes) = integers.iter().map(|&size| usize::try_from(size)).collect() else { bail!("a size is negative") };
    Ok(sizes)
}

/// The number of rows, and the shape of each.
fn rows(values: &Tensor) -> Result<(usize, &[usize])> {
    let Some((&count, rest)) = values.shape().split_first() else { bail!("a scalar has no rows") };
    Ok((count, rest))
}

/// For an op that writes every element.
fn mark(array: &mut Array, count: usize) -> Result<()> {
    ensure!(count >= array.len(), "{count} elements do not fill a TensorArray of size {}", array.len());
    array.marked_size = count;
    Ok(())
}

/// The rows of tensors, one after another. With no tensors, `row` must give their shape.
fn joined(array: &Array, parts: &[Tensor], row: &Pattern, budget: &Budget) -> Result<Tensor> {
    let Some(first) = parts.first() else {
        let Some(row) = sizes_of(row) else { bail!("there are no elements, and their shape is not known") };
        return Tensor::zeros(array.dtype(), &[&[0], &row[..]].concat());
    };
    let shape = rows(first)?.1;
    merged(row, &Some(shape.iter().copied().map(Some).collect()))?;
    for part in parts {
        let other = rows(part)?.1;
        ensure!(other == shape, "the elements' shapes differ: {shape:?} and {other:?}");
    }
    concat(parts, 0, budget)
}

fn gather(array: &mut Array, indices: Vec<i64>, shape: &Pattern, budget: &Budget) -> Result<Vec<Tensor>> {
    array.narrow(shape)?;
    let row = |index| {
        let element = array.read(index, budget)?;
        let shape = [&[1], element.shape()].concat();
        element.reshaped(&shape)
    };
    let parts: Vec<_> = indices.into_iter().map(row).try_collect()?;
    Ok(vec![joined(array, &parts, array.element_shape(), budget)?])
}

fn concatenate(array: &mut Array, row: &Pattern, budget: &Budget) -> Result<Vec<Tensor>> {
    let parts: Vec<_> = (0..array.whole_size() as i64).map(|index| array.read(index, budget)).try_collect()?;
    let values = joined(array, &parts, row, budget)?;
    Ok(vec![values, Tensor::vector(parts.iter().map(|part| part.shape()[0] as i64).collect())])
}

fn scatter(array: &mut Array, indices: &[i64], values: &Tensor, budget: &Budget) -> Result<()> {
    let (count, shape) = rows(values)?;
    ensure!(count == indices.len(), "there are {} indices for {count} elements", indices.len());
    let length = element_count(shape)?;
    izip!(0.., indices).try_for_each(|(row, &index)| array.write(index, values.part(row * length, shape)?, budget))
}

fn split(array: &mut Array, values: &Tensor, lengths: &[usize], budget: &Budget) -> Result<()> {
    let (count, shape) = rows(values)?;
    let total = lengths.iter().fold(0usize, |total, &length| total.saturating_add(length));
    ensure!(total == count, "the lengths add up to {total}, but there are {count} rows");
    mark(array, lengths.len())?;
    let mut first = 0;
    for (index, &length) in izip!(0.., lengths) {
        let part = values.part(first, &[&[length], shape].concat())?;
        first += part.len();
        array.write(index, part, budget)?;
    }
    Ok(())
}
