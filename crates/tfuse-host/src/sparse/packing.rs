//! Sparse tensors inside variant tensors, each of whose elements holds one tensor.

use super::{Sparse, require_order};
use crate::arguments;
use crate::indexing::room_for;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_eval::layout::{concat, unravel};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Object, Result, Tensor, bail, ensure};

/// A variant element that holds a tensor.
pub fn pack(tensor: Tensor) -> Object {
    Object::new(Arc::new(tensor))
}

/// The tensor that a variant element holds.
pub fn unpack(variant: &Object) -> Result<&Tensor> {
    let Some(tensor) = variant.get() else { bail!("a variant does not hold a tensor") };
    Ok(tensor)
}

/// `(sparse) -> variants` of shape `[3]`, or `[rows, 3]` with a sparse tensor for each row of the first axis.
#[derive(Debug, Serialize, Deserialize)]
pub struct PackSparse {
    pub by_row: bool,
}

#[tfuse_ir::tagged]
impl HostOp for PackSparse {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, _) = Sparse::first_of(&inputs)?;
        if !self.by_row {
            return Ok(vec![Tensor::vector(inputs.into_iter().map(pack).collect())]);
        }
        ensure!(x.rank() > 1, "a batch needs rank 2 or more, not the shape {:?}", x.shape);
        x.require_in_range()?;
        require_order(x.all_indices())?;
        let (rows, shape) = (x.sizes()?[0], pack(Tensor::vector(x.shape[1..].to_vec())));
        budget.admit(rows.saturating_mul(4 * size_of::<Tensor>()))?;
        let (mut variants, mut first) = (room_for(3 * rows, budget)?, 0);
        for row in 0..rows as i64 {
            let own = (first..x.count()).map(|entry| x.index(entry)).take_while(|index| index[0] == row);
            let indices = own.flat_map(|index| &index[1..]).copied().collect_vec();
            let count = indices.len() / (x.rank() - 1);
            let parts = [Tensor::new(&[count, x.rank() - 1], indices)?, x.values.part(first, &[count])?];
            variants.extend(parts.map(pack).into_iter().chain([shape.clone()]));
            first += count;
        }
        Ok(vec![Tensor::new(&[rows, 3], variants)?])
    }
}

/// `(variants of shape [.., 3]) -> sparse`: the tensors stacked, in a shape that holds each.
#[derive(Debug, Serialize, Deserialize)]
pub struct UnpackSparse {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for UnpackSparse {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [variants] = arguments(inputs)?;
        let [outer @ .., 3] = variants.shape() else { bail!("the shape {:?} must end in 3", variants.shape()) };
        ensure!(!variants.is_empty(), "there must be at least one sparse tensor");
        let (mut indices, mut values, mut inner) = (Vec::new(), Vec::new(), None);
        for (position, [a, b, c]) in variants.as_slice()?.as_chunks().0.iter().enumerate() {
            let x = Sparse::new(unpack(a)?, unpack(b)?, unpack(c)?)?;
            ensure!(x.values.dtype() == self.dtype, "expected {} values, not {}", self.dtype, x.values.dtype());
            let inner: &mut Vec<i64> = inner.get_or_insert_with(|| x.shape.to_vec());
            ensure!(inner.len() == x.rank(), "the shapes {inner:?} and {:?} differ in rank", x.shape);
            izip!(inner, x.shape).for_each(|(size, &own)| *size = own.max(*size));
            let place = unravel(position, outer);
            let prefix = || place.iter().map(|&part| part as i64);
            x.all_indices().for_each(|index| indices.extend(prefix().chain(index.iter().copied())));
            values.push(x.values.clone());
        }
        let shape = outer.iter().map(|&size| size as i64).chain(inner.into_iter().flatten()).collect_vec();
        let values = concat(&values, 0, budget)?;
        Ok(vec![Tensor::new(&[values.len(), shape.len()], indices)?, values, Tensor::vector(shape)])
    }
}

/// `(sparse) -> variant`: a matrix, or a batch of them, in row-major order.
#[derive(Debug, Serialize, Deserialize)]
pub struct MakeMatrix;

#[tfuse_ir::tagged]
impl HostOp for MakeMatrix {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, _) = Sparse::first_of(&inputs)?;
        ensure!(matches!(x.sizes()?.len(), 2 | 3), "a sparse matrix has rank 2 or 3, not the shape {:?}", x.shape);
        x.require_in_range()?;
        ensure!(x.all_indices().is_sorted(), "a sparse matrix's indices must be in row-major order");
        Ok(vec![Tensor::scalar(pack(PackSparse { by_row: false }.run(inputs, budget)?.remove(0)))])
    }
}

/// `(variant) -> sparse`, which undoes [`MakeMatrix`].
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenMatrix {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for OpenMatrix {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [matrix] = arguments(inputs)?;
        UnpackSparse { dtype: self.dtype }.run(vec![unpack(matrix.item()?)?.clone()], budget)
    }
}
