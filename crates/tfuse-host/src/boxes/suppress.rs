//! Non-maximum suppression, hard and soft, within one class.

use super::{iou, iou_threshold, scalar};
use crate::arguments;
use crate::indexing::{count, sizes};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, ensure, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overlap {
    /// The first input holds boxes.
    Iou,
    /// The first input holds the overlap of each pair.
    Given,
}

/// `(boxes, scores, limit, overlap threshold, score threshold, sigma) -> (indices, scores, count)`.
/// A positive sigma lowers the scores of overlapping boxes rather than drop them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Suppression {
    pub overlap: Overlap,
    /// Whether zeros fill the results up to the limit.
    pub pad: bool,
}

#[tfuse_ir::tagged]
impl HostOp for Suppression {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [boxes, scores, limit, threshold, floor, sigma] = arguments(inputs)?;
        let ([rows, columns], [total]) = (sizes(&boxes, "the boxes")?, sizes(&scores, "the scores")?);
        let (expected, threshold) = match self.overlap {
            Overlap::Iou => ([total, 4], iou_threshold(&threshold)?),
            Overlap::Given => ([total, total], scalar(&threshold, "the overlap threshold")?),
        };
        ensure!([rows, columns] == expected, "{total} scores need the shape {expected:?}, not {:?}", boxes.shape());
        let dtype = scores.dtype();
        let rule = Rule {
            limit: count(&limit, "the number of boxes to keep")?,
            threshold,
            floor: scalar(&floor, "the score threshold")?,
            sigma: scalar(&sigma, "sigma")?,
            half_precision: dtype == DType::F16,
        };
        ensure!(rule.sigma >= 0.0, "sigma must not be negative, but is {}", rule.sigma);

        let (boxes, scores) = (cast(&boxes, DType::F32)?, cast(&scores, DType::F32)?);
        let boxes: &[f32] = boxes.as_slice()?;
        let corners = boxes.as_chunks().0;
        let overlap = |a: usize, b: usize| match self.overlap {
            Overlap::Iou => iou(corners[a], corners[b]),
            Overlap::Given => boxes[a * total + b],
        };
        let kept = rule.select(scores.as_slice()?, overlap, &mut Meter::new(budget))?;

        let length = if self.pad { rule.limit } else { kept.len() };
        budget.admit_tensor(DType::F32, &[2, length])?;
        let (mut indices, mut scores): (Vec<_>, Vec<_>) = kept.iter().map(|it| (it.index as i32, it.score)).unzip();
        indices.resize(length, 0);
        scores.resize(length, 0.0);
        Ok(vec![Tensor::vector(indices), cast(&Tensor::vector(scores), dtype)?, Tensor::scalar(kept.len() as i32)])
    }
}

struct Rule {
    limit: usize,
    threshold: f32,
    floor: f32,
    sigma: f32,
    half_precision: bool,
}

impl Rule {
    /// To the precision of the scores.
    fn round(&self, x: f32) -> f32 {
        if self.half_precision { f16::from_f32(x).to_f32() } else { x }
    }

    /// What an overlap multiplies a score by, or `None` if it rules the box out.
    fn decay(&self, overlap: f32) -> Option<f32> {
        let (overlap, threshold) = (self.round(overlap), self.round(self.threshold));
        if self.sigma > 0.0 {
            let exponent = self.round(self.round(self.round(-0.5 / self.sigma) * overlap) * overlap);
            return Some(self.round(exponent.exp()));
        }
        overlap.partial_cmp(&threshold).map_or(Some(0.0), |order| order.is_le().then_some(1.0))
    }

    fn select(
        &self,
        scores: &[f32],
        overlap: impl Fn(usize, usize) -> f32,
        meter: &mut Meter,
    ) -> Result<Vec<Candidate>> {
        let floor = self.round(self.floor);
        let candidates = scores.iter().enumerate().map(|(index, &score)| Candidate { index, score, compared: 0 });
        let mut waiting: BinaryHeap<_> = candidates.filter(|candidate| candidate.score > floor).collect();
        let mut kept: Vec<Candidate> = Vec::new();
        while kept.len() < self.limit
            && let Some(best) = waiting.pop()
        {
            meter.spend(16 * (kept.len() - best.compared + 1))?;
            let score = kept[best.compared..].iter().rev().try_fold(best.score, |score, other| {
                Some(self.round(score * self.decay(overlap(best.index, other.index))?)).filter(|&score| score > floor)
            });
            match score {
                Some(score) if score == best.score => kept.push(best),
                Some(score) => waiting.push(Candidate { score, compared: kept.len(), ..best }),
                None => {}
            }
        }
        Ok(kept)
    }
}

/// The highest score is the greatest, and then the lowest index. No score is NaN.
#[derive(PartialEq)]
struct Candidate {
    index: usize,
    score: f32,
    /// How many of the kept boxes have already had their effect on the score.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.partial_cmp(&other.score).unwrap_or(Ordering::Equal).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
