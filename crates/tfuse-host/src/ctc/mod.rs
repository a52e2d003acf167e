//! Connectionist temporal classification. Logits are `[time, batch, classes]`, and sums are kept in double precision.

mod beam;
mod greedy;
mod loss;

pub use beam::CtcBeamSearch;
pub use greedy::CtcGreedy;
pub use loss::CtcLoss;

use crate::indexing::sizes;
use tfuse_eval::cast;
use tfuse_tensor::{DType, Result, Tensor, ensure};

/// The logarithm of a probability of zero.
const NEVER: f64 = f64::NEG_INFINITY;

/// The logits of a batch, with the length of each sequence.
struct Sequences {
    logits: Tensor,
    lengths: Vec<usize>,
    classes: usize,
}

impl Sequences {
    /// A negative length counts as zero.
    fn new(logits: &Tensor, lengths: &Tensor) -> Result<Self> {
        let [time, batch, classes] = sizes(logits, "the logits")?;
        ensure!(time > 0 && classes > 0, "logits of shape {:?} have no steps or no classes", logits.shape());
        ensure!(lengths.shape() == [batch], "expected {batch} lengths, not a tensor of shape {:?}", lengths.shape());
        let lengths: Vec<_> = lengths.as_slice::<i32>()?.iter().map(|&length| length.max(0) as usize).collect();
        for (row, &length) in lengths.iter().enumerate() {
            ensure!(length <= time, "sequence {row} has length {length}, but there are only {time} steps");
        }
        Ok(Self { logits: cast(logits, DType::F64)?, lengths, classes })
    }

    fn batch(&self) -> usize {
        self.lengths.len()
    }

    /// The logits at each step of one sequence.
    fn steps(&self, row: usize) -> Result<impl Iterator<Item = &[f64]>> {
        Ok(self.logits.as_slice()?.chunks_exact(self.classes).skip(row).step_by(self.batch()).take(self.lengths[row]))
    }
}

/// The logarithm of a sum of two probabilities. As in TensorFlow, the smaller one counts in single precision.
fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    if low == NEVER { high } else { high + f64::from(((low - high) as f32).exp().ln_1p()) }
}

/// What to subtract from logits to get the logarithms of probabilities.
fn log_normaliser(logits: &[f64]) -> f64 {
    let highest = logits.iter().copied().fold(NEVER, f64::max);
    highest + logits.iter().map(|logit| (logit - highest).exp()).sum::<f64>().ln()
}

/// The indices, values and shape of a sparse tensor with these rows.
fn sparse_rows(rows: &[Vec<i64>]) -> Result<[Tensor; 3]> {
    let indices = (0..).zip(rows).flat_map(|(row, labels)| (0..labels.len() as i64).flat_map(move |at| [row, at]));
    let (values, longest) = (rows.concat(), rows.iter().map(Vec::len).max().unwrap_or(0));
    let shape = vec![rows.len() as i64, longest as i64];
    Ok([Tensor::new(&[values.len(), 2], indices.collect())?, Tensor::vector(values), Tensor::vector(shape)])
}
