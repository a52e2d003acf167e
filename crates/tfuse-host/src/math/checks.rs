//! Ops that exist to fail.

use crate::arguments;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_eval::Number;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, bail, dispatch, ensure};

/// `(condition, data..)`: fails, showing the data, unless the condition holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assert {
    /// How many elements of each tensor to show.
    pub shown: usize,
}

#[tfuse_ir::tagged]
impl HostOp for Assert {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let Some((condition, data)) = inputs.split_first() else { bail!("expected a condition") };
        ensure!(condition.rank() == 0, "the condition must be a scalar, not of shape {:?}", condition.shape());
        if *condition.item()? {
            return Ok(Vec::new());
        }
        let summaries: Vec<String> = data.iter().map(|tensor| self.summary(tensor)).try_collect()?;
        bail!("assertion failed: {}", summaries.join(" "))
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

impl Assert {
    fn summary(&self, tensor: &Tensor) -> Result<String> {
        let count = tensor.len().min(self.shown);
        let elements = match tensor.dtype() {
            DType::String => tensor.as_slice::<Bytes>()?[..count].iter().map(|s| String::from_utf8_lossy(s)).join(" "),
            dtype if dtype.is_plain() => {
                dispatch!(plain, dtype, T => tensor.as_slice::<T>()?[..count].iter().join(" "))
            }
            dtype => dtype.to_string(),
        };
        Ok(format!("[{elements}{}]", if count < tensor.len() { "..." } else { "" }))
    }
}

/// `(x)`: fails if an element is NaN or infinite.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckFinite {
    pub message: String,
}

#[tfuse_ir::tagged]
impl HostOp for CheckFinite {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let fault = dispatch!(floats, x.dtype(), T => {
            x.as_slice::<T>()?.iter().map(|element| element.as_f64()).find_position(|element| !element.is_finite())
        });
        let Some((position, element)) = fault else { return Ok(Vec::new()) };
        bail!("{}: element {position} of a tensor of shape {:?} is {element}", self.message, x.shape())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}
