//! Ragged tensors as the elements of variant tensors, which is how they pass through lists and loops.

use super::{Ragged, Splits, into_parts, uniform_splits};
use crate::arguments;
use crate::indexing::with_rows;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_eval::layout::concat;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Object, Result, Tensor, bail, ensure};

/// What such an element holds: splits, and then values.
struct Encoded(Vec<Tensor>);

fn encode(parts: Vec<Tensor>) -> Object {
    Object::new(Arc::new(Encoded(parts)))
}

/// `(ragged) -> variants`: a scalar for the whole, or a vector with an element for each row.
#[derive(Debug, Serialize, Deserialize)]
pub struct RaggedToVariant {
    pub by_row: bool,
}

#[tfuse_ir::tagged]
impl HostOp for RaggedToVariant {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        if !self.by_row {
            return Ok(vec![Tensor::scalar(encode(inputs))]);
        }
        let x = Ragged::new(&inputs, Splits::within)?;
        let inner = &x.values.shape()[1..];
        let row = |row: usize| {
            let mut splits = vec![vec![0]; x.levels.len()];
            let items = x.append_rows(row..row + 1, &mut splits);
            let shape = if splits.is_empty() { inner.into() } else { with_rows(x.values, items.len())? };
            let values = x.values.part(items.start * inner.iter().product::<usize>(), &shape)?;
            Ok(encode(into_parts(inputs[0].dtype(), splits.into_iter().skip(1).collect(), values)?))
        };
        budget.admit_tensor(DType::Variant, &[x.rows()])?;
        Ok(vec![Tensor::vector((0..x.rows()).map(row).collect::<Result<_>>()?)])
    }
}

/// `(variants) -> ragged`: the elements stacked. Each axis of the input becomes a ragged one.
#[derive(Debug, Serialize, Deserialize)]
pub struct RaggedFromVariant {
    /// The number of splits in each element, where it is declared.
    pub element_levels: Option<usize>,
    pub levels: usize,
    pub splits_dtype: DType,
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for RaggedFromVariant {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [variants] = arguments(inputs)?;
        let (levels, rank) = (self.levels, variants.rank());
        if levels == 0 && rank == 1 && self.element_levels.is_none_or(|own| own == 0) {
            let row =
                |variant| self.decode(variant, 0)?[0].part(0, &[&[1], self.decode(variant, 0)?[0].shape()].concat());
            let rows = variants.as_slice()?.iter().map(row).collect::<Result<Vec<_>>>()?;
            return Ok(vec![self.joined(&rows, budget)?]);
        }
        let own = self.element_levels.unwrap_or(levels.saturating_sub(rank));
        ensure!(
            own + rank == levels,
            "{rank} axes over elements of ragged rank {own} do not make ragged rank {levels}"
        );
        if rank == 0 {
            return Ok(self.decode(variants.item()?, own)?.to_vec());
        }
        let (mut splits, mut values) = (vec![vec![0]; own + 1], Vec::new());
        for (done, variant) in variants.as_slice()?.iter().enumerate() {
            let element = Ragged::new(self.decode(variant, own)?, Splits::over)?;
            let end = splits[0][done] + element.rows() as i64;
            splits[0].push(end);
            element.append_rows(0..element.rows(), &mut splits[1..]);
            values.push(element.values.clone());
        }
        let splits = [uniform_splits(variants.shape(), budget)?, splits].concat();
        into_parts(self.splits_dtype, splits, self.joined(&values, budget)?)
    }
}

impl RaggedFromVariant {
    fn decode<'a>(&self, variant: &'a Object, levels: usize) -> Result<&'a [Tensor]> {
        let Some(Encoded(parts)) = variant.get() else { bail!("a variant does not hold a ragged tensor") };
        ensure!(parts.len() == levels + 1, "expected ragged rank {levels}, not {}", parts.len() - 1);
        ensure!(parts[levels].dtype() == self.dtype, "expected {} values, not {}", self.dtype, parts[levels].dtype());
        Ok(parts)
    }

    fn joined(&self, values: &[Tensor], budget: &Budget) -> Result<Tensor> {
        if values.is_empty() { Tensor::zeros(self.dtype, &[0]) } else { concat(values, 0, budget) }
    }
}
