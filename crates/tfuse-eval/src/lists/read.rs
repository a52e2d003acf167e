//! Ops that read a list. An element that was never set reads as zeros.

use super::{ElementShape, List, row_shape, scalar};
use crate::layout::{tensor_of, with_capacity};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_ir::{HostOp, arguments};
use tfuse_tensor::{Budget, DType, Element, Result, Tensor, bail, dispatch, element_count, ensure};

impl List {
    /// What the list and an op's `element_shape` input require together.
    pub(super) fn shape_with(&self, element_shape: &Tensor) -> Result<ElementShape> {
        self.element_shape.merge(&ElementShape::read(element_shape)?)
    }

    fn stack<'a>(
        &self,
        items: impl ExactSizeIterator<Item = &'a Option<Tensor>> + Clone,
        element_shape: &Tensor,
        budget: &Budget,
    ) -> Result<Tensor> {
        let mut shape = self.shape_with(element_shape)?.settle(items.clone().flatten().map(Tensor::shape))?;
        let length = element_count(&shape)?;
        shape.insert(0, items.len());
        joined(self.dtype, &shape, &mut items.map(|item| (item.as_ref(), length)), budget)
    }
}

pub(super) fn zeros(dtype: DType, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    budget.admit_tensor(dtype, shape)?;
    Tensor::zeros(dtype, shape)
}

/// Tensors, each with the number of zeros that stand for it if it is missing.
type Parts<'a, 'b> = &'a mut dyn Iterator<Item = (Option<&'b Tensor>, usize)>;

fn joined(dtype: DType, shape: &[usize], parts: Parts, budget: &Budget) -> Result<Tensor> {
    fn elements<T: Element>(parts: Parts, count: usize) -> Result<Vec<T>> {
        let mut elements = with_capacity(count)?;
        for (part, length) in parts {
            match part {
                Some(part) => elements.extend_from_slice(part.as_slice()?),
                None => elements.resize(elements.len() + length, T::default()),
            }
        }
        Ok(elements)
    }
    let count = budget.admit_tensor(dtype, shape)?;
    dispatch!(all, dtype, T => tensor_of(dtype, shape, elements::<T>(parts, count)?))
}

/// `(list, index, element_shape) -> item`.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetItem {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for GetItem {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [list, index, element_shape] = arguments(inputs)?;
        let list = List::of(&list)?.require_dtype(self.dtype)?;
        if let Some(item) = &list.items()[list.position(scalar(&index, "index")?)?] {
            return Ok(vec![item.clone()]);
        }
        let required = list.shape_with(&element_shape)?;
        let like_the_others = |_| required.settle(list.items().iter().flatten().map(Tensor::shape));
        Ok(vec![zeros(self.dtype, &required.settle([].into_iter()).or_else(like_the_others)?, budget)?])
    }
}

/// `(list, element_shape) -> tensor`, with the elements along a new first axis.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stack {
    pub dtype: DType,
    /// The length that the list must have.
    pub length: Option<usize>,
}

#[tfuse_ir::tagged]
impl HostOp for Stack {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [list, element_shape] = arguments(inputs)?;
        let list = List::of(&list)?.require_dtype(self.dtype)?;
        if let Some(length) = self.length.filter(|&length| length != list.items().len()) {
            bail!("expected a list of {length} elements, not {}", list.items().len());
        }
        Ok(vec![list.stack(list.items().iter(), &element_shape, budget)?])
    }
}

/// `(list, indices, element_shape) -> tensor`: stacks the elements at the indices.
#[derive(Debug, Serialize, Deserialize)]
pub struct GatherItems {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for GatherItems {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [list, indices, element_shape] = arguments(inputs)?;
        let list = List::of(&list)?.require_dtype(self.dtype)?;
        let positions: Vec<_> = indices.to_integers()?.into_iter().map(|index| list.position(index)).try_collect()?;
        Ok(vec![list.stack(positions.iter().map(|&position| &list.items()[position]), &element_shape, budget)?])
    }
}

/// `(list, element_shape, lengths) -> (tensor, lengths)`: joins the elements along their first axis. The given lengths
/// are for elements that were never set.
#[derive(Debug, Serialize, Deserialize)]
pub struct ConcatItems {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for ConcatItems {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [list, element_shape, given] = arguments(inputs)?;
        let (list, given) = (List::of(&list)?.require_dtype(self.dtype)?, given.to_integers()?);
        let (required, inner) = list.shape_with(&element_shape)?.split_first()?;
        let set: Vec<_> = list.items().iter().flatten().map(row_shape).try_collect()?;
        let mut shape = inner.settle(set.iter().map(|&(_, inner)| inner))?;
        let own_lengths = || set.iter().map(|&(length, _)| length);
        if let Some((required, own)) = required.zip(own_lengths().find(|&own| Some(own) != required)) {
            bail!("an element has {own} rows, where the element shape has {required}");
        }
        let usual = required.or(own_lengths().all_equal_value().ok()).map(|length| length as i64);
        let length_of = |(index, item): (usize, &Option<Tensor>)| {
            let own = item.as_ref().map(|item| item.shape()[0] as i64);
            let Some(length) = own.or(given.get(index).copied()).or(usual) else {
                bail!("element {index} was never set, and its length is not known");
            };
            ensure!(length >= 0, "element {index} cannot have {length} rows");
            Ok(length)
        };
        let lengths: Vec<i64> = list.items().iter().enumerate().map(length_of).try_collect()?;
        let row_length = element_count(&shape)?;
        shape.insert(0, lengths.iter().map(|&length| length as usize).fold(0, usize::saturating_add));
        let mut parts =
            list.items().iter().zip(&lengths).map(|(item, &rows)| (item.as_ref(), rows as usize * row_length));
        Ok(vec![joined(self.dtype, &shape, &mut parts, budget)?, Tensor::vector(lengths)])
    }
}

/// `(list) -> int32`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListLength;

#[tfuse_ir::tagged]
impl HostOp for ListLength {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [list] = arguments(inputs)?;
        Ok(vec![Tensor::scalar(List::of(&list)?.items().len() as i32)])
    }
}

/// `(list) -> element_shape`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListElementShape {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for ListElementShape {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [list] = arguments(inputs)?;
        Ok(vec![List::of(&list)?.element_shape.to_tensor(self.dtype)?])
    }
}
