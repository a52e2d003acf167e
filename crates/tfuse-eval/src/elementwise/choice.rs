//! Making booleans, and choosing by them.

use super::{result_from, undefined};
use crate::cast::{common_dtype, to_carrier};
use crate::layout::{Runs, broadcast, broadcast_shape, with_capacity};
use tfuse_ir::Compare;
use tfuse_tensor::{Budget, DType, Element, Result, Tensor, dispatch};

/// The operands broadcast against each other.
pub fn compare(op: Compare, a: Tensor, b: Tensor, budget: &Budget) -> Result<Tensor> {
    let dtype = common_dtype(&a, &b)?;
    let shape = broadcast_shape(&[a.shape(), b.shape()])?;
    let mut verdicts = with_capacity(budget.admit_tensor(DType::Bool, &shape)?)?;
    let (a, b) = (to_carrier(a, budget)?, to_carrier(b, budget)?);
    let runs = Runs::broadcast(&shape, [a.shape(), b.shape()]);
    match op {
        Compare::Equal | Compare::NotEqual => {
            dispatch!([Bool, I32, I64, U64, F32, F64, C128, String], a.dtype(), T => {
                let wanted = op == Compare::Equal;
                test(&a, &b, runs, &mut verdicts, |a: &T, b| (a == b) == wanted)?
            })
        }
        _ if !dtype.is_float() && !dtype.is_integer() => return Err(undefined(op, dtype)),
        _ => dispatch!([I32, I64, U64, F32, F64], a.dtype(), T => {
            test(&a, &b, runs, &mut verdicts, |a: &T, b| if op == Compare::Less { a < b } else { a <= b })?
        }),
    }
    Tensor::new(&shape, verdicts)
}

fn test<T: Element>(
    a: &Tensor,
    b: &Tensor,
    runs: Runs<2>,
    verdicts: &mut Vec<bool>,
    holds: impl Fn(&T, &T) -> bool,
) -> Result<()> {
    let (a, b, length, steps) = (a.as_slice::<T>()?, b.as_slice::<T>()?, runs.length, runs.steps);
    for [i, j] in runs {
        match steps {
            [_, 0] => verdicts.extend(a[i..][..length].iter().map(|a| holds(a, &b[j]))),
            [0, _] => verdicts.extend(b[j..][..length].iter().map(|b| holds(&a[i], b))),
            _ => verdicts.extend(a[i..][..length].iter().zip(&b[j..]).map(|(a, b)| holds(a, b))),
        }
    }
    Ok(())
}

/// All three operands broadcast against each other.
pub fn select(condition: &Tensor, if_true: &Tensor, if_false: Tensor, budget: &Budget) -> Result<Tensor> {
    let dtype = common_dtype(if_true, &if_false)?;
    let shape = broadcast_shape(&[condition.shape(), if_true.shape(), if_false.shape()])?;
    let flags = condition.as_slice::<bool>()?;
    if let [flag] = flags {
        return broadcast(if *flag { if_true } else { &if_false }, &shape, budget);
    }
    let mut result = result_from(if_false, &shape, budget)?;
    let runs = Runs::broadcast(&shape, [condition.shape(), if_true.shape()]);
    dispatch!(all, dtype, T => overwrite::<T>(result.as_slice_mut()?, flags, if_true.as_slice()?, runs));
    Ok(result)
}

fn overwrite<T: Clone>(target: &mut [T], flags: &[bool], source: &[T], runs: Runs<2>) {
    let [flag_step, source_step] = runs.steps.map(|step| step as usize);
    for (run, [flag, first]) in target.chunks_mut(runs.length).zip(runs) {
        for (i, element) in run.iter_mut().enumerate() {
            let offered = &source[first + i * source_step];
            *element = if flags[flag + i * flag_step] { offered } else { &*element }.clone();
        }
    }
}
