//! Pooling.

use crate::layout::with_capacity;
use crate::windows::Sweep;
use crate::{Meter, Real};
use tfuse_ir::Pooling;
use tfuse_tensor::{Budget, Result, Tensor, dispatch};

/// Like TensorFlow's, a maximum starts from the lowest finite value and skips NaN.
pub(crate) fn pool(pooling: Pooling, x: &Tensor, sweep: &Sweep, budget: &Budget) -> Result<Tensor> {
    let shape = sweep.result_shape(x.shape()[x.rank() - 1]);
    if budget.admit_tensor(x.dtype(), &shape)? == 0 {
        return x.part(0, &shape);
    }
    let pooler = Pooler { x, sweep, shape: &shape, budget };
    match pooling {
        Pooling::Max => dispatch!(reals, x.dtype(), T => {
            pooler.run(T::LOWEST, |best, x: T| if x > best { x } else { best }, |best, _| best)
        }),
        Pooling::Average => dispatch!(floats, x.dtype(), T => pooler.average::<T>()),
    }
}

struct Pooler<'a> {
    x: &'a Tensor,
    sweep: &'a Sweep,
    shape: &'a [usize],
    budget: &'a Budget<'a>,
}

impl Pooler<'_> {
    fn average<T: Real>(&self) -> Result<Tensor> {
        self.run(0.0, |sum, x: T| sum + x.as_f64(), |sum, count| T::from_f64(sum / count as f64))
    }

    fn run<T: Real, A: Copy>(
        &self,
        start: A,
        step: impl Fn(A, T) -> A,
        finish: impl Fn(A, usize) -> T,
    ) -> Result<Tensor> {
        let (x, channels) = (self.x.as_slice::<T>()?, self.shape[self.shape.len() - 1]);
        let (mut result, mut totals) = (with_capacity(self.shape.iter().product())?, with_capacity(channels)?);
        let mut meter = Meter::new(self.budget);
        self.sweep.for_each(&mut |taps| {
            totals.resize(channels, start);
            for tap in taps {
                totals.iter_mut().zip(&x[tap.pixel * channels..]).for_each(|(total, &x)| *total = step(*total, x));
            }
            result.extend(totals.drain(..).map(|total| finish(total, taps.len())));
            meter.spend((taps.len() + 1) * channels)
        })?;
        Tensor::new(self.shape, result)
    }
}
