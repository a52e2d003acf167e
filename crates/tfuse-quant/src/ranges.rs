//! Choosing the range that 256 codes cover.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use std::str::FromStr;

/// A bin holds the floats that share their sign, their exponent and seven more bits.
const DROPPED_BITS: u32 = 16;
const BINS: usize = 1 << (u32::BITS - DROPPED_BITS);

const STEPS: f32 = 255.0;
const USUAL_PERCENTILE: f64 = 99.99;

/// The search for the least error tries this many places for each end, down to a sixteenth of the whole.
const CANDIDATES: i32 = 64;

/// Rounding's error is only estimated, and is none for values that lie on the whole range's grid, as pixels do. So a
/// narrower range must promise less than this share of the error.
const WORTH_CLIPPING: f64 = 0.8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Method {
    MinMax,
    /// Each end leaves out what lies beyond this percentile.
    Percentile(f64),
    /// The least mean square of the error.
    #[default]
    LeastError,
}

impl FromStr for Method {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        Ok(match name.split_once('=').map_or((&*name, None), |(name, number)| (name, Some(number))) {
            ("min-max" | "minmax", None) => Self::MinMax,
            ("least-error", None) => Self::LeastError,
            ("percentile", None) => Self::Percentile(USUAL_PERCENTILE),
            ("percentile", Some(number)) => {
                let percentile = number.trim().parse().ok().filter(|&it| it > 50.0 && it <= 100.0);
                Self::Percentile(percentile.with_context(|| format!("'{number}' is not above 50 and at most 100"))?)
            }
            _ => bail!("'{text}' is none of min-max, percentile, percentile=NUMBER and least-error"),
        })
    }
}

/// A code from 0 to 255 stands for `(code - zero) * scale`. As int8, codes and `zero` are 128 less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub scale: f32,
    pub zero: u8,
}

impl Affine {
    /// The finest that covers a range, and zero. `None` if that is a point, or not finite.
    pub fn covering([min, max]: [f32; 2]) -> Option<Self> {
        let (below, above) = (-min.min(0.0), max.max(0.0));
        let with_zero = |zero: f32| {
            let step = |length: f32, steps: f32| if length == 0.0 { 0.0 } else { length / steps };
            Self { scale: step(below, zero).max(step(above, STEPS - zero)), zero: zero as u8 }
        };
        let ideal = STEPS * (below / (below + above));
        let [first, second] = [ideal.floor(), ideal.ceil()].map(with_zero);
        let best = if first.scale <= second.scale { first } else { second };
        (best.scale.is_normal() && (best.scale * STEPS).is_finite()).then_some(best)
    }

    /// What the lowest and the highest code stand for.
    pub fn range(self) -> [f32; 2] {
        [0.0, STEPS].map(|code| (code - f32::from(self.zero)) * self.scale)
    }
}

/// The values that a tensor has had.
pub struct Observed {
    counts: Vec<u64>,
    extremes: [f32; 2],
    is_finite: bool,
}

impl Default for Observed {
    fn default() -> Self {
        Self { counts: vec![0; BINS], extremes: [0.0; 2], is_finite: true }
    }
}

impl Observed {
    pub fn add(&mut self, values: &[f32]) {
        let ([mut min, mut max], mut is_finite) = (self.extremes, self.is_finite);
        for &value in values {
            self.counts[(value.to_bits() >> DROPPED_BITS) as usize] += 1;
            (min, max) = (if value < min { value } else { min }, if value > max { value } else { max });
            is_finite &= value.is_finite();
        }
        (self.extremes, self.is_finite) = ([min, max], is_finite);
    }

    /// `None` if all were zero, or one was not finite.
    pub fn grid(&self, method: Method) -> Option<Affine> {
        let whole = Affine::covering(self.extremes).filter(|_| self.is_finite)?;
        match method {
            Method::MinMax => Some(whole),
            Method::Percentile(percentile) => Affine::covering(self.percentiles(percentile)).or(Some(whole)),
            Method::LeastError => Some(self.least_error(whole)),
        }
    }

