//! Reductions, and the softmaxes that are made of them.

use crate::layout::{Runs, with_capacity};
use crate::{Number, Real};
use tfuse_ir::Reduction;
use tfuse_tensor::{Budget, DType, Plain, Result, Shape, Tensor, dispatch, ensure};

/// The axes stay, with size 1.
pub fn reduce(reduction: Reduction, x: &Tensor, axes: &[usize], budget: &Budget) -> Result<Tensor> {
    let mut shape = Shape::from_slice(x.shape());
    for &axis in axes {
        ensure!(axis < shape.len(), "a tensor of shape {:?} has no axis {axis}", x.shape());
        shape[axis] = 1;
    }
    if *shape == *x.shape() {
        return Ok(x.clone());
    }
    let job = Reducer { x, shape: &shape, budget };
    match (reduction, x.dtype()) {
        (Reduction::Min, DType::Bool) => job.run(true, |all, x: bool| all & x),
        (Reduction::Max, DType::Bool) => job.run(false, |any, x: bool| any | x),
        (Reduction::Min, dtype) => dispatch!(reals, dtype, T => job.run(T::TOP, T::lesser)),
        (Reduction::Max, dtype) => dispatch!(reals, dtype, T => job.run(T::BOTTOM, T::greater)),
        (Reduction::Sum, dtype) => dispatch!(numbers, dtype, T => job.run_wide::<T>(Number::ZERO, Number::plus)),
        (Reduction::Product, dtype) => dispatch!(numbers, dtype, T => job.run_wide::<T>(Number::ONE, Number::times)),
    }
}

struct Reducer<'a> {
    x: &'a Tensor,
    shape: &'a [usize],
    budget: &'a Budget<'a>,
}

impl Reducer<'_> {
    fn run_wide<T: Number>(&self, identity: T::Wide, step: impl Fn(T::Wide, T::Wide) -> T::Wide) -> Result<Tensor> {
        crate::cast(&self.run(identity, |total, x: T| step(total, x.widen()))?, T::DTYPE)
    }

    fn run<T: Plain, A: Plain>(&self, identity: A, step: impl Fn(A, T) -> A) -> Result<Tensor> {
        let count = self.budget.admit_tensor(A::DTYPE, self.shape)?;
        let mut totals = with_capacity(count)?;
        totals.resize(count, identity);
        let runs = Runs::broadcast(self.x.shape(), [self.shape]);
        let collapses = runs.steps == [0];
        for (run, [first]) in self.x.as_slice::<T>()?.chunks(runs.length).zip(runs) {
            if collapses {
                totals[first] = run.iter().fold(totals[first], |total, &x| step(total, x));
            } else {
                totals[first..].iter_mut().zip(run).for_each(|(total, &x)| *total = step(*total, x));
            }
        }
        Tensor::new(self.shape, totals)
    }
}

/// Over the last axis. A row whose maximum is not finite becomes NaN.
pub(crate) fn softmax(mut x: Tensor, logarithm: bool, budget: &Budget) -> Result<Tensor> {
    ensure!(x.rank() > 0, "a scalar has no softmax");
    budget.admit_tensor(x.dtype(), x.shape())?;
    let width = x.shape()[x.rank() - 1].max(1);
    dispatch!(floats, x.dtype(), T => x.as_slice_mut::<T>()?.chunks_mut(width).for_each(|row| normalise(row, logarithm)));
    Ok(x)
}

fn normalise<T: Real>(row: &mut [T], logarithm: bool) {
    let highest = row.iter().copied().fold(T::BOTTOM, T::greater).as_f64();
    let log_total = row.iter().map(|x| (x.as_f64() - highest).exp()).sum::<f64>().ln();
    for x in row {
        let log = x.as_f64() - highest - log_total;
        *x = T::from_f64(if logarithm { log } else { log.exp() });
    }
}
