//! What branches need of the host.

use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor};

/// `() -> tensor`, of any dtype: a result that nothing reads, but that a branch must give because another does.
#[derive(Debug, Serialize, Deserialize)]
pub struct Filler {
    pub dtype: DType,
    pub sizes: Vec<usize>,
}

#[tfuse_ir::tagged]
impl HostOp for Filler {
    fn run(&self, _: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        budget.admit_tensor(self.dtype, &self.sizes)?;
        Ok(vec![Tensor::zeros(self.dtype, &self.sizes)?])
    }
}

/// `(x) -> x`, for a result whose type must say less than its own does.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forget;

#[tfuse_ir::tagged]
impl HostOp for Forget {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        Ok(inputs)
    }
}