    /// The middle of each bin that is in use, in ascending order, with its count.
    fn bins(&self) -> Vec<(f32, f64)> {
        let middle = |bin: u32| f32::from_bits(bin << DROPPED_BITS | 1 << (DROPPED_BITS - 1));
        let used = (0..).zip(&self.counts).filter(|&(_, &count)| count > 0);
        let bins = used.map(|(bin, &count)| (middle(bin).clamp(self.extremes[0], self.extremes[1]), count as f64));
        bins.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect()
    }

    fn percentiles(&self, percentile: f64) -> [f32; 2] {
        let bins = self.bins();
        let left_out = bins.iter().map(|(_, count)| count).sum::<f64>() * (1.0 - percentile / 100.0);
        let end = |bins: &mut dyn Iterator<Item = &(f32, f64)>| {
            let mut passed = bins.scan(0.0, |passed, &(value, count)| {
                *passed += count;
                Some((value, *passed))
            });
            passed.find(|&(_, passed)| passed > left_out).map_or(0.0, |(value, _)| value)
        };
        [end(&mut bins.iter()), end(&mut bins.iter().rev())]
    }

    fn least_error(&self, whole: Affine) -> Affine {
        let bins = self.bins();
        let error = |grid: Affine| {
            let ([min, max], rounding) = (grid.range(), f64::from(grid.scale).powi(2) / 12.0);
            let own =
                |value: f32| f64::from(value - value.clamp(min, max)).powi(2) + f64::from(value).powi(2).min(rounding);
            bins.iter().map(|&(value, count)| count * own(value)).sum::<f64>()
        };
        let (mut range, mut best) = (self.extremes, (error(whole) * WORTH_CLIPPING, whole));
        for end in [1, 0, 1, 0] {
            let candidates = (0..=CANDIDATES).filter_map(|step| {
                let mut candidate = range;
                candidate[end] = self.extremes[end] * 16f32.powf(-step as f32 / CANDIDATES as f32);
                Affine::covering(candidate).map(|grid| (error(grid), grid, candidate))
            });
            let Some((error, grid, candidate)) = candidates.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            (range, best) = (candidate, if error < best.0 { (error, grid) } else { best });
        }
        best.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observed(values: impl IntoIterator<Item = f32>) -> Observed {
        let mut observed = Observed::default();
        observed.add(&Vec::from_iter(values));
        observed
    }

    #[test]
    fn a_grid_holds_zero_and_covers_the_range() {
        assert_eq!(Affine::covering([3.0, 255.0]), Some(Affine { scale: 1.0, zero: 0 }));
        assert_eq!(Affine::covering([-510.0, -1.0]), Some(Affine { scale: 2.0, zero: 255 }));
        assert_eq!(Affine::covering([-0.25, 254.0]), Some(Affine { scale: 1.0, zero: 1 }));
        assert_eq!(Affine::covering([0.0, 0.0]), None);
        assert_eq!(observed([1.0, f32::NAN]).grid(Method::MinMax), None);
    }

    #[test]
    fn methods_differ_on_a_long_tail() {
        let mut rng = fastrand::Rng::with_seed(0);
        let tail = observed((0..1_000_000).map(|_| rng.f32()).chain([2.0]));
        let top = |method| tail.grid(method).unwrap().range()[1];
        assert_eq!(top(Method::MinMax), 2.0);
        assert!((top(Method::Percentile(90.0)) - 0.9).abs() < 0.01);
        assert!((0.99..1.3).contains(&top(Method::LeastError)));
    }

    #[test]
    fn pixels_keep_their_grid() {
        let pixels = observed((0..100_000).map(|at| (at % 256) as f32));
        assert_eq!(pixels.grid(Method::LeastError), Some(Affine { scale: 1.0, zero: 0 }));
    }
}
