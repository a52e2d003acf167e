//! Variables: tensors that outlive a call.

use super::{arguments, resource};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

pub struct Variable {
    name: String,
    dtype: DType,
    shape: Option<Vec<Option<usize>>>,
    value: Mutex<Option<Tensor>>,
    /// Whether anything that can be called after loading writes it.
    is_written: AtomicBool,
}

impl Variable {
    pub fn new(name: &str, dtype: DType, shape: Option<Vec<Option<usize>>>) -> Self {
        Self { name: name.to_owned(), dtype, shape, value: Mutex::new(None), is_written: AtomicBool::new(false) }
    }

    /// The declared shape.
    pub fn shape(&self) -> &Option<Vec<Option<usize>>> {
        &self.shape
    }

    pub fn mark_written(&self) {
        self.is_written.store(true, Relaxed);
    }

    /// The value, if it will never change.
    pub fn fixed_value(&self) -> Option<Tensor> {
        self.value.lock().clone().filter(|_| !self.is_written.load(Relaxed))
    }
}

/// `(handle) -> value`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadVariable;

#[typetag::serde]
impl HostOp for ReadVariable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        let variable: &Variable = resource(&handle, "a variable")?;
        let Some(value) = variable.value.lock().clone() else { bail!("variable '{}' has no value", variable.name) };
        Ok(vec![value])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}

/// `(handle, value)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct AssignVariable {
    /// Whether a value of another shape than the one before is an error.
    pub keep_shape: bool,
}

#[typetag::serde]
impl HostOp for AssignVariable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle, new] = arguments(inputs)?;
        let Variable { name, dtype, value, .. } = resource(&handle, "a variable")?;
        ensure!(new.dtype() == *dtype, "variable '{name}' is {dtype}, not {}", new.dtype());
        let mut value = value.lock();
        if let Some(old) = value.as_ref().filter(|old| self.keep_shape && old.shape() != new.shape()) {
            bail!("variable '{name}' has the shape {:?}, not {:?}", old.shape(), new.shape());
        }
        *value = Some(new);
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}
