//! Ops that change a list.

use super::read::zeros;
use super::{List, row, row_shape, scalar, size};
use itertools::izip;
use serde::{Deserialize, Serialize};
use tfuse_ir::{HostOp, arguments};
use tfuse_tensor::{Budget, DType, Object, Result, Tensor, bail, ensure};

/// `(list, index, item) -> list`.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetItem {
    /// Whether an index past the end makes the list longer, rather than fail.
    pub grows: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SetItem {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut list, index, item] = arguments(inputs)?;
        let index = scalar(&index, "index")?;
        if !self.grows {
            List::of(&list)?.position(index)?;
        }
        List::edit(&mut list, |list| list.set(index, item, budget))?;
        Ok(vec![list])
    }
}

/// `(list, item) -> list`.
#[derive(Debug, Serialize, Deserialize)]
pub struct PushBack;

#[tfuse_ir::tagged]
impl HostOp for PushBack {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut list, item] = arguments(inputs)?;
        List::edit(&mut list, |list| {
            let len = list.items().len();
            ensure!(list.max_len.is_none_or(|max_len| len < max_len), "the list is full, with {len} elements");
            list.push(Some(item), budget)
        })?;
        Ok(vec![list])
    }
}

/// `(lists, x) -> lists`: each list of a vector gets its row of `x`.
#[derive(Debug, Serialize, Deserialize)]
pub struct PushBackBatch;

#[tfuse_ir::tagged]
impl HostOp for PushBackBatch {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut lists, x] = arguments(inputs)?;
        let count = row_shape(&x)?.0;
        ensure!(lists.shape() == [count], "expected {count} lists, not the shape {:?}", lists.shape());
        for (index, list) in lists.as_slice_mut()?.iter_mut().enumerate() {
            List::edit_inside(list, |list| list.push(Some(row(&x, index)?), budget))?;
        }
        Ok(vec![lists])
    }
}

/// `(list, element_shape) -> (list, item)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct PopBack {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for PopBack {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut list, element_shape] = arguments(inputs)?;
        let item = List::edit(&mut list, |list| {
            let item = match list.require_dtype(self.dtype)?.items().last() {
                Some(Some(item)) => item.clone(),
                Some(None) => zeros(self.dtype, &list.shape_with(&element_shape)?.settle([].into_iter())?, budget)?,
                None => bail!("cannot pop from an empty list"),
            };
            list.resize(list.items().len() - 1, budget)?;
            Ok(item)
        })?;
        Ok(vec![list, item])
    }
}

/// `(list, length) -> list`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ResizeList;

#[tfuse_ir::tagged]
impl HostOp for ResizeList {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut list, length] = arguments(inputs)?;
        List::edit(&mut list, |list| list.resize(size(&length, "number of elements")?, budget))?;
        Ok(vec![list])
    }
}

/// `(list, x, indices) -> list`, with each row of `x` at its index. The list grows as needed.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScatterItems;

#[tfuse_ir::tagged]
impl HostOp for ScatterItems {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut list, x, indices] = arguments(inputs)?;
        ensure!(indices.rank() == 1, "the indices must be a vector, not of shape {:?}", indices.shape());
        List::edit(&mut list, |list| list.scatter(&x, &indices.to_integers()?, budget))?;
        Ok(vec![list])
    }
}

/// `(lists, lists) -> lists`: joins the two lists at each position.
#[derive(Debug, Serialize, Deserialize)]
pub struct ConcatLists {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for ConcatLists {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut heads, tails] = arguments(inputs)?;
        ensure!(heads.shape() == tails.shape(), "the shapes {:?} and {:?} differ", heads.shape(), tails.shape());
        for (head, tail) in izip!(heads.as_slice_mut()?, tails.as_slice::<Object>()?) {
            let tail = List::inside(tail)?.require_dtype(self.dtype)?;
            List::edit_inside(head, |head| {
                let (own, other) = (&head.require_dtype(self.dtype)?.element_shape, &tail.element_shape);
                ensure!(own == other, "the lists have different element shapes: {own} and {other}");
                tail.items().iter().try_for_each(|item| head.push(item.clone(), budget))
            })?;
        }
        Ok(vec![heads])
    }
}
