//! Making a ragged tensor row by row.

use super::{Ragged, Splits, into_parts, uniform_splits};
use crate::arguments;
use crate::indexing::{integers, require_within, room_for};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::iter::successors;
use tfuse_eval::Real;
use tfuse_eval::layout::gather;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, dispatch, ensure};

/// `(ragged, indices) -> ragged`: the rows that the indices name.
#[derive(Debug, Serialize, Deserialize)]
pub struct RaggedGather {
    pub splits_dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for RaggedGather {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [parts @ .., indices] = &inputs[..] else { bail!("expected indices") };
        let (x, rows) = (Ragged::new(parts, Splits::within)?, integers(indices)?);
        require_within(&rows, x.rows(), "indices")?;
        let (mut splits, mut positions) = (vec![vec![0]; x.levels.len()], Vec::new());
        for &row in &*rows {
            let items = x.append_rows(row as usize..row as usize + 1, &mut splits);
            let held = positions.len() + items.len() + splits.iter().map(Vec::len).sum::<usize>();
            budget.admit(held * size_of::<i64>())?;
            positions.extend(items.start as i64..items.end as i64);
        }
        let values = gather(x.values, &Tensor::vector(positions), 0, budget)?;
        into_parts(self.splits_dtype, [uniform_splits(indices.shape(), budget)?, splits].concat(), values)
    }
}

/// `(starts, limits, steps) -> ragged`, with a range in each row. A scalar serves all rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct RaggedRange {
    pub splits_dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for RaggedRange {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let bounds: [Tensor; 3] = arguments(inputs)?;
        let shapes = bounds.each_ref().map(Tensor::shape);
        let rows = match shapes.iter().filter(|shape| !shape.is_empty()).all_equal_value() {
            Ok(&&[rows]) => rows,
            Err(None) => 1,
            _ => bail!("the starts, limits and steps must be scalars or equally long vectors, not {shapes:?}"),
        };
        let (splits, values) = dispatch!([I32, I64, F32, F64], bounds[0].dtype(), T => {
            ranges::<T>([bounds[0].as_slice()?, bounds[1].as_slice()?, bounds[2].as_slice()?], rows, budget)?
        });
        into_parts(self.splits_dtype, vec![splits], values)
    }
}

fn ranges<T: Real>(bounds: [&[T]; 3], rows: usize, budget: &Budget) -> Result<(Vec<i64>, Tensor)> {
    let bounds_of = |row: usize| bounds.map(|list| list[row.min(list.len() - 1)]);
    let mut splits = vec![0i64];
    for row in 0..rows {
        let [start, limit, step] = bounds_of(row);
        ensure!(step != T::ZERO, "a range's step must not be 0");
        splits.push(splits[row].saturating_add(length(start, limit, step)));
    }
    let mut values = room_for(splits[rows] as usize, budget)?;
    for (row, (first, end)) in splits.iter().tuple_windows().enumerate() {
        let [start, _, step] = bounds_of(row);
        values.extend(successors(Some(start), |value| Some(value.plus(step))).take((end - first) as usize));
    }
    Ok((splits, Tensor::vector(values)))
}

fn length<T: Real>(start: T, limit: T, step: T) -> i64 {
    if (step > T::ZERO) != (limit > start) {
        return 0;
    }
    let distance = limit.minus(start);
    let steps = match T::DTYPE.is_float() {
        // Whether the last element falls short of the limit depends on the dtype's own rounding.
        true => T::from_f64(distance.as_f64() / step.as_f64()).as_f64(),
        false if (distance > T::ZERO) == (limit > start) => distance.as_f64() / step.as_f64(),
        // The distance wrapped.
        false => (limit.as_f64() - start.as_f64()) / step.as_f64(),
    };
    steps.ceil() as i64
}
