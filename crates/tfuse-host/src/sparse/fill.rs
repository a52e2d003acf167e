//! Giving every row of a sparse or ragged tensor at least one entry.

use super::Sparse;
use crate::arguments;
use crate::indexing::{filled, is_within, sizes};
use crate::scatter::{Combine, combine_rows};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::broadcast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, bail, ensure};

/// `(sparse, default) -> (indices, values, which rows were empty, where each entry went)`, sorted by row.
#[derive(Debug, Serialize, Deserialize)]
pub struct FillEmptyRows;

#[tfuse_ir::tagged]
impl HostOp for FillEmptyRows {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [indices, values, shape, default] = arguments(inputs)?;
        let (x, []) = (Sparse::new(&indices, &values, &shape)?, sizes(&default, "the default value")?);
        let Some(Ok(rows)) = x.shape.first().map(|&rows| usize::try_from(rows)) else {
            bail!("the dense shape {:?} gives no number of rows", x.shape);
        };
        let (mut counts, mut is_sorted, mut before) = (filled(0, rows, budget)?, true, 0);
        for (entry, row) in x.column(0)?.enumerate() {
            ensure!(is_within(row, rows), "entry {entry} is in row {row}, which is not in [0, {rows})");
            counts[row as usize] += 1;
            (is_sorted, before) = (is_sorted & (before <= row), row);
        }
        let was_empty = Tensor::vector(counts.iter().map(|&count| count == 0).collect());
        if is_sorted && !counts.contains(&0) {
            let places = Tensor::vector((0..x.count() as i64).collect());
            return Ok(vec![indices, values, was_empty, places]);
        }

        let (rank, total) = (x.rank(), counts.iter().map(|&count: &usize| count.max(1)).sum::<usize>());
        let (mut new_indices, mut next, mut end) = (filled(0, total.saturating_mul(rank), budget)?, counts, 0);
        for (row, slot) in (0..).zip(&mut next) {
            new_indices[end * rank] = row;
            (*slot, end) = (end, end + (*slot).max(1));
        }
        let place = |index: &[i64]| {
            let place = next[index[0] as usize];
            next[index[0] as usize] += 1;
            new_indices[place * rank..][..rank].copy_from_slice(index);
            place
        };
        let (places, mut new_values) =
            (x.all_indices().map(place).collect_vec(), broadcast(&default, &[total], budget)?);
        combine_rows(&mut new_values, &places, 1, &values, Combine::Update)?;
        let places = Tensor::vector(places.into_iter().map(|place| place as i64).collect());
        Ok(vec![Tensor::new(&[total, rank], new_indices)?, new_values, was_empty, places])
    }
}
