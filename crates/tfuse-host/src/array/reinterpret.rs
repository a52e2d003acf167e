//! Ops that give a tensor another type, or tell its shape.

use crate::arguments;
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, ensure};

/// `(x) -> sizes`, for a tensor whose rank only a run can tell.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShapeOf {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for ShapeOf {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        Ok(vec![Tensor::from_integers(self.dtype, &[x.rank()], x.shape().iter().map(|&size| size as i64))?])
    }
}

/// `(x) -> vector`, for a tensor whose rank only a run can tell.
#[derive(Debug, Serialize, Deserialize)]
pub struct Flatten;

#[tfuse_ir::tagged]
impl HostOp for Flatten {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let len = x.len();
        Ok(vec![x.reshaped(&[len])?])
    }
}

/// `(x) -> x`, which core ops can then take.
#[derive(Debug, Serialize, Deserialize)]
pub struct EnsureRank {
    pub rank: usize,
}

#[tfuse_ir::tagged]
impl HostOp for EnsureRank {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        ensure!(x.rank() == self.rank, "expected a tensor of rank {}, not one of shape {:?}", self.rank, x.shape());
        Ok(vec![x])
    }
}

/// `(x) -> y` with the same bytes. The narrower of the two has one more axis, over the parts of a wider element.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bitcast {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for Bitcast {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let (from, to) = (x.dtype(), self.dtype);
        ensure!(from.is_plain() && to.is_plain(), "cannot read {from} as {to}");
        let mut shape = x.shape().to_vec();
        if from.size() > to.size() {
            shape.push(from.size() / to.size());
        } else if from.size() < to.size() {
            let parts = to.size() / from.size();
            ensure!(
                shape.pop() == Some(parts),
                "to read {from} as {to}, the shape {:?} must end in {parts}",
                x.shape()
            );
        }
        Ok(vec![Tensor::from_bytes(to, &shape, x.bytes()?)?])
    }
}
