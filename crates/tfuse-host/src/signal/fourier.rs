//! Discrete Fourier transforms over the last axes.

use super::{LastPlan, PLAN_BYTES};
use crate::{arguments, zeroed};
use itertools::Itertools;
use num_traits::Float;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_eval::Meter;
use tfuse_eval::layout::{Span, slice};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Element, Error, Result, Tensor, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transform {
    Forward,
    Inverse,
    /// Gives the first half of the last axis's spectrum, which the rest mirrors.
    FromReal,
    ToReal,
}

/// `(x, lengths) -> y`, over one axis for each length. Longer axes are cut. Inverse transforms divide by the lengths.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fourier {
    pub transform: Transform,
    pub dtype: DType,
    #[serde(skip)]
    pub plan: LastPlan,
}

#[tfuse_ir::tagged]
impl HostOp for Fourier {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, lengths] = arguments(inputs)?;
        let negative = |_| Error::invalid(format_args!("a transform's lengths must not be negative: {lengths:?}"));
        let lengths: Vec<usize> =
            lengths.to_integers()?.into_iter().map(usize::try_from).try_collect().map_err(negative)?;
        let (Some(first), Some(&length)) = (x.rank().checked_sub(lengths.len()), lengths.last()) else {
            bail!("a tensor of shape {:?} cannot be transformed over {} axes", x.shape(), lengths.len());
        };
        let whole = [&x.shape()[..first], &lengths].concat();
        let half = [&whole[..x.rank() - 1], &[(length / 2 + 1).min(length)]].concat();
        let (from, to) = match self.transform {
            Transform::FromReal => (&whole, &half),
            Transform::ToReal => (&half, &whole),
            _ => (&whole, &whole),
        };
        let is_enough = x.shape().iter().zip(from).all(|(&size, &needed)| size == 0 || size >= needed);
        ensure!(is_enough, "a tensor of shape {:?} is too short for a transform of lengths {lengths:?}", x.shape());
        budget.admit_tensor(self.dtype, to)?;
        if x.is_empty() || to.contains(&0) {
            return Ok(vec![Tensor::zeros(self.dtype, to)?]);
        }
        budget.admit(lengths.iter().sum::<usize>().saturating_mul(PLAN_BYTES))?;
        let spans = from.iter().map(|&size| Span::new(0, size));
        let x = if x.shape() == from { x } else { slice(&x, &spans.collect_vec(), budget)? };
        Ok(vec![match self.dtype {
            DType::F32 | DType::C64 => self.apply::<f32>(x, &lengths, to, budget)?,
            _ => self.apply::<f64>(x, &lengths, to, budget)?,
        }])
    }
}

impl Fourier {
    fn apply<T>(&self, x: Tensor, lengths: &[usize], shape: &[usize], budget: &Budget) -> Result<Tensor>
    where
        T: FftNum + Float + Element,
        Complex<T>: Element,
    {
        let plan = self.plan.get(lengths, || Ok(Plan::<T>::new(self.transform, lengths)))?;
        let (length, meter) = (lengths[lengths.len() - 1], &mut Meter::new(budget));
        let bins = length / 2 + 1;
        let scale = T::from_f64(1.0 / lengths.iter().product::<usize>() as f64).unwrap_or_else(T::nan);
        match &plan.last {
            LastAxis::Complex => {
                let mut numbers = x.into_vec()?;
                plan.complex_axes(&mut numbers, 1, meter)?;
                if self.transform == Transform::Inverse {
                    numbers.iter_mut().for_each(|number| *number = number.scale(scale));
                }
                Tensor::new(shape, numbers)
            }
            LastAxis::FromReal(fft) => {
                let (mut spectra, mut scratch) = (zeroed(shape, budget)?, fft.make_scratch_vec());
                for (signal, spectrum) in x.into_vec()?.chunks_exact_mut(length).zip(spectra.chunks_exact_mut(bins)) {
                    meter.spend(STEPS_PER_POINT * length)?;
                    fft.process_with_scratch(signal, spectrum, &mut scratch).map_err(Error::invalid)?;
                }
                plan.complex_axes(&mut spectra, bins, meter)?;
                Tensor::new(shape, spectra)
            }
            LastAxis::ToReal(fft) => {
                let (mut spectra, mut scratch) = (x.into_vec()?, fft.make_scratch_vec());
                plan.complex_axes(&mut spectra, bins, meter)?;
                let mut signals: Vec<T> = zeroed(shape, budget)?;
                for (spectrum, signal) in spectra.chunks_exact_mut(bins).zip(signals.chunks_exact_mut(length)) {
                    meter.spend(STEPS_PER_POINT * length)?;
                    // The bins that mirror themselves are real.
                    spectrum[0].im = T::zero();
                    spectrum[if length % 2 == 0 { bins - 1 } else { 0 }].im = T::zero();
                    fft.process_with_scratch(spectrum, signal, &mut scratch).map_err(Error::invalid)?;
                    signal.iter_mut().for_each(|sample| *sample = *sample * scale);
                }
                Tensor::new(shape, signals)
            }
        }
    }
}

const STEPS_PER_POINT: usize = 16;

enum LastAxis<T> {
    Complex,
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

struct Plan<T> {
    /// For all the axes but a real one.
    complex: Vec<Arc<dyn Fft<T>>>,
    last: LastAxis<T>,
}

impl<T: FftNum> Plan<T> {
    fn new(transform: Transform, lengths: &[usize]) -> Self {
        let (outer, length) = (&lengths[..lengths.len() - 1], lengths[lengths.len() - 1]);
        let (complex, direction, last) = match transform {
            Transform::Forward => (lengths, FftDirection::Forward, LastAxis::Complex),
            Transform::Inverse => (lengths, FftDirection::Inverse, LastAxis::Complex),
            Transform::FromReal => {
                (outer, FftDirection::Forward, LastAxis::FromReal(RealFftPlanner::new().plan_fft_forward(length)))
            }
            Transform::ToReal => {
                (outer, FftDirection::Inverse, LastAxis::ToReal(RealFftPlanner::new().plan_fft_inverse(length)))
            }
        };
        let mut planner = FftPlanner::new();
        Self { complex: complex.iter().map(|&length| planner.plan_fft(length, direction)).collect(), last }
    }

    /// `step` is the distance between neighbours along the last of the complex axes.
    fn complex_axes(&self, numbers: &mut [Complex<T>], mut step: usize, meter: &mut Meter) -> Result<()> {
        for fft in self.complex.iter().rev() {
            let mut buffer = vec![Complex::from(T::zero()); fft.len() + fft.get_inplace_scratch_len()];
            let (line, scratch) = buffer.split_at_mut(fft.len());
            for block in numbers.chunks_exact_mut(fft.len() * step) {
                for first in 0..step {
                    meter.spend(STEPS_PER_POINT * line.len())?;
                    line.iter_mut().zip(block[first..].iter().step_by(step)).for_each(|(to, from)| *to = *from);
                    fft.process_with_scratch(line, scratch);
                    block[first..].iter_mut().step_by(step).zip(&*line).for_each(|(to, from)| *to = *from);
                }
            }
            step *= fft.len();
        }
        Ok(())
    }
}
