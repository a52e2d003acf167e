//! Random picks among given things.

use super::{Source, blocks_for};
use crate::indexing::{count, filled, index_tensor, room_for, sizes};
use serde::{Deserialize, Serialize};
use tfuse_eval::Meter;
use tfuse_eval::layout::gather_rows;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, element_count, ensure};

/// `(x, source..) -> x`, with its rows in a random order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shuffle(pub Source);

#[tfuse_ir::tagged]
impl HostOp for Shuffle {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, source @ ..] = &inputs[..] else { bail!("inputs are missing") };
        let swaps = if x.len() <= 1 { 0 } else { x.shape()[0] - 1 };
        let mut words = self.0.reserve(source, swaps.div_ceil(4) as u64)?.words();
        if swaps == 0 {
            return Ok(vec![x.clone()]);
        }
        let mut order = room_for(swaps + 1, budget)?;
        order.extend(0..=swaps);
        for position in 0..swaps {
            order.swap(position, position + words.word() as usize % (swaps + 1 - position));
        }
        Ok(vec![gather_rows(x, &order, budget)?])
    }

    fn effect(&self) -> Effect {
        self.0.effect()
    }
}

/// `(logits, count, source..) -> classes`: that many for each row.
#[derive(Debug, Serialize, Deserialize)]
pub struct Multinomial {
    pub dtype: DType,
    pub source: Source,
}

#[tfuse_ir::tagged]
impl HostOp for Multinomial {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [logits, samples, source @ ..] = &inputs[..] else { bail!("inputs are missing") };
        let ([rows, classes], samples) = (sizes(logits, "the logits")?, count(samples, "the number of samples")?);
        ensure!(classes > 0, "there must be at least one class");
        let mut picks = filled(0, element_count(&[rows, samples])?, budget)?;
        let reserved = rows * samples.next_multiple_of(4) * 2;
        let mut words = self.source.reserve(source, blocks_for(reserved as u64))?.words();
        let mut meter = Meter::new(budget);
        for (row, picks) in logits.to_floats()?.chunks_mut(classes).zip(picks.chunks_mut(samples.max(1))) {
            let highest = row.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
            let mut total = 0.0;
            for logit in row.iter_mut() {
                total += if logit.is_finite() { (*logit - highest).exp() } else { 0.0 };
                *logit = total;
            }
            for pick in picks {
                let point = words.double() * total;
                *pick = row.partition_point(|&sum| sum <= point) as i64;
                meter.spend(32)?;
            }
        }
        Ok(vec![index_tensor(self.dtype, &[rows, samples], picks)?])
    }

    fn effect(&self) -> Effect {
        self.source.effect()
    }
}
