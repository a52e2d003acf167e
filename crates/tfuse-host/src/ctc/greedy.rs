//! Decoding by the likeliest class at each step.

use super::{Sequences, sparse_rows};
use crate::arguments;
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, ensure};

/// `(logits, lengths) -> (indices, values, shape, the negated sums of the chosen logits)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct CtcGreedy {
    pub merge_repeated: bool,
    /// Counts from the end if it is negative.
    pub blank: i64,
}

#[tfuse_ir::tagged]
impl HostOp for CtcGreedy {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [logits, lengths] = arguments(inputs)?;
        let sequences = Sequences::new(&logits, &lengths)?;
        let (batch, classes) = (sequences.batch(), sequences.classes as i64);
        ensure!(
            (-classes..classes).contains(&self.blank),
            "the blank, {}, is not one of {classes} classes",
            self.blank
        );
        let blank = self.blank.rem_euclid(classes);
        let (mut rows, mut costs) = (vec![Vec::new(); batch], vec![0.0; batch]);
        for (row, labels) in rows.iter_mut().enumerate() {
            let mut previous = None;
            for step in sequences.steps(row)? {
                let higher = |best: (i64, f64), (class, &logit)| if logit > best.1 { (class, logit) } else { best };
                let (class, logit) = (0..).zip(step).fold((0, step[0]), higher);
                costs[row] -= logit;
                let repeats = previous.replace(class) == Some(class);
                if class != blank && !(self.merge_repeated && repeats) {
                    labels.push(class);
                }
            }
        }
        let costs = cast(&Tensor::new(&[batch, 1], costs)?, logits.dtype())?;
        Ok(sparse_rows(&rows)?.into_iter().chain([costs]).collect())
    }
}
