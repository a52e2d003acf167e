//! Variables: tensors that outlive a call. Each op on one is atomic.

mod critical;
mod optimizers;
mod reads;
mod writes;

pub use critical::{CriticalSection, EnterSection, LeaveSection};
pub use optimizers::{ApplyOptimizer, Optimizer};
pub use reads::{IsInitialized, ReadVariable, VariableShape};
pub use writes::{AssignVariable, Change, ChangeVariable, CountUpTo, DestroyVariable, NewVariable};

use crate::resource;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tfuse_tensor::{DType, Error, Result, Tensor};

pub struct Variable {
    name: String,
    dtype: DType,
    shape: Option<Vec<Option<usize>>>,
    value: Mutex<Option<Tensor>>,
    /// The likely reason, if it turns out to have no value.
    why_empty: &'static str,
    /// Whether anything that can be called after loading writes it.
    pub is_written: AtomicBool,
    /// Whether such a write may give it another shape than the declared one.
    pub is_reshaped: AtomicBool,
}

impl Variable {
    pub fn new(name: &str, dtype: DType, shape: Option<Vec<Option<usize>>>, why_empty: &'static str) -> Self {
        let (value, is_written, is_reshaped) = Default::default();
        Self { name: name.to_owned(), dtype, shape, value, why_empty, is_written, is_reshaped }
    }

    /// The declared shape, if that can be relied on.
    pub fn shape(&self) -> Option<Vec<Option<usize>>> {
        self.shape.clone().filter(|_| !self.is_reshaped.load(Relaxed))
    }

    /// The value, if it will never change.
    pub fn fixed_value(&self) -> Option<Tensor> {
        if self.is_written.load(Relaxed) { None } else { self.value.lock().clone() }
    }

    pub fn value(&self) -> Result<Tensor> {
        Ok(self.lock()?.clone())
    }

    pub fn has_value(&self) -> bool {
        self.value.lock().is_some()
    }

    /// Fails if it has no value, and nothing can give it one.
    pub fn check_readable(&self) -> Result<()> {
        if self.is_written.load(Relaxed) { Ok(()) } else { self.lock().map(drop) }
    }

    pub(crate) fn lock(&self) -> Result<MappedMutexGuard<'_, Tensor>> {
        MutexGuard::try_map(self.value.lock(), Option::as_mut)
            .map_err(|_| Error::invalid(format_args!("variable '{}' has no value: {}", self.name, self.why_empty)))
    }
}

pub(crate) fn variable(handle: &Tensor) -> Result<&Variable> {
    resource(handle, "a variable")
}
