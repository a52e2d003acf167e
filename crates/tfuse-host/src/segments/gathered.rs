//! Sums of rows that are picked from a table: an embedding's combiner.

use super::{Divisor, sorted_segment_count};
use crate::arguments;
use crate::indexing::{count, index_vector, require_within, vector, with_rows, zeros};
use crate::scatter::{Combine, combine_rows};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use tfuse_eval::layout::gather;
use tfuse_eval::{Meter, Number};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, bail, dispatch, ensure};

fn indices_and_ids<'a>(indices: &'a Tensor, ids: &'a Tensor) -> Result<[Cow<'a, [i64]>; 2]> {
    let (indices, ids) = (vector(indices, "the indices")?, vector(ids, "the segment ids")?);
    ensure!(indices.len() == ids.len(), "there are {} indices, and {} segment ids", indices.len(), ids.len());
    Ok([indices, ids])
}

/// `(table, indices, ids, [count]) -> sums`, with sorted ids. It takes int32, int64, uint64, float32 and float64.
#[derive(Debug, Serialize, Deserialize)]
pub struct GatheredSegments {
    pub divisor: Divisor,
}

#[tfuse_ir::tagged]
impl HostOp for GatheredSegments {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [table, indices, ids, rest @ ..] = &inputs[..] else { bail!("expected data, indices and segment ids") };
        let [indices, ids] = indices_and_ids(indices, ids)?;
        let needed = sorted_segment_count(&ids)?;
        let segments = rest.first().map_or(Ok(needed), |segments| count(segments, "the number of segments"))?;
        ensure!(needed <= segments, "the segment id {} is not in [0, {segments})", needed - 1);
        let mut sums = zeros(table.dtype(), &with_rows(table, segments)?, budget)?;
        require_within(&indices, table.shape()[0], "indices")?;
        let (width, mut rest, mut meter) = (table.shape()[1..].iter().product(), &*indices, Meter::new(budget));
        dispatch!([I32, I64, U64, F32, F64], table.dtype(), T => {
            let (table, sums) = (table.as_slice::<T>()?, sums.as_slice_mut::<T>()?);
            for run in ids.chunk_by(i64::eq) {
                let rows;
                (rows, rest) = rest.split_at(run.len());
                meter.spend(rows.len().saturating_mul(width))?;
                let scale = T::from_f64(self.divisor.of(rows.len()).recip());
                sum_rows(table, rows, scale, &mut sums[run[0] as usize * width..][..width]);
            }
        });
        Ok(vec![sums])
    }
}

/// Takes the columns in blocks whose sums stay in registers.
fn sum_rows<T: Number>(table: &[T], rows: &[i64], scale: T, sums: &mut [T]) {
    let first = sum_blocks::<T, 32>(table, rows, scale, sums, 0);
    let first = sum_blocks::<T, 4>(table, rows, scale, sums, first);
    sum_blocks::<T, 1>(table, rows, scale, sums, first);
}

/// Sums whole blocks of `N` columns from `first` on, and returns the column after them.
fn sum_blocks<T: Number, const N: usize>(
    table: &[T],
    rows: &[i64],
    scale: T,
    sums: &mut [T],
    mut first: usize,
) -> usize {
    let width = sums.len();
    for block in sums[first..].as_chunks_mut::<N>().0 {
        let mut totals = [T::ZERO; N];
        for &row in rows {
            let row = &table[row as usize * width + first..][..N];
            totals.iter_mut().zip(row).for_each(|(total, &element)| *total = total.plus(element));
        }
        *block = totals.map(|total| total.times(scale));
        first += N;
    }
    first
}

/// `(gradient, indices, ids, table rows) -> (the table's gradient, [rows])`.
#[derive(Debug, Serialize, Deserialize)]
pub struct GatheredSegmentsGradient {
    pub divisor: Divisor,
    /// Whether to give only the rows that the indices name, with their sorted list.
    pub compact: bool,
}

#[tfuse_ir::tagged]
impl HostOp for GatheredSegmentsGradient {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [gradient, index_tensor, id_tensor, table_rows] = arguments(inputs)?;
        let [indices, ids] = indices_and_ids(&index_tensor, &id_tensor)?;
        let table_rows = count(&table_rows, "the number of rows")?;
        require_within(&indices, table_rows, "indices")?;
        let used = self.compact.then(|| indices.iter().copied().sorted_unstable().dedup().collect_vec());
        let shape = with_rows(&gradient, used.as_ref().map_or(table_rows, Vec::len))?;
        require_within(&ids, gradient.shape()[0], "segment_ids")?;

        let place =
            |&index: &i64| used.as_ref().map_or(index as usize, |used| used.partition_point(|&row| row < index));
        let shares = gather(&self.divisor.divide(gradient, &ids, budget)?, &id_tensor, 0, budget)?;
        let (mut sums, rows) = (zeros(shares.dtype(), &shape, budget)?, indices.iter().map(place).collect_vec());
        combine_rows(&mut sums, &rows, shape[1..].iter().product(), &shares, Combine::Add)?;
        [Ok(sums)].into_iter().chain(used.map(|used| index_vector(index_tensor.dtype(), used))).collect()
    }
}
