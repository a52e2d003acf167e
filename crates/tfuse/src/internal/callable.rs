//! Running functions of the graph IR that are no signature's, and other work on a model, safely.

use crate::compile::{Compiler, Program};
use crate::error::guarded;
use crate::{Error, Result, RunOptions};
use itertools::Itertools;
use tfuse_ir::Function;
use tfuse_tensor::{Tensor, TensorView};

pub struct Callable(Program);

impl Callable {
    pub fn new(function: Function) -> Result<Self> {
        guarded(|| Compiler::new(0)?.compile(function).map(Self).map_err(Error::in_model))
    }

    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let views = inputs.iter().cloned().map(TensorView::Owned).collect_vec();
        guarded(|| self.0.run(&views, &RunOptions::new().budget()).map_err(Error::in_input))
    }
}

/// Reports a panic as the bug that it is.
pub fn without_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    guarded(|| Ok(work()))
}
