//! Ops that make a list.

use super::{ElementShape, List, optional_size, row, row_shape, scalar, size};
use serde::{Deserialize, Serialize};
use tfuse_ir::{HostOp, arguments};
use tfuse_tensor::{Budget, DType, Result, Shape, Tensor, ensure};

/// `(element_shape, length) -> list`, with no element set.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reserve {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for Reserve {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [element_shape, length] = arguments(inputs)?;
        let mut list = List::new(self.dtype, ElementShape::read(&element_shape)?);
        list.resize(size(&length, "number of elements")?, budget)?;
        Ok(vec![list.into_tensor()])
    }
}

/// `(element_shape, largest length or -1) -> list`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EmptyList {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for EmptyList {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [element_shape, max_len] = arguments(inputs)?;
        let mut list = List::new(self.dtype, ElementShape::read(&element_shape)?);
        list.max_len = usize::try_from(scalar(&max_len, "largest number of elements")?).ok();
        Ok(vec![list.into_tensor()])
    }
}

/// `(x, element_shape) -> list` of the rows of `x`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListFromTensor;

#[tfuse_ir::tagged]
impl HostOp for ListFromTensor {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, element_shape] = arguments(inputs)?;
        let (count, shape) = row_shape(&x)?;
        let mut list = List::new(x.dtype(), ElementShape::read(&element_shape)?);
        list.element_shape.admit(shape)?;
        list.resize(count, budget)?;
        (0..count).try_for_each(|index| list.set(index as i64, row(&x, index)?, budget))?;
        Ok(vec![list.into_tensor()])
    }
}

/// `(x, indices, element_shape, length or -1) -> list`, with each row of `x` at its index.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScatterToList;

#[tfuse_ir::tagged]
impl HostOp for ScatterToList {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, indices, element_shape, length] = arguments(inputs)?;
        let indices = indices.to_integers()?;
        let mut list = List::new(x.dtype(), ElementShape::read(&element_shape)?);
        if let Some(length) = optional_size(&length, "number of elements")? {
            list.resize(length, budget)?;
            indices.iter().try_for_each(|&index| list.position(index).map(drop))?;
        }
        list.scatter(&x, &indices, budget)?;
        Ok(vec![list.into_tensor()])
    }
}

/// `(x, element_shape, lengths) -> list` of runs of rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct SplitToList;

#[tfuse_ir::tagged]
impl HostOp for SplitToList {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, element_shape, lengths] = arguments(inputs)?;
        let (count, inner) = row_shape(&x)?;
        let mut list = List::new(x.dtype(), ElementShape::read(&element_shape)?);
        list.element_shape.split_first()?.1.admit(inner)?;
        ensure!(lengths.rank() == 1, "the lengths must be a vector, not of shape {:?}", lengths.shape());
        let (mut shape, mut start) = (Shape::from_slice(x.shape()), 0);
        for length in lengths.to_integers()? {
            ensure!((0..=(count - start) as i64).contains(&length), "cannot take {length} of {} rows", count - start);
            shape[0] = length as usize;
            list.push(Some(x.part(start * inner.iter().product::<usize>(), &shape)?), budget)?;
            start += shape[0];
        }
        ensure!(start == count, "the lengths cover {start} of {count} rows");
        Ok(vec![list.into_tensor()])
    }
}
