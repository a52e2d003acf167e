//! Ops that look at a variable.

use super::variable;
use crate::arguments;
use serde::{Deserialize, Serialize};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Result, Tensor};

/// `(handle) -> value`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadVariable;

#[tfuse_ir::tagged]
impl HostOp for ReadVariable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        Ok(vec![variable(&handle)?.lock()?.clone()])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}

/// `(handle) -> bool`.
#[derive(Debug, Serialize, Deserialize)]
pub struct IsInitialized;

#[tfuse_ir::tagged]
impl HostOp for IsInitialized {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        Ok(vec![Tensor::scalar(variable(&handle)?.has_value())])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}

/// `(handle) -> shape`, as int64.
#[derive(Debug, Serialize, Deserialize)]
pub struct VariableShape;

#[tfuse_ir::tagged]
impl HostOp for VariableShape {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        Ok(vec![Tensor::vector(variable(&handle)?.lock()?.shape().iter().map(|&size| size as i64).collect())])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}
