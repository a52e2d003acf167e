//! The orders in which to gather rows, so as to split a tensor and to put it together again.

use crate::arguments;
use crate::indexing::{filled, integers, require_within};
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, ensure};

/// `(partitions) -> positions..`: where each of `0..count` occurs.
#[derive(Debug, Serialize, Deserialize)]
pub struct PartitionOrder {
    pub count: usize,
}

#[tfuse_ir::tagged]
impl HostOp for PartitionOrder {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [partitions] = arguments(inputs)?;
        let partitions = integers(&partitions)?;
        require_within(&partitions, self.count, "partitions")?;
        let mut positions = vec![Vec::new(); self.count];
        (0i64..).zip(&*partitions).for_each(|(position, &partition)| positions[partition as usize].push(position));
        Ok(positions.into_iter().map(Tensor::vector).collect())
    }
}

/// `(indices) -> positions`: where each number up to the greatest occurs last, or else the number of indices.
#[derive(Debug, Serialize, Deserialize)]
pub struct StitchOrder;

#[tfuse_ir::tagged]
impl HostOp for StitchOrder {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [indices] = arguments(inputs)?;
        let indices = indices.as_slice::<i32>()?;
        let rows = indices.iter().max().map_or(0, |&last| last.max(0) as usize + 1);
        let mut positions = filled(indices.len() as i64, rows, budget)?;
        for (position, &index) in (0..).zip(indices) {
            ensure!(index >= 0, "the index {index} is negative");
            positions[index as usize] = position;
        }
        Ok(vec![Tensor::vector(positions)])
    }
}
