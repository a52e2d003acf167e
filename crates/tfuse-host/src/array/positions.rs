//! Ops that compute positions, axes and lengths.

use crate::arguments;
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

fn integer_vector(tensor: &Tensor) -> Result<Vec<i64>> {
    ensure!(tensor.rank() == 1, "expected a vector, not a tensor of shape {:?}", tensor.shape());
    tensor.to_integers()
}

/// `(permutation) -> inverse`.
#[derive(Debug, Serialize, Deserialize)]
pub struct InvertPermutation;

#[tfuse_ir::tagged]
impl HostOp for InvertPermutation {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [permutation] = arguments(inputs)?;
        let mut inverse = vec![None; permutation.len()];
        for (position, target) in (0..).zip(integer_vector(&permutation)?) {
            let Some(slot) = usize::try_from(target).ok().and_then(|target| inverse.get_mut(target)) else {
                bail!("{target} is out of range for a permutation of {} elements", permutation.len());
            };
            ensure!(slot.replace(position).is_none(), "{target} is in the permutation twice");
        }
        Ok(vec![Tensor::from_integers(permutation.dtype(), permutation.shape(), inverse.into_iter().flatten())?])
    }
}

/// `(shape, shape) -> (axes, axes)`: for each shape, the axes of the broadcast result along which it has size 1.
/// Equal shapes have none.
#[derive(Debug, Serialize, Deserialize)]
pub struct BroadcastAxes;

#[tfuse_ir::tagged]
impl HostOp for BroadcastAxes {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [first, second] = arguments(inputs)?;
        let (a, b) = (integer_vector(&first)?, integer_vector(&second)?);
        let fit = a.iter().rev().zip(b.iter().rev()).all(|(&a, &b)| a == b || a == 1 || b == 1);
        ensure!(fit, "the shapes {a:?} and {b:?} do not broadcast");
        let (rank, differ) = (a.len().max(b.len()), a != b);
        let repeated_axes = |shape: &[i64]| {
            let sizes = std::iter::repeat_n(&1, rank - shape.len()).chain(shape);
            let axes: Vec<i64> = (0..).zip(sizes).filter(|&(_, &size)| differ && size == 1).map(|at| at.0).collect();
            Tensor::from_integers(first.dtype(), &[axes.len()], axes)
        };
        Ok(vec![repeated_axes(&a)?, repeated_axes(&b)?])
    }
}

/// `(start, limit, step) -> length` of a range of floats, as an int64.
#[derive(Debug, Serialize, Deserialize)]
pub struct RangeLength;

#[tfuse_ir::tagged]
impl HostOp for RangeLength {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [start, limit, step] = arguments(inputs)?;
        let dtype = start.dtype();
        let numbers = [start.to_floats()?, limit.to_floats()?, step.to_floats()?].concat();
        let [start, limit, step] = numbers[..] else { bail!("a range's start, limit and step must be scalars") };
        ensure!(step != 0.0, "a range's step must not be 0");
        let arrives = if step > 0.0 { start <= limit } else { start >= limit };
        ensure!(arrives, "steps of {step} do not lead from {start} to {limit}");
        // Whether the last element falls short of the limit depends on the dtype's own rounding.
        let round = |x: f64| match dtype {
            DType::F16 => tfuse_tensor::f16::from_f64(x).into(),
            DType::BF16 => tfuse_tensor::bf16::from_f64(x).into(),
            DType::F32 => f64::from(x as f32),
            _ => x,
        };
        let length = round(round(limit - start) / step).abs().ceil();
        ensure!(length < i64::MAX as f64, "there are too many steps of {step} from {start} to {limit}");
        Ok(vec![Tensor::scalar(length as i64)])
    }
}
