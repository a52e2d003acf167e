//! Zeros and sums of lists, as gradients need them.

use super::List;
use super::read::zeros;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_ir::{Binary, HostOp, arguments};
use tfuse_tensor::{Budget, DType, Object, Result, Tensor, ensure};

/// `(lists) -> lists`, with zeros for each element that is set.
#[derive(Debug, Serialize, Deserialize)]
pub struct ZerosLikeList;

#[tfuse_ir::tagged]
impl HostOp for ZerosLikeList {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [lists] = arguments(inputs)?;
        Ok(vec![zeros_like(&lists, budget)?])
    }
}

fn zeros_like(x: &Tensor, budget: &Budget) -> Result<Tensor> {
    if x.dtype() != DType::Variant {
        return zeros(x.dtype(), x.shape(), budget);
    }
    let zeroed = |object: &Object| {
        let Some(list) = object.get::<List>() else { return Ok(Object::default()) };
        let mut result = List::new(list.dtype, list.element_shape.clone());
        for item in list.items() {
            result.push(item.as_ref().map(|item| zeros_like(item, budget)).transpose()?, budget)?;
        }
        Ok(Arc::new(result).into_object())
    };
    Tensor::new(x.shape(), x.as_slice()?.iter().map(zeroed).collect::<Result<_>>()?)
}

/// `(lists, lists) -> lists`, added element by element.
#[derive(Debug, Serialize, Deserialize)]
pub struct AddLists;

#[tfuse_ir::tagged]
impl HostOp for AddLists {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [a, b] = arguments(inputs)?;
        Ok(vec![add(&a, &b, budget)?])
    }
}

fn add(a: &Tensor, b: &Tensor, budget: &Budget) -> Result<Tensor> {
    ensure!(a.shape() == b.shape(), "cannot add tensors of shapes {:?} and {:?}", a.shape(), b.shape());
    if a.dtype() != DType::Variant {
        return crate::binary(Binary::Add, a.clone(), b.clone(), budget);
    }
    let sums = izip!(a.as_slice()?, b.as_slice()?).map(|(a, b)| add_lists(List::inside(a)?, List::inside(b)?, budget));
    Tensor::new(a.shape(), sums.try_collect()?)
}

fn add_lists(a: &List, b: &List, budget: &Budget) -> Result<Object> {
    let (left, right) = (a.items(), b.require_dtype(a.dtype)?.items());
    ensure!(left.len() == right.len(), "cannot add lists of {} and {} elements", left.len(), right.len());
    let mut sum = List::new(a.dtype, a.element_shape.merge(&b.element_shape)?);
    for pair in izip!(left, right) {
        let item = match pair {
            (Some(a), Some(b)) => Some(add(a, b, budget)?),
            (a, b) => a.as_ref().or(b.as_ref()).cloned(),
        };
        sum.push(item, budget)?;
    }
    Ok(Arc::new(sum).into_object())
}
