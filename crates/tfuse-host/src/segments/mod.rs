//! Reducing rows that share a segment id.

mod dense;
mod gathered;

pub use dense::{SortedSegments, UnsortedSegments};
pub use gathered::{GatheredSegments, GatheredSegmentsGradient};

use crate::indexing::filled;
use serde::{Deserialize, Serialize};
use tfuse_eval::{binary, cast};
use tfuse_ir::Binary;
use tfuse_tensor::{Budget, Result, Tensor, ensure};

/// What a segment's total is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Divisor {
    One,
    Count,
    RootOfCount,
}

impl Divisor {
    fn of(self, count: usize) -> f64 {
        match self {
            Self::One => 1.0,
            Self::Count => count as f64,
            Self::RootOfCount => (count as f64).sqrt(),
        }
    }

    /// Divides each row of `x` for the number of times that it occurs in `ids`, which are in range.
    fn divide(self, x: Tensor, ids: &[i64], budget: &Budget) -> Result<Tensor> {
        if self == Self::One {
            return Ok(x);
        }
        let mut counts = filled(0, x.shape()[0], budget)?;
        ids.iter().for_each(|&id| counts[id as usize] += 1);
        let shape = [vec![counts.len()], vec![1; x.rank() - 1]].concat();
        let divisors = Tensor::new(&shape, counts.into_iter().map(|count: usize| self.of(count.max(1))).collect())?;
        let divisors = cast(&divisors, x.dtype())?;
        binary(Binary::Div, x, divisors, budget)
    }
}

/// The number of segments that ids call for, once they are known to be sorted and not negative.
fn sorted_segment_count(ids: &[i64]) -> Result<usize> {
    let (Some(&first), Some(&last)) = (ids.first(), ids.last()) else { return Ok(0) };
    ensure!(ids.is_sorted(), "the segment ids are not in increasing order");
    ensure!(first >= 0, "the segment id {first} is negative");
    Ok(last as usize + 1)
}
