//! Reductions in which each row of the data has a segment id.

use super::{Divisor, sorted_segment_count};
use crate::arguments;
use crate::indexing::{count, integers, vector, with_rows};
use crate::scatter::{Combine, SKIP, combine_rows};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::broadcast;
use tfuse_eval::{Real, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, bail, dispatch, ensure};

/// `(data, ids) -> totals`, with sorted ids. An empty segment is 1 in a product, and otherwise 0.
#[derive(Debug, Serialize, Deserialize)]
pub struct SortedSegments {
    pub combine: Combine,
    pub divisor: Divisor,
}

#[tfuse_ir::tagged]
impl HostOp for SortedSegments {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [data, ids] = arguments(inputs)?;
        let ids = vector(&ids, "the segment ids")?;
        let shape = with_rows(&data, sorted_segment_count(&ids)?)?;
        ensure!(ids.len() == data.shape()[0], "there are {} segment ids for the shape {:?}", ids.len(), data.shape());
        let empty = cast(&Tensor::scalar(self.combine == Combine::Mul), data.dtype())?;
        let (mut totals, width) = (broadcast(&empty, &shape, budget)?, shape[1..].iter().product());
        // A segment's first row is copied, and the others are combined with it.
        for (is_first, how) in [(true, Combine::Update), (false, self.combine)] {
            let row = |at: usize| if (at == 0 || ids[at - 1] != ids[at]) == is_first { ids[at] as usize } else { SKIP };
            combine_rows(&mut totals, &(0..ids.len()).map(row).collect_vec(), width, &data, how)?;
        }
        Ok(vec![self.divisor.divide(totals, &ids, budget)?])
    }
}

/// `(data, ids, count) -> totals`. A negative id drops its row. An empty segment's extreme is the far finite number.
#[derive(Debug, Serialize, Deserialize)]
pub struct UnsortedSegments {
    pub combine: Combine,
}

#[tfuse_ir::tagged]
impl HostOp for UnsortedSegments {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [data, ids, segments] = arguments(inputs)?;
        let (dtype, segments) = (data.dtype(), count(&segments, "the number of segments")?);
        let Some(inner) = data.shape().strip_prefix(ids.shape()) else {
            bail!("the data's shape {:?} does not start with the segment ids' shape {:?}", data.shape(), ids.shape());
        };
        let empty = match self.combine {
            Combine::MinOrUpdate => dispatch!(reals, dtype, T => Tensor::scalar(T::HIGHEST)),
            Combine::MaxOrUpdate => dispatch!(reals, dtype, T => Tensor::scalar(T::LOWEST)),
            other => cast(&Tensor::scalar(other == Combine::Mul), dtype)?,
        };
        let mut totals = broadcast(&empty, &[&[segments], inner].concat(), budget)?;
        if data.is_empty() {
            return Ok(vec![totals]);
        }
        let row = |(at, &id): (usize, &i64)| {
            ensure!(id < segments as i64, "segment_ids[{at}] = {id} is not in [0, {segments})");
            Ok(usize::try_from(id).unwrap_or(SKIP))
        };
        let rows: Vec<usize> = integers(&ids)?.iter().enumerate().map(row).try_collect()?;
        combine_rows(&mut totals, &rows, inner.iter().product(), &data, self.combine)?;
        Ok(vec![totals])
    }
}
