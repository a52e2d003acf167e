//! Finding the elements that are not zero.

use crate::arguments;
use crate::indexing::{filled, room_for};
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_eval::layout::Odometer;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Complex64, DType, Result, Tensor, ensure};

/// `(x) -> indices`, one row for each element that is not zero.
#[derive(Debug, Serialize, Deserialize)]
pub struct Where;

#[tfuse_ir::tagged]
impl HostOp for Where {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        ensure!(x.rank() > 0, "the input must not be a scalar");
        let mask = nonzero(x)?;
        let (flags, rank) = (mask.as_slice::<bool>()?, mask.rank());
        let count = flags.iter().map(|&flag| usize::from(flag)).sum::<usize>();
        let indices = match mask.shape().split_last() {
            Some((_, [])) if count == flags.len() => {
                let mut indices = room_for(count, budget)?;
                indices.extend(0..count as i64);
                indices
            }
            Some((&width, outer)) if count > 0 => find(flags, outer, width, count, budget)?,
            _ => Vec::new(),
        };
        Ok(vec![Tensor::new(&[count, rank], indices)?])
    }
}

fn nonzero(x: Tensor) -> Result<Tensor> {
    if !x.dtype().is_complex() {
        return cast(&x, DType::Bool);
    }
    let wide = cast(&x, DType::C128)?;
    Tensor::new(x.shape(), wide.as_slice::<Complex64>()?.iter().map(|z| z.re != 0.0 || z.im != 0.0).collect())
}

fn find(flags: &[bool], outer: &[usize], width: usize, count: usize, budget: &Budget) -> Result<Vec<i64>> {
    let rank = outer.len() + 1;
    // Every column is written, and kept only if its flag is set, so that no branch depends on the data.
    let mut indices = filled(0, (count + 1) * rank, budget)?;
    let (mut odometer, mut rows, mut end) = (Odometer::new(outer), flags.chunks_exact(width), 0);
    while let (Some(prefix), Some(row)) = (odometer.advance(), rows.next()) {
        let start = end;
        for (column, &flag) in (0..).zip(row) {
            indices[end + rank - 1] = column;
            end += rank * usize::from(flag);
        }
        for (axis, &position) in prefix.iter().enumerate() {
            indices[start..end].chunks_exact_mut(rank).for_each(|index| index[axis] = position as i64);
        }
    }
    indices.truncate(end);
    Ok(indices)
}
