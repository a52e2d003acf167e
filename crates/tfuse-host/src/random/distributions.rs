//! Tensors of independent random numbers.

use super::philox::{Philox, Words};
use super::{Source, blocks_for};
use crate::indexing::{room_for, shape_from, vector};
use serde::{Deserialize, Serialize};
use std::iter::repeat_with;
use tfuse_eval::{Meter, cast};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Element, Result, Tensor, bail, element_count, ensure, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distribution {
    /// In `[0, 1)`.
    Uniform,
    Normal,
    /// Within two standard deviations.
    TruncatedNormal,
    /// Any integer of the dtype.
    Bits,
    /// An integer from a lower bound to just below an upper one.
    Between,
}

/// `(shape, bounds.., source..) -> numbers`. Only [`Distribution::Between`] has bounds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    pub distribution: Distribution,
    pub dtype: DType,
    pub source: Source,
}

#[tfuse_ir::tagged]
impl HostOp for Sample {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let own = if self.distribution == Distribution::Between { 3 } else { 1 };
        let Some(([shape, bounds @ ..], source)) = inputs.split_at_checked(own) else { bail!("inputs are missing") };
        let shape = shape_from(&vector(shape, "the shape")?)?;
        let count = element_count(&shape)?;
        ensure!(bounds.iter().all(|bound| bound.rank() == 0), "the bounds must be scalars");
        let bounds = bounds.iter().map(Tensor::to_integer).collect::<Result<Vec<_>>>()?;
        if let [low, high] = bounds[..] {
            ensure!(low < high || count == 0, "the lower bound {low} must be below the upper bound {high}");
        }
        let philox = self.source.reserve(source, blocks_for(count as u64))?;
        Ok(vec![cast(&self.numbers(philox, &bounds, count, budget)?, self.dtype)?.reshaped(&shape)?])
    }

    fn effect(&self) -> Effect {
        self.source.effect()
    }
}

impl Sample {
    /// A vector whose elements, once cast, are the result's.
    fn numbers(&self, philox: Philox, bounds: &[i64], count: usize, budget: &Budget) -> Result<Tensor> {
        use Distribution::{Between, Bits, Normal, TruncatedNormal, Uniform};
        let mut words = philox.words();
        let mut bits = |dtype: DType| if dtype.size() == 4 { words.word().into() } else { words.long() };
        match (self.distribution, self.dtype, bounds) {
            (Uniform, DType::F16, _) => first(count, repeat_with(|| words.fraction(10)), budget),
            (Uniform, DType::BF16, _) => first(count, repeat_with(|| words.fraction(7)), budget),
            (Uniform, DType::F32, _) => first(count, repeat_with(|| words.fraction(23)), budget),
            (Uniform, DType::F64, _) => first(count, repeat_with(|| words.double()), budget),
            (Normal, DType::F64, _) => first(count, repeat_with(|| words.normal_doubles()).flatten(), budget),
            (Normal, dtype, _) if dtype.is_float() => {
                first(count, repeat_with(|| words.normal_floats()).flatten(), budget)
            }
            (TruncatedNormal, DType::F64, _) => first(count, truncated(philox, 2, Words::normal_doubles), budget),
            (TruncatedNormal, dtype, _) if dtype.is_float() => {
                first(count, truncated(philox, 4, Words::normal_floats), budget)
            }
            (Bits, DType::I32 | DType::U32 | DType::I64 | DType::U64, _) => {
                first(count, repeat_with(|| bits(self.dtype)), budget)
            }
            (Between, DType::I32 | DType::I64, &[low, high]) => {
                first(count, repeat_with(|| low.wrapping_add_unsigned(bits(self.dtype) % high.abs_diff(low))), budget)
            }
            (distribution, dtype, _) => unsupported!("{distribution:?} numbers cannot be {dtype}"),
        }
    }
}

fn first<T: Element>(count: usize, mut numbers: impl Iterator<Item = T>, budget: &Budget) -> Result<Tensor> {
    const BATCH: usize = 4096;
    let (mut elements, mut meter) = (room_for(count, budget)?, Meter::new(budget));
    while elements.len() < count {
        elements.extend(numbers.by_ref().take(BATCH.min(count - elements.len())));
        meter.spend(8 * BATCH)?;
    }
    Ok(Tensor::vector(elements))
}

/// Each group of numbers has a stretch of the stream to itself, since it may reject any number of draws.
fn truncated<T: Copy + Into<f64>>(
    philox: Philox,
    group: usize,
    pair: fn(&mut Words) -> [T; 2],
) -> impl Iterator<Item = T> {
    let stretch = blocks_for(group as u64) / 4;
    (0..).flat_map(move |index: u64| {
        let mut words = philox.skipped(index * stretch).words();
        repeat_with(move || pair(&mut words)).flatten().filter(|&x| x.into().abs() < 2.0).take(group)
    })
}
