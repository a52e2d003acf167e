//! A tensor's elements seen through other strides. A result that is one contiguous run shares its input's memory.

use super::{Runs, Strides, strides, tensor_of, with_capacity};
use itertools::izip;
use tfuse_tensor::{Budget, Result, Shape, Tensor, dispatch, element_count, ensure};

/// The positions `start`, `start + step`… along one axis. An empty span may start anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: i64,
    pub step: i64,
    pub size: usize,
}

impl Span {
    pub fn new(start: usize, size: usize) -> Self {
        Self { start: start as i64, step: 1, size }
    }

    fn fits(self, extent: usize) -> bool {
        let first = i128::from(self.start);
        let last = first + (self.size as i128 - 1) * i128::from(self.step);
        self.size == 0 || [first, last].iter().all(|position| (0..extent as i128).contains(position))
    }
}

/// Axis `i` of the result is axis `order[i]` of `x`.
pub fn transpose(x: &Tensor, order: &[usize], budget: &Budget) -> Result<Tensor> {
    let is_permutation = order.len() == x.rank() && (0..x.rank()).all(|axis| order.contains(&axis));
    ensure!(is_permutation, "{order:?} is not an order for the axes of the shape {:?}", x.shape());
    let own = strides(x.shape());
    let shape: Shape = order.iter().map(|&axis| x.shape()[axis]).collect();
    let strides: Strides = order.iter().map(|&axis| own[axis]).collect();
    read(x, &shape, Runs::new(&shape, [&strides], [0]), budget)
}

/// Takes one span along each axis.
pub fn slice(x: &Tensor, spans: &[Span], budget: &Budget) -> Result<Tensor> {
    ensure!(spans.len() == x.rank(), "cannot slice {} axes of the shape {:?}", spans.len(), x.shape());
    let shape: Shape = spans.iter().map(|span| span.size).collect();
    element_count(&shape)?;
    let (mut strides, mut first) = (strides(x.shape()), 0);
    for (span, &extent, stride) in izip!(spans, x.shape(), &mut strides) {
        let Span { start, step, size } = *span;
        ensure!(span.fits(extent), "cannot take {size} elements from position {start} of an axis of size {extent}");
        first += if size > 0 { start as usize * *stride as usize } else { 0 };
        *stride *= if size > 1 { step as isize } else { 0 };
    }
    read(x, &shape, Runs::new(&shape, [&strides], [first]), budget)
}

/// Repeats `x` along each axis that it lacks or where its size is 1.
pub fn broadcast(x: &Tensor, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    let mut aligned = x.shape().iter().rev().zip(shape.iter().rev());
    let fits = x.rank() <= shape.len() && aligned.all(|(own, size)| own == size || *own == 1);
    ensure!(fits, "cannot broadcast {:?} to {shape:?}", x.shape());
    element_count(shape)?;
    read(x, shape, Runs::broadcast(shape, [x.shape()]), budget)
}

fn read(x: &Tensor, shape: &[usize], mut runs: Runs<1>, budget: &Budget) -> Result<Tensor> {
    if runs.is_single() && runs.steps == [1] {
        return x.part(runs.next().map_or(0, |[first]| first), shape);
    }
    let count = budget.admit_tensor(x.dtype(), shape)?;
    dispatch!(all, x.dtype(), T => tensor_of(x.dtype(), shape, copy_runs(x.as_slice::<T>()?, runs, count)?))
}

fn copy_runs<T: Clone>(source: &[T], runs: Runs<1>, count: usize) -> Result<Vec<T>> {
    let mut result = with_capacity(count)?;
    let (length, [step]) = (runs.length, runs.steps);
    for [first] in runs {
        match step {
            0 => result.resize(result.len() + length, source[first].clone()),
            1 => result.extend_from_slice(&source[first..][..length]),
            _ => result.extend((0..length as isize).map(|i| source[first.wrapping_add_signed(i * step)].clone())),
        }
    }
    Ok(result)
}
