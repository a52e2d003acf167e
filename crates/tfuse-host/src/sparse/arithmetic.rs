//! Arithmetic on the values of sparse tensors.

use super::{Sparse, axis_within};
use crate::arguments;
use crate::indexing::{integers, sizes, zeros};
use crate::scatter::{Combine, SKIP, combine_rows};
use crate::segments::{Divisor, SortedSegments};
use foldhash::HashMap;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::gather_rows;
use tfuse_eval::{binary, cast};
use tfuse_ir::{Binary, HostOp};
use tfuse_tensor::{Budget, Complex64, DType, Result, Tensor, bail, ensure};

/// A vector of zeros, with each value at its place.
fn spread(values: &Tensor, places: &[usize], length: usize, budget: &Budget) -> Result<Tensor> {
    let mut spread = zeros(values.dtype(), &[length], budget)?;
    combine_rows(&mut spread, places, 1, values, Combine::Update)?;
    Ok(spread)
}

/// `(sparse, sparse, [threshold]) -> sparse`, of two in row-major order. An entry that one lacks counts as zero.
/// An entry that both have is dropped if its result is smaller than the threshold.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseMerge {
    pub op: Binary,
}

#[tfuse_ir::tagged]
impl HostOp for SparseMerge {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (a, rest) = Sparse::first_of(&inputs)?;
        let (b, rest) = Sparse::first_of(rest)?;
        ensure!(a.shape == b.shape && a.rank() > 0, "cannot combine the shapes {:?} and {:?}", a.shape, b.shape);
        let merged = a.all_indices().merge_join_by(b.all_indices(), Ord::cmp).collect_vec();
        let left =
            spread(a.values, &merged.iter().positions(|pair| pair.has_left()).collect_vec(), merged.len(), budget)?;
        let right =
            spread(b.values, &merged.iter().positions(|pair| pair.has_right()).collect_vec(), merged.len(), budget)?;
        let values = binary(self.op, left, right, budget)?;

        let mut kept = (0..merged.len()).collect_vec();
        if let [threshold] = rest {
            sizes::<0>(threshold, "the threshold")?;
            let (threshold, wide) = (threshold.to_floats()?[0], cast(&values, DType::C128)?);
            let wide = wide.as_slice::<Complex64>()?;
            kept.retain(|&entry| !merged[entry].is_both() || threshold <= wide[entry].norm());
        }
        let indices = merged.into_iter().flat_map(|pair| pair.into_left()).copied().collect_vec();
        let [indices, values] = Sparse { indices: &indices, values: &values, ..a }.select(&kept, budget)?;
        Ok(vec![indices, values, inputs[2].clone()])
    }
}

/// `(indices, values, wanted indices) -> wanted values`, which are zero where there is no such entry.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseLookup;

#[tfuse_ir::tagged]
impl HostOp for SparseLookup {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [indices, values, wanted] = arguments(inputs)?;
        let [count, rank] = sizes(&wanted, "the sparse indices")?;
        ensure!(rank > 0, "the sparse indices must have at least one part");
        let shape = zeros(DType::I64, &[rank], budget)?;
        let entries: HashMap<&[i64], usize> = izip!(wanted.as_slice()?.chunks(rank), 0..).collect();
        let place = |index| entries.get(index).copied().unwrap_or(SKIP);
        let places = Sparse::new(&indices, &values, &shape)?.all_indices().map(place).collect_vec();
        Ok(vec![spread(&values, &places, count, budget)?])
    }
}

/// `(sparse, axes) -> sparse`. Only the entries take part, and not the zeros between them.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseReduce {
    pub combine: Combine,
    pub keeps_axes: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SparseReduce {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, [axes]) = Sparse::first_of(&inputs)? else { bail!("expected axes") };
        ensure!(axes.rank() <= 1, "the axes must be a scalar or a vector, not of shape {:?}", axes.shape());
        let mut is_reduced = vec![false; x.sizes()?.len()];
        for &axis in &*integers(axes)? {
            is_reduced[axis_within(axis, x.rank())?] = true;
        }
        // An index or the shape, as the result has it.
        let project = |parts: &[i64], stand_in: i64| {
            let kept = izip!(parts, &is_reduced).filter(|&(_, &reduced)| self.keeps_axes || !reduced);
            kept.map(|(&part, &reduced)| if reduced { stand_in } else { part }).collect_vec()
        };
        let shape = project(x.shape, 1);
        let keys = x.all_indices().flat_map(|index| project(index, 0)).collect_vec();
        let keyed = Sparse { indices: &keys, shape: &shape, ..x };
        let order = keyed.order();
        let groups = order.chunk_by(|&a, &b| keyed.index(a) == keyed.index(b)).collect_vec();
        let ids = izip!(0i64.., &groups).flat_map(|(id, group)| group.iter().map(move |_| id)).collect();
        let segments = SortedSegments { combine: self.combine, divisor: Divisor::One };
        let totals = segments.run(vec![gather_rows(x.values, &order, budget)?, Tensor::vector(ids)], budget)?;
        let [indices, _] = keyed.select(&groups.iter().map(|group| group[0]).collect_vec(), budget)?;
        Ok([vec![indices], totals, vec![Tensor::vector(shape)]].concat())
    }
}

/// `(sparse) -> values` in row-major order: a softmax over the entries of each row of the last axis.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseSoftmax;

#[tfuse_ir::tagged]
impl HostOp for SparseSoftmax {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let (x, _) = Sparse::first_of(&inputs)?;
        ensure!(x.sizes()?.len() >= 2, "a softmax needs rank 2 or more, not the shape {:?}", x.shape);
        let (logits, mut results) = (x.values.to_floats()?, Vec::with_capacity(x.count()));
        let row_of = |entry: usize| &x.index(entry)[..x.rank() - 1];
        for row in x.order().chunk_by(|&a, &b| row_of(a) == row_of(b)) {
            let (start, top) =
                (results.len(), row.iter().map(|&entry| logits[entry]).fold(f64::NEG_INFINITY, f64::max));
            results.extend(row.iter().map(|&entry| (logits[entry] - top).exp()));
            let total: f64 = results[start..].iter().sum();
            results[start..].iter_mut().for_each(|result| *result /= total);
        }
        Ok(vec![cast(&Tensor::vector(results), x.values.dtype())?])
    }
}
