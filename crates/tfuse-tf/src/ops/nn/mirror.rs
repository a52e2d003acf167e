//! Mirrored padding, for the ops that build on it.

use crate::ops::array::operands::dim_pairs;
use crate::ops::prelude::*;
use std::slice::from_ref;
use tfuse_tensor::Dim;

/// The padding of one axis.
pub struct Mirror {
    pub before: Dim,
    pub after: Dim,
    /// How many elements at the edge the mirror leaves out.
    pub edge: Dim,
}

impl Mirror {
    /// As the node's `mode` and a matrix of amounts describe them.
    pub fn for_each_axis(cx: &Import, amounts: Value, rank: usize) -> Result<Vec<Self>> {
        let edge: i64 = cx.choice("mode", &[("REFLECT", 1), ("SYMMETRIC", 0)])?;
        let amounts = dim_pairs(cx, amounts, rank)?;
        Ok(amounts.into_iter().map(|[before, after]| Self { before, after, edge: edge.into() }).collect())
    }

    pub fn require_fit(&self, cx: &Import, size: &Dim) -> Result<()> {
        [&self.before, &self.after].into_iter().try_for_each(|amount| {
            let margin = amount.at_most(size - amount - &self.edge);
            cx.require(margin, "cannot mirror {} elements of an axis of size {}", &[amount, size].map(from_ref))
        })
    }

    /// For each position of the padded axis, the one of `size` positions that it copies.
    pub fn sources(&self, cx: &Import, size: &Dim) -> Result<Value> {
        self.require_fit(cx, size)?;
        let scalar = |dim: Dim| cx.dim_scalar(DType::I32, dim);
        let places = cx.sub(cx.iota(DType::I32, size + &self.before + &self.after)?, scalar(self.before.clone())?)?;
        let from_start = cx.max(places, cx.sub(scalar(&self.edge - 1)?, places)?)?;
        cx.min(from_start, cx.sub(scalar(size * 2 - &self.edge - 1)?, places)?)
    }
}
