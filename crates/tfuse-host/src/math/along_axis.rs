//! Ops that walk along one axis: finding an extreme's position, and running totals.

use crate::arguments;
use itertools::izip;
use serde::{Deserialize, Serialize};
use tfuse_eval::{Number, Real};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, dispatch, ensure};

/// The size of an axis, and the number of elements from one of its positions to the next.
fn size_and_stride(shape: &[usize], axis: usize) -> Result<(usize, usize)> {
    ensure!(axis < shape.len(), "a tensor of shape {shape:?} has no axis {axis}");
    Ok((shape[axis], shape[axis + 1..].iter().product()))
}

/// `(x) -> positions`: where along the axis the first extreme lies. NaN never wins.
#[derive(Debug, Serialize, Deserialize)]
pub struct ArgExtreme {
    pub largest: bool,
    pub axis: usize,
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for ArgExtreme {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let (size, stride) = size_and_stride(x.shape(), self.axis)?;
        ensure!(size > 0, "axis {} of the shape {:?} is empty", self.axis, x.shape());
        let shape = [&x.shape()[..self.axis], &x.shape()[self.axis + 1..]].concat();
        let mut positions = vec![0; budget.admit_tensor(DType::I64, &shape)?];
        if !x.is_empty() {
            dispatch!(reals, x.dtype(), T => if self.largest {
                find(x.as_slice()?, size, stride, T::LOWEST, |a, b| a > b, &mut positions);
            } else {
                find(x.as_slice()?, size, stride, T::HIGHEST, |a, b| a < b, &mut positions);
            });
        }
        Ok(vec![Tensor::from_integers(self.dtype, &shape, positions)?])
    }

    fn parallel_axes(&self, _: usize, _: usize) -> usize {
        self.axis
    }
}

fn find<T: Copy>(x: &[T], size: usize, stride: usize, worst: T, beats: impl Fn(T, T) -> bool, positions: &mut [i64]) {
    let blocks = x.chunks_exact(size * stride);
    if stride == 1 {
        let better = |best: (i64, T), next: (i64, T)| if beats(next.1, best.1) { next } else { best };
        for (row, position) in blocks.zip(positions) {
            *position = izip!(0.., row.iter().copied()).fold((0, worst), better).0;
        }
        return;
    }
    let mut extremes = vec![worst; stride];
    for (block, positions) in blocks.zip(positions.chunks_exact_mut(stride)) {
        extremes.fill(worst);
        for (index, row) in izip!(0.., block.chunks_exact(stride)) {
            for (&element, extreme, position) in izip!(row, &mut extremes, &mut *positions) {
                if beats(element, *extreme) {
                    (*extreme, *position) = (element, index);
                }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Accumulate {
    Sum,
    Product,
    LogSumExp,
}

/// `(x) -> totals`. Each step rounds to the tensor's dtype, as in TensorFlow.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scan {
    pub accumulate: Accumulate,
    pub axis: usize,
    /// Whether a total leaves out the element at its own position.
    pub exclusive: bool,
    pub reverse: bool,
}

#[tfuse_ir::tagged]
impl HostOp for Scan {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [mut x] = arguments(inputs)?;
        match self.accumulate {
            Accumulate::Sum => dispatch!(numbers, x.dtype(), T => self.scan(&mut x, <T as Number>::ZERO, T::plus)?),
            Accumulate::Product => dispatch!(numbers, x.dtype(), T => self.scan(&mut x, <T as Number>::ONE, T::times)?),
            Accumulate::LogSumExp => dispatch!(floats, x.dtype(), T => self.scan(&mut x, T::BOTTOM, log_add_exp)?),
        }
        Ok(vec![x])
    }

    fn parallel_axes(&self, _: usize, _: usize) -> usize {
        self.axis
    }
}

impl Scan {
    fn scan<T: Number>(&self, x: &mut Tensor, neutral: T, combine: impl Fn(T, T) -> T) -> Result<()> {
        let (size, stride) = size_and_stride(x.shape(), self.axis)?;
        if x.is_empty() {
            return Ok(());
        }
        let mut totals = vec![neutral; stride];
        for block in x.as_slice_mut::<T>()?.chunks_exact_mut(size * stride) {
            totals.fill(neutral);
            for step in 0..size {
                let position = if self.reverse { size - 1 - step } else { step };
                for (element, total) in izip!(&mut block[position * stride..], &mut totals) {
                    let before = std::mem::replace(total, combine(*total, *element));
                    *element = if self.exclusive { before } else { *total };
                }
            }
        }
        Ok(())
    }
}

/// As in TensorFlow, an element that is NaN counts as the total so far.
fn log_add_exp<T: Real>(total: T, element: T) -> T {
    let low = if element < total { element } else { total }.as_f64();
    let high = if element > total { element } else { total }.as_f64();
    T::from_f64(if high == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() })
}
