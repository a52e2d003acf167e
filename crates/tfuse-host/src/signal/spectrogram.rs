//! The magnitudes of overlapping frames under a Hann window, computed in double precision as in TensorFlow.

use super::{LastPlan, PLAN_BYTES};
use crate::indexing::sizes;
use crate::{arguments, zeroed};
use itertools::{Itertools, iproduct, izip};
use realfft::RealFftPlanner;
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Error, Result, Tensor};

/// `(audio[samples, channels]) -> [channels, frames, bins]`. Zeros lengthen each frame to a power of two.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spectrogram {
    pub window: usize,
    pub stride: usize,
    pub squared: bool,
    #[serde(skip)]
    pub plan: LastPlan,
}

#[tfuse_ir::tagged]
impl HostOp for Spectrogram {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [audio] = arguments(inputs)?;
        let ([samples, channels], length) = (sizes(&audio, "the audio")?, self.window.next_power_of_two());
        let frames = samples.checked_sub(self.window).map_or(0, |spare| spare / self.stride + 1);
        let shape = [channels, frames, length / 2 + 1];
        let mut magnitudes: Vec<f32> = zeroed(&shape, budget)?;
        budget.admit(length.saturating_mul(PLAN_BYTES))?;
        let (fft, weights) = &*self.plan.get(&[], || {
            let hann = (0..self.window).map(|at| 0.5 - 0.5 * (TAU * at as f64 / self.window as f64).cos());
            Ok((RealFftPlanner::new().plan_fft_forward(length), hann.collect_vec()))
        })?;
        let (mut signal, mut spectrum, mut scratch) =
            (fft.make_input_vec(), fft.make_output_vec(), fft.make_scratch_vec());
        let (audio, mut meter) = (audio.as_slice::<f32>()?, Meter::new(budget));
        for (row, (channel, frame)) in magnitudes.chunks_exact_mut(shape[2]).zip(iproduct!(0..channels, 0..frames)) {
            meter.spend(16 * length)?;
            let samples = audio[frame * self.stride * channels + channel..].iter().step_by(channels);
            izip!(&mut signal, samples, weights).for_each(|(to, &sample, weight)| *to = f64::from(sample) * weight);
            signal[self.window..].fill(0.0);
            fft.process_with_scratch(&mut signal, &mut spectrum, &mut scratch).map_err(Error::invalid)?;
            for (magnitude, bin) in row.iter_mut().zip(&spectrum) {
                let power = bin.norm_sqr() as f32;
                *magnitude = if self.squared { power } else { power.sqrt() };
            }
        }
        Ok(vec![Tensor::new(&shape, magnitudes)?])
    }
}
