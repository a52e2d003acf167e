//! Narrower weights and activations, as rewrites of a finished float32 program.

mod activations;
mod calibrate;
mod plan;
mod weights;

pub use calibrate::{Calibration, observe};

use crate::graph::{Block, Builtin, Code, Id, Operator, Program, Slot, Tensors};
use std::mem::take;
use tfuse_ir::Origin;
use tfuse_tensor::{DType, Result};

/// What becomes of the weights of the layers that stay float32.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Float16,
    /// For kernels that quantise their inputs on each call, where there are any.
    Int8,
    /// int8 for those that lose nothing by it.
    Lossless,
}

/// Builds a block's new list of operators.
struct Rewrite<'a> {
    tensors: &'a mut Tensors,
    operators: Vec<Operator>,
    origin: Origin,
}

impl Rewrite<'_> {
    fn of_block(
        block: &mut Block,
        tensors: &mut Tensors,
        mut rewrite: impl FnMut(&mut Rewrite, Operator) -> Result<()>,
    ) -> Result<()> {
        let mut builder = Rewrite { tensors, operators: Vec::new(), origin: Origin::default() };
        for operator in take(&mut block.operators) {
            builder.origin = operator.origin.clone();
            rewrite(&mut builder, operator)?;
        }
        block.operators = builder.operators;
        Ok(())
    }

    fn tensor(&mut self, slot: Slot) -> Id {
        self.tensors.add(Slot { origin: self.origin.clone(), ..slot })
    }

    /// A new tensor of another's shape.
    fn like(&mut self, id: Id, dtype: DType) -> Id {
        self.tensor(Slot::new(dtype, self.tensors[id].shape.clone()))
    }

    fn push(&mut self, builtin: Builtin, inputs: &[Id], output: Id) -> Id {
        self.operators.push(Operator::new(Code::Builtin(builtin), inputs, &[output], self.origin.clone()));
        output
    }
}

/// Gives int8 activations to the layers that have ranges, calibrated or the model's own. Returns how many there are.
pub fn integer_layers(program: &mut Program, calibration: Calibration, storage: Storage) -> Result<usize> {
    let count = activations::rewrite(program, calibration, storage)?;
    program.prune();
    Ok(count)
}

pub fn store_weights(program: &mut Program, storage: Storage) -> Result<()> {
    let Program { tensors, body } = program;
    body.try_for_each_block(&mut |block| {
        let mut known = weights::Stored::default();
        Rewrite::of_block(block, tensors, |rewrite, operator| rewrite.store(operator, storage, &mut known))
    })
}
