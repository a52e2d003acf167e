//! Ops that make or change one variable.

use super::{Variable, variable};
use crate::arguments;
use crate::indexing::zeros;
use crate::scatter::{Combine, SliceUpdate, combine_rows, scatter_nd, scatter_rows};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

/// `() -> handle`: a variable that lives as long as its handle.
#[derive(Debug, Serialize, Deserialize)]
pub struct NewVariable {
    pub name: String,
    pub dtype: DType,
    /// The shape of the zeros that it starts with, if it starts with a value.
    pub zeros: Option<Vec<usize>>,
}

#[tfuse_ir::tagged]
impl HostOp for NewVariable {
    fn run(&self, _: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let variable = Variable::new(&self.name, self.dtype, None, "nothing has assigned one");
        *variable.value.lock() = self.zeros.as_ref().map(|shape| zeros(self.dtype, shape, budget)).transpose()?;
        Ok(vec![Tensor::resource(Arc::new(variable))])
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// `(handle, value)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct AssignVariable {
    /// Whether a value of another shape than the one before is an error.
    pub keep_shape: bool,
}

#[tfuse_ir::tagged]
impl HostOp for AssignVariable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle, new] = arguments(inputs)?;
        let Variable { name, dtype, value, .. } = variable(&handle)?;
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

/// Which elements change, and the operands that say so.
#[derive(Debug, Serialize, Deserialize)]
pub enum Change {
    /// `(updates)`.
    All(Combine),
    /// `(indices, updates)`.
    Rows(Combine),
    /// `(indices, updates)`.
    Indexed { combine: Combine, skip_bad: bool },
    /// `(begin, end, steps, value)`.
    Slice(SliceUpdate),
}

/// `(handle, operands..)`. It works in place, unless something still holds the value from an earlier read.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeVariable(pub Change);

#[tfuse_ir::tagged]
impl HostOp for ChangeVariable {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let Some((handle, operands)) = inputs.split_first() else { bail!("expected a variable") };
        let value = &mut *variable(handle)?.lock()?;
        match (&self.0, operands) {
            (&Change::All(combine), [updates]) => {
                let (own, given) = (value.shape(), updates.shape());
                ensure!(own == given, "the variable has the shape {own:?}, and its update {given:?}");
                combine_rows(value, &[0], updates.len(), updates, combine)
            }
            (&Change::Rows(combine), [indices, updates]) => scatter_rows(value, indices, updates, combine),
            (&Change::Indexed { combine, skip_bad }, [indices, updates]) => {
                scatter_nd(value, indices, updates, combine, skip_bad)
            }
            (Change::Slice(slice), [begin, end, steps, new]) => slice.assign(value, [begin, end, steps], new, budget),
            _ => bail!("the change cannot take {} operands", operands.len()),
        }?;
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// `(handle) -> count`, from before it is raised by one.
#[derive(Debug, Serialize, Deserialize)]
pub struct CountUpTo {
    pub limit: i64,
}

#[tfuse_ir::tagged]
impl HostOp for CountUpTo {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        let value = &mut *variable(&handle)?.lock()?;
        ensure!(value.rank() == 0, "a counter must be a scalar, not of shape {:?}", value.shape());
        let count = value.to_integer()?;
        ensure!(count < self.limit, "the counter has reached its limit of {}", self.limit);
        let next = Tensor::from_integers(value.dtype(), &[], [count + 1])?;
        Ok(vec![std::mem::replace(value, next)])
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// `(handle)`: takes the variable's value away.
#[derive(Debug, Serialize, Deserialize)]
pub struct DestroyVariable {
    pub may_be_empty: bool,
}

#[tfuse_ir::tagged]
impl HostOp for DestroyVariable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        let Variable { name, value, .. } = variable(&handle)?;
        ensure!(value.lock().take().is_some() || self.may_be_empty, "variable '{name}' has no value to destroy");
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scatter_copies_only_a_value_that_is_shared() -> Result<()> {
        let budget = Budget::with_memory(1 << 20);
        let new = NewVariable { name: "v".into(), dtype: DType::I32, zeros: Some(vec![3]) };
        let handle = new.run(Vec::new(), &budget)?.remove(0);
        let read = || variable(&handle)?.lock().map(|value| value.clone());
        let add = |row: i32| {
            let inputs = vec![handle.clone(), Tensor::scalar(row), Tensor::scalar(5)];
            ChangeVariable(Change::Rows(Combine::Add)).run(inputs, &budget)
        };
        let address = read()?.bytes()?.as_ptr();
        add(0)?;
        let held = read()?;
        assert_eq!(held.bytes()?.as_ptr(), address);
        add(2)?;
        assert_eq!(held.as_slice::<i32>()?, [5, 0, 0]);
        assert_eq!(read()?.as_slice::<i32>()?, [5, 0, 5]);
        Ok(())
    }
}
