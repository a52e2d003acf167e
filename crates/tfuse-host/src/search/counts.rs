//! Counting how often each value occurs.

use crate::arguments;
use crate::indexing::{count, index_vector, integers, require_within, sizes, zeros};
use crate::ragged::Splits;
use crate::scatter::{Combine, SKIP, combine_rows};
use crate::sparse::Sparse;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::{Number, Real, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, dispatch, ensure};

/// How values fall into rows that are counted apart, and the further inputs that say so.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Batching {
    /// All are counted together.
    None,
    /// The values are a vector or a matrix.
    Dense,
    /// `(indices, shape)`.
    Sparse,
    /// `(splits)`.
    Ragged,
}

/// Values to count, none of them negative.
struct Samples<'a> {
    values: std::borrow::Cow<'a, [i64]>,
    /// The row of each value.
    rows: Vec<i64>,
    /// `None` where the result is a vector.
    row_count: Option<usize>,
}

impl<'a> Samples<'a> {
    fn new(batching: Batching, values: &'a Tensor, layout: &[Tensor]) -> Result<Self> {
        let (rows, row_count) = match (batching, values.shape(), layout) {
            (Batching::None, ..) | (Batching::Dense, [_], _) => (vec![0; values.len()], None),
            (Batching::Dense, &[rows, width], _) => {
                ((0..values.len()).map(|at| (at / width) as i64).collect(), Some(rows))
            }
            (Batching::Sparse, _, [indices, shape]) => match Sparse::new(indices, values, shape)? {
                sparse if sparse.rank() == 1 => (vec![0; values.len()], None),
                sparse => {
                    let rows = sparse.column(0)?.collect_vec();
                    require_within(&rows, sparse.sizes()?[0], "rows")?;
                    (rows, Some(sparse.sizes()?[0]))
                }
            },
            (Batching::Ragged, _, [splits]) => {
                let splits = Splits::over(splits, values.len())?;
                (splits.row_ids().collect(), Some(splits.rows()))
            }
            (_, shape, _) => bail!("the values must be a vector or a matrix, not of shape {shape:?}"),
        };
        let values = integers(values)?;
        if let Some(value) = values.iter().find(|&&value| value < 0) {
            bail!("cannot count the negative value {value}");
        }
        Ok(Self { values, rows, row_count })
    }
}

/// Adds each value's weight, or 1 if there are no weights, to its bin. A binary count is at most 1.
fn tally(bins: &[usize], shape: &[usize], weights: &Tensor, binary: bool, budget: &Budget) -> Result<Tensor> {
    let (given, needed) = (weights.len(), bins.len());
    ensure!(given == 0 || given == needed, "there are {given} weights for {needed} values");
    let (mut counts, one) = (zeros(weights.dtype(), shape, budget)?, cast(&Tensor::scalar(1), weights.dtype())?);
    let weights = if binary || given == 0 { &one } else { weights };
    combine_rows(&mut counts, bins, 1, weights, if binary { Combine::Update } else { Combine::Add })?;
    Ok(counts)
}

/// `(values, weights, size, layout..) -> counts` of the values below `size`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bincount {
    pub batching: Batching,
    pub binary: bool,
}

#[tfuse_ir::tagged]
impl HostOp for Bincount {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [values, weights, size, layout @ ..] = &inputs[..] else { bail!("expected values, weights and a size") };
        let (samples, size) = (Samples::new(self.batching, values, layout)?, count(size, "size")?);
        let shape = samples.row_count.into_iter().chain([size]).collect_vec();
        budget.admit_tensor(weights.dtype(), &shape)?;
        let bin = |(&row, &value)| if value < size as i64 { row as usize * size + value as usize } else { SKIP };
        let bins = izip!(&samples.rows, &*samples.values).map(bin).collect_vec();
        Ok(vec![tally(&bins, &shape, weights, self.binary, budget)?])
    }
}

/// `(values, weights, layout..) -> (indices, counts, shape)`: the counts as a sparse tensor.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseCounts {
    pub batching: Batching,
    pub binary: bool,
    pub min_length: i64,
    pub max_length: Option<i64>,
}

#[tfuse_ir::tagged]
impl HostOp for SparseCounts {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [values, weights, layout @ ..] = &inputs[..] else { bail!("expected values and weights") };
        let Samples { values, rows, row_count } = Samples::new(self.batching, values, layout)?;
        ensure!(row_count != Some(0), "there must be at least one row");
        let pairs = izip!(&rows, &*values).map(|(&row, &value)| [row, value]);
        let is_counted = |[_, value]: &[i64; 2]| self.max_length.is_none_or(|length| *value < length);
        let cells = pairs.clone().filter(is_counted).sorted_unstable().dedup().collect_vec();
        let bins = pairs.map(|pair| cells.binary_search(&pair).unwrap_or(SKIP)).collect_vec();
        let needed = || cells.iter().map(|cell| cell[1]).max().unwrap_or(0).saturating_add(1).max(self.min_length);
        let shape = row_count.map(|rows| rows as i64).into_iter().chain([self.max_length.unwrap_or_else(needed)]);
        let shape = shape.collect_vec();
        let indices = cells.iter().flat_map(|cell| &cell[2 - shape.len()..]).copied().collect();
        Ok(vec![
            Tensor::new(&[cells.len(), shape.len()], indices)?,
            tally(&bins, &[cells.len()], weights, self.binary, budget)?,
            Tensor::vector(shape),
        ])
    }
}

/// `(values, [low, high], bin count) -> counts` in bins of equal width. The end bins take what lies outside.
#[derive(Debug, Serialize, Deserialize)]
pub struct Histogram {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for Histogram {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [values, range, size] = arguments(inputs)?;
        let (size, [_]) = (count(&size, "nbins")?, sizes(&range, "the range")?);
        ensure!(size > 0, "there must be at least one bin");
        let [low, high] = range.to_floats()?[..] else { bail!("the range must have two elements") };
        ensure!(low < high, "the range from {low} to {high} is empty");
        let distances = dispatch!(reals, values.dtype(), T => {
            let low = range.as_slice::<T>()?[0];
            values.as_slice::<T>()?.iter().map(|value| value.greater(low).minus(low).as_f64()).collect_vec()
        });
        ensure!(!distances.iter().any(|distance| distance.is_nan()), "a histogram cannot count NaN");
        let step = high / size as f64 - low / size as f64;
        let bins = distances.iter().map(|distance| ((distance / step) as usize).min(size - 1)).collect_vec();
        Ok(vec![tally(&bins, &[size], &index_vector(self.dtype, Vec::new())?, false, budget)?])
    }
}
