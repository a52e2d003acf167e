//! Non-maximum suppression over a batch and many classes.
//!
//! TensorFlow compares nothing but scores here, so ties fall as its heap and its sort leave them. Both are followed
//! step by step, since saturated scores often tie.

use super::introsort::sort_descending;
use super::{greater, iou, iou_threshold, lesser, scalar};
use crate::indexing::{count, sizes};
use crate::{arguments, zeroed};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, ensure};

/// `(boxes, scores, limit per class, limit, IoU threshold, score threshold) -> (boxes, scores, classes, counts)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct CombinedSuppression {
    /// Whether the results are no longer than all the classes together could fill.
    pub pad_per_class: bool,
    /// Whether coordinates are clamped to the range from 0 to 1.
    pub clip: bool,
}

#[derive(Clone, Copy)]
struct Detection {
    score: f32,
    class: f32,
    corners: [f32; 4],
}

/// Fills each class's unused places, and takes part in the sort.
const VACANT: Detection = Detection { score: -1.0, class: -1.0, corners: [0.0; 4] };

#[tfuse_ir::tagged]
impl HostOp for CombinedSuppression {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [boxes, scores, class_limit, limit, threshold, floor] = arguments(inputs)?;
        let [batch, anchors, classes] = sizes(&scores, "the scores")?;
        let [_, _, variants, _] = sizes(&boxes, "the boxes")?;
        ensure!(
            boxes.shape() == [batch, anchors, variants, 4] && (variants == 1 || variants == classes),
            "boxes of shape {:?} do not fit scores of shape {:?}",
            boxes.shape(),
            scores.shape()
        );
        let class_limit = count(&class_limit, "the number of boxes for each class")?;
        let limit = count(&limit, "the number of boxes to keep")?;
        ensure!(class_limit > 0 && limit > 0, "the numbers of boxes to keep must be positive");
        let (threshold, floor) = (iou_threshold(&threshold)?, scalar(&floor, "the score threshold")?);
        let length = if self.pad_per_class { limit.min(class_limit.saturating_mul(classes)) } else { limit };
        let (boxes, scores) = (boxes.as_slice::<f32>()?.as_chunks::<4>().0, scores.as_slice::<f32>()?);

        let mut kept_boxes: Vec<f32> = zeroed(&[batch, length, 4], budget)?;
        let mut kept_scores = zeroed(&[batch, length], budget)?;
        let mut kept_classes = zeroed(&[batch, length], budget)?;
        let mut counts: Vec<i32> = zeroed(&[batch], budget)?;
        let places = class_limit.min(anchors);
        budget.admit((places * classes).saturating_mul(size_of::<Detection>()))?;
        let (mut meter, mut waiting, mut detections) = (Meter::new(budget), BinaryHeap::new(), Vec::new());
        for image in (0..batch).take(scores.len()) {
            detections.clear();
            let mut found = 0;
            for class in 0..classes {
                meter.spend(anchors)?;
                waiting.clear();
                let rows = image * anchors..(image + 1) * anchors;
                let candidates = rows.map(|row| Candidate { score: scores[row * classes + class], row });
                candidates.filter(|candidate| candidate.score > floor).for_each(|candidate| waiting.push(candidate));
                let first = detections.len();
                while detections.len() < first + places
                    && let Some(Candidate { score, row }) = waiting.pop()
                {
                    meter.spend(16 * (detections.len() - first + 1))?;
                    let corners = boxes[row * variants + class % variants];
                    let overlaps = |kept: &Detection| iou(corners, kept.corners) > threshold;
                    if !detections[first..].iter().rev().any(overlaps) {
                        detections.push(Detection { score, class: class as f32, corners });
                    }
                }
                found += detections.len() - first;
                detections.resize(first + places, VACANT);
            }
            sort_descending(&mut detections, |detection| detection.score);
            let best = &detections[..found.min(length)];
            counts[image] = best.len() as i32;
            for (at, detection) in (image * length..).zip(best) {
                let corners = detection.corners.map(|x| if self.clip { greater(lesser(x, 1.0), 0.0) } else { x });
                kept_boxes[4 * at..][..4].copy_from_slice(&corners);
                (kept_scores[at], kept_classes[at]) = (detection.score, detection.class);
            }
        }
        Ok(vec![
            Tensor::new(&[batch, length, 4], kept_boxes)?,
            Tensor::new(&[batch, length], kept_scores)?,
            Tensor::new(&[batch, length], kept_classes)?,
            Tensor::vector(counts),
        ])
    }
}

/// Ordered by its score alone, which is never NaN.
struct Candidate {
    score: f32,
    row: usize,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.partial_cmp(&other.score).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.score == other.score
    }
}

impl Eq for Candidate {}
