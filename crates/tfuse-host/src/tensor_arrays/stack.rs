//! Stacks, which carry a loop's tensors to its gradient.

use super::handle_to;
use crate::{arguments, resource};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

struct Stack {
    dtype: DType,
    capacity: usize,
    elements: Vec<Tensor>,
    bytes: usize,
    is_closed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum StackOp {
    /// `(capacity) -> handle`. A negative capacity is no limit.
    New(DType),
    /// `(handle, element)`.
    Push,
    /// `(handle) -> element`.
    Pop,
    /// `(handle)`.
    Close,
}

#[tfuse_ir::tagged]
impl HostOp for StackOp {
    fn run(&self, mut inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let pushed = matches!(self, Self::Push).then(|| inputs.pop()).flatten();
        let [first] = arguments(inputs)?;
        if let Self::New(dtype) = *self {
            let capacity = usize::try_from(first.to_integer()?).unwrap_or(usize::MAX);
            return Ok(vec![handle_to(Stack { dtype, capacity, elements: Vec::new(), bytes: 0, is_closed: false })?]);
        }
        let mut stack = resource::<Mutex<Stack>>(&first, "a stack")?.lock();
        stack.is_closed |= matches!(self, Self::Close);
        match (self, pushed) {
            (Self::Close, _) => stack.elements.clear(),
            _ if stack.is_closed => bail!("the stack is closed"),
            (_, Some(element)) => stack.push(element, budget)?,
            (_, None) => return Ok(vec![stack.pop()?]),
        }
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

impl Stack {
    fn push(&mut self, element: Tensor, budget: &Budget) -> Result<()> {
        // The handle of a TensorArray is a variant, whatever the graph calls it.
        let fits = [self.dtype, DType::Variant].contains(&element.dtype());
        ensure!(fits, "the stack holds {}, not {}", self.dtype, element.dtype());
        ensure!(self.elements.len() < self.capacity, "the stack is full, at {} elements", self.capacity);
        self.bytes += element.byte_size();
        budget.admit(self.bytes + self.elements.len() * size_of::<Tensor>())?;
        self.elements.push(element);
        Ok(())
    }

    fn pop(&mut self) -> Result<Tensor> {
        let Some(element) = self.elements.pop() else { bail!("the stack is empty") };
        self.bytes -= element.byte_size();
        Ok(element)
    }
}
