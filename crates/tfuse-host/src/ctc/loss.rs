//! The loss and its gradient, by the forward-backward algorithm. The last class is the blank.

use super::{NEVER, Sequences, log_add, log_normaliser};
use crate::indexing::sizes;
use crate::{arguments, zeroed};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, bail, ensure};

/// `(logits, label indices, label values, lengths) -> (loss, gradient)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct CtcLoss {
    /// Whether equal neighbours among the labels count once.
    pub collapse_labels: bool,
    /// Whether a label can last for several steps.
    pub merge_repeated: bool,
    /// Whether a sequence with more labels than steps gives zeros rather than an error.
    pub skip_short: bool,
}

#[tfuse_ir::tagged]
impl HostOp for CtcLoss {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [logits, indices, values, lengths] = arguments(inputs)?;
        let sequences = Sequences::new(&logits, &lengths)?;
        ensure!(lengths.as_slice::<i32>()?.iter().all(|&length| length >= 0), "a sequence's length is negative");
        let (batch, classes) = (sequences.batch(), sequences.classes);
        ensure!(batch > 0, "the batch is empty");
        let (mut losses, mut gradient) = (vec![0.0; batch], zeroed::<f64>(logits.shape(), budget)?);
        for (row, labels) in label_rows(&indices, &values, batch)?.iter().enumerate() {
            let states = self.states(labels, classes - 1).map_err(|error| error.at(format_args!("sequence {row}")))?;
            let (needed, length) = (labels.len(), sequences.lengths[row]);
            if needed > length {
                ensure!(self.skip_short, "sequence {row} has {needed} labels, but only {length} steps");
                continue;
            }
            let normalise = |step: &[f64]| {
                let normaliser = log_normaliser(step);
                step.iter().map(|logit| logit - normaliser).collect_vec()
            };
            let odds = sequences.steps(row)?.map(normalise).collect_vec();
            let forward = self.arrivals(states.iter(), odds.iter(), budget)?;
            let backward = self.arrivals(states.iter().rev(), odds.iter().rev(), budget)?;
            let through = |step: usize, state: usize| {
                let at = step * states.len() + state;
                forward[at] + odds[step][states[state]] + backward[backward.len() - 1 - at]
            };
            let total = (0..states.len()).map(|state| through(0, state)).fold(NEVER, log_add);
            losses[row] = -total;
            for (step, slopes) in gradient.chunks_exact_mut(classes).skip(row).step_by(batch).take(length).enumerate() {
                slopes.iter_mut().zip(&odds[step]).for_each(|(slope, odds)| *slope = odds.exp());
                for (state, &class) in states.iter().enumerate().filter(|_| total != NEVER) {
                    slopes[class] -= (through(step, state) - total).exp();
                }
            }
        }
        let results = [Tensor::vector(losses), Tensor::new(logits.shape(), gradient)?];
        results.iter().map(|result| cast(result, logits.dtype())).collect()
    }
}

impl CtcLoss {
    /// The labels with a blank on both sides of each. A label past the real classes ends the sequence.
    fn states(&self, labels: &[i32], blank: usize) -> Result<Vec<usize>> {
        ensure!(!labels.is_empty(), "there are no labels");
        let (mut states, mut ended) = (vec![blank], false);
        for &label in labels.iter().dedup_by(|a, b| self.collapse_labels && a == b) {
            let Ok(label) = usize::try_from(label) else { bail!("the label {label} is negative") };
            if label >= blank {
                ended = true;
            } else {
                ensure!(!ended, "the label {label} follows one that is not below {blank}");
                states.extend([label, blank]);
            }
        }
        Ok(states)
    }

    /// For each step and state, the log probability of all the earlier steps leading there.
    fn arrivals<'a>(
        &self,
        states: impl Iterator<Item = &'a usize>,
        odds: impl ExactSizeIterator<Item = &'a Vec<f64>>,
        budget: &Budget,
    ) -> Result<Vec<f64>> {
        let states = states.copied().collect_vec();
        let mut table = zeroed(&[odds.len(), states.len()], budget)?;
        let mut current = (0..states.len()).map(|state| if state < 2 { 0.0 } else { NEVER }).collect_vec();
        let mut meter = Meter::new(budget);
        for (row, odds) in table.chunks_exact_mut(states.len()).zip(odds) {
            meter.spend(64 * states.len())?;
            row.copy_from_slice(&current);
            let leaving = |state: usize| row[state] + odds[states[state]];
            for (state, sum) in current.iter_mut().enumerate() {
                let is_blank = state % 2 == 0;
                *sum = if is_blank || self.merge_repeated { leaving(state) } else { NEVER };
                if state > 0 {
                    *sum = log_add(*sum, leaving(state - 1));
                }
                if state > 1 && !is_blank && !(self.merge_repeated && states[state] == states[state - 2]) {
                    *sum = log_add(*sum, leaving(state - 2));
                }
            }
        }
        Ok(table)
    }
}

/// The rows of a sparse matrix of labels.
fn label_rows(indices: &Tensor, values: &Tensor, batch: usize) -> Result<Vec<Vec<i32>>> {
    let [count] = sizes(values, "the labels")?;
    ensure!(indices.shape() == [count, 2], "{count} labels cannot have indices of shape {:?}", indices.shape());
    let indices = indices.as_slice::<i64>()?.as_chunks::<2>().0;
    ensure!(indices.is_sorted_by(|a, b| a < b), "the labels' indices are out of order, or repeat");
    let mut rows = vec![Vec::new(); batch];
    for (&[row, column], &label) in indices.iter().zip(values.as_slice()?) {
        ensure!((0..batch as i64).contains(&row) && column >= 0, "the label index {:?} is out of range", [row, column]);
        rows[row as usize].push(label);
    }
    Ok(rows)
}
