//! Telling equal elements from different ones. The two zeros are equal, and a NaN equals nothing.

use crate::arguments;
use crate::indexing::{index_vector, integers, sizes};
use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use tfuse_eval::cast;
use tfuse_eval::layout::{concat, gather, transpose};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, ensure};

/// Items, numbered by kind in the order in which the kinds first occur.
struct Labels {
    of_items: Vec<i64>,
    /// The position of the first item of each kind.
    firsts: Vec<i64>,
}

impl Labels {
    fn of_keys<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> Self {
        /// Room for this many kinds spares a call's ids any rehashing, and costs a long input of few kinds little.
        const MAX_RESERVED: usize = 1 << 14;
        let reserved = keys.len().min(MAX_RESERVED);
        // Seeded, or chosen keys could make this quadratic.
        let mut known = HashMap::with_capacity(reserved);
        let mut firsts = Vec::with_capacity(reserved);
        let label = |(position, key)| {
            *known.entry(key).or_insert_with(|| {
                firsts.push(position as i64);
                firsts.len() as i64 - 1
            })
        };
        let of_items = keys.enumerate().map(label).collect();
        Self { of_items, firsts }
    }

    fn of_elements(x: &Tensor) -> Result<Self> {
        Ok(match x.dtype() {
            DType::String => Self::of_keys(x.as_slice::<Bytes>()?.iter()),
            DType::Bool => Self::of_elements(&cast(x, DType::I64)?)?,
            dtype if dtype.is_float() => {
                let key =
                    |(position, x): (usize, f64)| if x.is_nan() { Err(position) } else { Ok((x + 0.0).to_bits()) };
                Self::of_keys(x.to_floats()?.into_iter().enumerate().map(key))
            }
            _ => Self::of_keys(integers(x)?.iter().copied()),
        })
    }

    fn of_slices(x: &Tensor, axis: usize, budget: &Budget) -> Result<Self> {
        if x.rank() == 1 {
            return Self::of_elements(x);
        }
        let order = [axis].into_iter().chain((0..x.rank()).filter(|&other| other != axis)).collect_vec();
        let elements = Self::of_elements(&transpose(x, &order, budget)?)?.of_items;
        let count = budget.admit_tensor(DType::I64, &[x.shape()[axis]])?;
        let width = x.len() / count.max(1);
        Ok(Self::of_keys((0..count).map(|slice| &elements[slice * width..][..width])))
    }
}

/// Numbers for the elements of two vectors, equal where the elements are, and less than their total length.
pub fn label_together(a: &Tensor, b: &Tensor, budget: &Budget) -> Result<[Vec<i64>; 2]> {
    let mut labels = Labels::of_elements(&concat(&[a.clone(), b.clone()], 0, budget)?)?.of_items;
    let second = labels.split_off(a.len());
    Ok([labels, second])
}

/// `(x) -> (distinct slices, the kind of each slice, [how many of each kind])`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unique {
    pub axis: usize,
    pub dtype: DType,
    pub with_counts: bool,
}

#[tfuse_ir::tagged]
impl HostOp for Unique {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        ensure!(self.axis < x.rank(), "a tensor of shape {:?} has no axis {}", x.shape(), self.axis);
        let axis = self.axis;
        let Labels { of_items, firsts } = Labels::of_slices(&x, axis, budget)?;
        let counts = self.with_counts.then(|| {
            let mut counts = vec![0; firsts.len()];
            of_items.iter().for_each(|&kind| counts[kind as usize] += 1);
            index_vector(self.dtype, counts)
        });
        let distinct =
            if firsts.len() == of_items.len() { x } else { gather(&x, &Tensor::vector(firsts), axis, budget)? };
        [Ok(distinct), index_vector(self.dtype, of_items)].into_iter().chain(counts).collect()
    }
}

/// `(x, y) -> positions` of the elements of `x` that are not in `y`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListDiff;

#[tfuse_ir::tagged]
impl HostOp for ListDiff {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, y] = arguments(inputs)?;
        let ([kept], [removed]) = (sizes(&x, "x")?, sizes(&y, "y")?);
        let [x, y] = label_together(&x, &y, budget)?;
        let mut is_removed = vec![false; kept + removed];
        y.iter().for_each(|&kind| is_removed[kind as usize] = true);
        Ok(vec![Tensor::vector(x.iter().positions(|&kind| !is_removed[kind as usize]).map(|at| at as i64).collect())])
    }
}
