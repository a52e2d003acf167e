//! Where sparse tensors meet dense ones.

use super::{Sparse, require_order};
use crate::arguments;
use crate::indexing::{integers, is_within, ravel, shape_from, sizes, vector, zeros};
use crate::scatter::{Combine, combine_rows};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::{broadcast, gather_rows};
use tfuse_eval::{Meter, Number};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, bail, dispatch, ensure};

/// `(indices, shape, values, default) -> dense`. For a vector, the indices may lack axes. One value may stand for all.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseToDense {
    pub requires_order: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SparseToDense {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [indices, shape, values, default] = arguments(inputs)?;
        let (count, rank) = match *indices.shape() {
            [] | [_] => (indices.len(), 1),
            _ => sizes(&indices, "the sparse indices")?.into(),
        };
        let (shape, []) = (shape_from(&vector(&shape, "the dense shape")?)?, sizes(&default, "the default value")?);
        ensure!(shape.len() == rank, "the indices have {rank} parts, and the dense shape is {shape:?}");
        ensure!(
            values.rank() == 0 || values.shape() == [count],
            "{count} indices have values of shape {:?}",
            values.shape()
        );
        let (mut dense, indices) = (broadcast(&default, &shape, budget)?, integers(&indices)?);
        budget.admit(count.saturating_mul(size_of::<usize>()))?;
        let indices = (0..count).map(|entry| &indices[entry * rank..][..rank]);
        let locate = |(entry, index)| match ravel(index, &shape) {
            Some(position) => Ok(position),
            None => bail!("indices[{entry}] = {index:?} is outside the shape {shape:?}"),
        };
        let positions: Vec<usize> = indices.clone().enumerate().map(locate).try_collect()?;
        if self.requires_order {
            require_order(indices)?;
        }
        combine_rows(&mut dense, &positions, 1, &values, Combine::Update)?;
        Ok(vec![dense])
    }
}

/// `(sparse, dense) -> values`: the elements at the sparse indices, once `dense` is broadcast to the sparse shape.
#[derive(Debug, Serialize, Deserialize)]
pub struct PickFromDense;

#[tfuse_ir::tagged]
impl HostOp for PickFromDense {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, [dense]) = Sparse::first_of(&inputs)? else { bail!("expected a dense tensor") };
        let (whole, own) = (x.sizes()?, dense.shape());
        let fits =
            own.len() <= whole.len() && izip!(own.iter().rev(), whole.iter().rev()).all(|(a, b)| a == b || *a == 1);
        ensure!(fits && x.rank() > 0, "cannot broadcast {own:?} to the sparse shape {whole:?}");
        x.require_in_range()?;
        let position = |index: &[i64]| {
            izip!(&index[x.rank() - own.len()..], own)
                .fold(0, |at, (&part, &size)| at * size + (part as usize).min(size - 1))
        };
        Ok(vec![gather_rows(&dense.part(0, &[dense.len()])?, &x.all_indices().map(position).collect_vec(), budget)?])
    }
}

/// `(sparse, dense) -> product` of two matrices. It takes int32, float32, float64 and complex numbers.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseDenseProduct {
    pub transposes_sparse: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SparseDenseProduct {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (a, [b]) = Sparse::first_of(&inputs)? else { bail!("expected a dense matrix") };
        let (shape, [depth, width]) = (a.sizes()?, sizes(b, "the dense matrix")?);
        let (outer, inner) = if self.transposes_sparse { (1, 0) } else { (0, 1) };
        ensure!(a.rank() == 2 && shape[inner] == depth, "cannot multiply the shapes {shape:?} and {:?}", b.shape());
        let (mut product, mut meter) = (zeros(b.dtype(), &[shape[outer], width], budget)?, Meter::new(budget));
        if product.is_empty() || b.is_empty() {
            return Ok(vec![product]);
        }
        dispatch!([I32, F32, F64, C64, C128], b.dtype(), T => {
            let (sums, b) = (product.as_slice_mut::<T>()?, b.as_slice::<T>()?);
            for (index, value) in izip!(a.all_indices(), a.values.as_slice::<T>()?) {
                let (row, step) = (index[outer], index[inner]);
                ensure!(is_within(row, shape[outer]) && is_within(step, depth), "the index {index:?} is outside the shape {shape:?}");
                meter.spend(width)?;
                for (sum, &factor) in izip!(&mut sums[row as usize * width..][..width], &b[step as usize * width..]) {
                    *sum = sum.plus(value.times(factor));
                }
            }
        });
        Ok(vec![product])
    }
}
