//! Mel-frequency cepstral coefficients, computed in double precision as in TensorFlow.

use super::LastPlan;
use crate::indexing::sizes;
use crate::{arguments, zeroed};
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};
use std::f64::consts::PI;
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, ensure};

/// Overlapping triangles, evenly spaced in mels between two frequencies in hertz.
#[derive(Debug, Serialize, Deserialize)]
pub struct MelBands {
    pub count: usize,
    pub lowest: f64,
    pub highest: f64,
}

/// How one bin of a spectrum is shared between two neighbouring bands.
struct Share {
    bin: usize,
    /// Counted from a spare band before the first.
    lower_band: usize,
    lower_weight: f64,
}

fn mels(hertz: f64) -> f64 {
    1127.0 * (hertz / 700.0).ln_1p()
}

impl MelBands {
    /// Nothing, if the bands reach past the spectrum.
    fn shares(&self, bins: usize, rate: usize) -> Option<Vec<Share>> {
        let bin_width = 0.5 * rate as f64 / (bins - 1) as f64;
        let (first, last) = ((1.5 + self.lowest / bin_width) as usize, (self.highest / bin_width) as usize);
        let spacing = (mels(self.highest) - mels(self.lowest)) / (self.count + 1) as f64;
        let share = |bin: usize| {
            let position = (mels(bin as f64 * bin_width) - mels(self.lowest)) / spacing;
            let lower_band = (position as usize).min(self.count);
            Share { bin, lower_band, lower_weight: (lower_band + 1) as f64 - position }
        };
        (last < bins).then(|| (first..=last).map(share).collect())
    }
}

/// `(power[channels, frames, bins], sample rate) -> [channels, frames, coefficients]`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mfcc {
    pub bands: MelBands,
    pub coefficients: usize,
    #[serde(skip)]
    pub plan: LastPlan,
}

#[tfuse_ir::tagged]
impl HostOp for Mfcc {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        /// Keeps the logarithm of silence finite.
        const QUIETEST: f64 = 1e-12;
        let [power, rate] = arguments(inputs)?;
        let ([channels, frames, bins], []) = (sizes(&power, "the spectrogram")?, sizes(&rate, "the rate")?);
        let (rate, count) = (rate.to_integer()?, self.bands.count);
        ensure!(rate > 0 && bins > 1, "cannot find mel bands among {bins} bins at a sample rate of {rate}");
        let shape = [channels, frames, self.coefficients];
        let mut result: Vec<f32> = zeroed(&shape, budget)?;
        budget.admit_tensor(DType::F64, &[self.coefficients + 1, count])?;
        budget.admit(bins * size_of::<Share>())?;
        let (shares, cosines) = &*self.plan.get(&[bins, rate as usize], || {
            let cosine = |(order, band)| (PI / count as f64 * order as f64 * (band as f64 + 0.5)).cos();
            let cosines = iproduct!(0..self.coefficients, 0..count).map(|at| (2.0 / count as f64).sqrt() * cosine(at));
            Ok((self.bands.shares(bins, rate as usize), cosines.collect_vec()))
        })?;
        let Some(shares) = shares else { return Ok(vec![Tensor::new(&shape, result)?]) };

        let (mut levels, mut meter) = (vec![0.0; count + 2], Meter::new(budget));
        for (row, power) in result.chunks_exact_mut(self.coefficients).zip(power.as_slice::<f32>()?.chunks_exact(bins))
        {
            meter.spend(4 * bins + cosines.len())?;
            levels.fill(0.0);
            for share in shares {
                let magnitude = f64::from(power[share.bin]).sqrt();
                levels[share.lower_band] += magnitude * share.lower_weight;
                levels[share.lower_band + 1] += magnitude * (1.0 - share.lower_weight);
            }
            levels.iter_mut().for_each(|level| *level = level.clamp(QUIETEST, f64::INFINITY).ln());
            for (coefficient, cosines) in row.iter_mut().zip(cosines.chunks_exact(count)) {
                *coefficient =
                    cosines.iter().zip(&levels[1..]).map(|(cosine, level)| cosine * level).sum::<f64>() as f32;
            }
        }
        Ok(vec![Tensor::new(&shape, result)?])
    }
}
