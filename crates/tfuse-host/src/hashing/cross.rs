//! Crossing features: in each row, every way to take one value from each column.

use super::functions::{Hash, chain};
use crate::arguments;
use crate::parsing::sparse_indices;
use crate::ragged::row_splits;
use crate::strings::{StringWriter, scalar_string};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_eval::Meter;
use tfuse_eval::layout::{Odometer, with_capacity};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Error, Result, Tensor, bail, ensure, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CrossInput {
    /// `(values)`
    Dense,
    /// `(indices, values, dense_shape)`
    Sparse,
    /// `(values, row_splits)`
    Ragged,
}

/// How one value from each column becomes one crossed value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Combine {
    /// Takes `(separator)`.
    Join,
    /// With 0 buckets, the hash is only made non-negative.
    Hash { key: u64, buckets: i64 },
    /// Takes `(buckets, is_strong, salt)`.
    SaltedHash,
}

/// Takes the tensors of each column, and then those of `combine`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cross {
    pub columns: Vec<CrossInput>,
    pub combine: Combine,
    /// With a dtype for row splits the result is `(values, row_splits)`; with none, `(indices, values, dense_shape)`.
    pub splits: Option<DType>,
}

#[tfuse_ir::tagged]
impl HostOp for Cross {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let mut inputs = inputs.into_iter();
        let columns = self.columns.iter().enumerate().map(|(position, &kind)| {
            Column::read(kind, &mut inputs, budget).map_err(|error| error.at(format_args!("column {position}")))
        });
        let crosses = Crosses::new(columns.try_collect()?, budget)?;
        let values = match self.combine {
            Combine::Join => {
                let [separator] = arguments(inputs.collect())?;
                crosses.joined(scalar_string(&separator, "the separator")?, budget)?
            }
            Combine::Hash { key, buckets } => {
                let hashes = crosses.columns.iter().map(|column| column.hashes(Hash::Farm, |integer| integer as u64));
                crosses.hashed(&hashes.collect::<Result<Vec<_>>>()?, Some(key), buckets, budget)?
            }
            Combine::SaltedHash => crosses.salted(arguments(inputs.collect())?, budget)?,
        };
        let splits = &crosses.splits;
        if let Some(dtype) = self.splits {
            return Ok(vec![values, Tensor::from_integers(dtype, &[splits.len()], splits.iter().map(|&x| x as i64))?]);
        }
        let (indices, width) = sparse_indices(splits, budget)?;
        Ok(vec![indices, values, Tensor::vector(vec![splits.len() as i64 - 1, width as i64])])
    }
}

struct Column {
    kind: CrossInput,
    values: Tensor,
    splits: Vec<usize>,
}

impl Column {
    fn read(kind: CrossInput, inputs: &mut impl Iterator<Item = Tensor>, budget: &Budget) -> Result<Self> {
        let (values, splits) = match kind {
            CrossInput::Dense => {
                let [values] = arguments(inputs.take(1).collect())?;
                let &[rows, width] = values.shape() else { bail!("expected a matrix, not {:?}", values.shape()) };
                budget.admit_tensor(DType::I64, &[rows])?;
                (values, (0..=rows).map(|row| row * width).collect())
            }
            CrossInput::Sparse => {
                let [indices, values, shape] = arguments(inputs.take(3).collect())?;
                let splits = sparse_row_splits(&indices, &values, &shape, budget)?;
                (values, splits)
            }
            CrossInput::Ragged => {
                let [values, splits] = arguments(inputs.take(2).collect())?;
                ensure!(values.rank() == 1, "ragged values must be a vector, not of shape {:?}", values.shape());
                let splits = row_splits(&splits, values.len())?;
                (values, splits)
            }
        };
        Ok(Self { kind, values, splits })
    }

    fn count(&self, row: usize) -> usize {
        self.splits[row + 1] - self.splits[row]
    }

    fn hashes(&self, hash: Hash, of_integer: impl Fn(i64) -> u64) -> Result<Vec<u64>> {
        Ok(match self.values.dtype() {
            DType::String => self.values.as_slice::<Bytes>()?.iter().map(|string| hash.of(string)).collect(),
            _ => self.values.as_slice()?.iter().copied().map(of_integer).collect(),
        })
    }

    fn strings(&self, budget: &Budget) -> Result<Tensor> {
        if self.values.dtype() == DType::String {
            return Ok(self.values.clone());
        }
        StringWriter::map(self.values.shape(), self.values.as_slice::<i64>()?, budget, |integer, writer| {
            writer.push(itoa::Buffer::new().format(*integer).as_bytes())
        })
    }
}

fn sparse_row_splits(indices: &Tensor, values: &Tensor, shape: &Tensor, budget: &Budget) -> Result<Vec<usize>> {
    let shapes = [indices.shape(), values.shape(), shape.shape()];
    let is_matrix = shapes == [&[values.len(), 2][..], &[values.len()], &[2]];
    ensure!(is_matrix, "indices, values and a shape of shapes {shapes:?} are not a sparse matrix");
    let rows = shape.as_slice::<i64>()?[0];
    ensure!(rows >= 0, "a sparse matrix cannot have {rows} rows");
    budget.admit_tensor(DType::I64, &[rows as usize])?;
    let indices: &[[i64; 2]] = indices.as_slice()?.as_chunks().0;
    if !indices.is_sorted_by_key(|index| index[0]) || indices.first().is_some_and(|index| index[0] < 0) {
        unsupported!("the indices of a sparse matrix must be in order of rows, from row 0");
    }
    let (mut splits, mut end) = (with_capacity(rows as usize + 1)?, 0);
    splits.extend((0..=rows).map(|row| {
        end += indices[end..].iter().take_while(|index| index[0] < row).count();
        end
    }));
    Ok(splits)
}

struct Crosses {
    columns: Vec<Column>,
    splits: Vec<usize>,
}

impl Crosses {
    fn new(columns: Vec<Column>, budget: &Budget) -> Result<Self> {
        let row_counts = || columns.iter().map(|column| column.splits.len() - 1);
        ensure!(row_counts().all_equal(), "the columns have different numbers of rows: {}", row_counts().format(", "));
        let mut splits = vec![0usize];
        for row in 0..row_counts().next().unwrap_or(0) {
            let count = columns.iter().fold(1usize, |count, column| count.saturating_mul(column.count(row)));
            splits.push(splits[row].saturating_add(count));
        }
        let crosses = Self { columns, splits };
        budget.admit_tensor(DType::I64, &[crosses.count()])?;
        Ok(crosses)
    }

    fn count(&self) -> usize {
        self.splits[self.splits.len() - 1]
    }

    /// Visits each cross, as the position of its value in each column.
    fn for_each(&self, budget: &Budget, mut visit: impl FnMut(&[usize]) -> Result<()>) -> Result<()> {
        let (mut meter, mut counts, mut positions) = (Meter::new(budget), Vec::new(), Vec::new());
        for row in 0..self.splits.len() - 1 {
            counts.clear();
            counts.extend(self.columns.iter().map(|column| column.count(row)));
            let mut choices = Odometer::new(&counts);
            while let Some(choice) = choices.advance() {
                meter.spend(choice.len())?;
                positions.clear();
                positions.extend(self.columns.iter().zip(choice).map(|(column, offset)| column.splits[row] + offset));
                visit(&positions)?;
            }
        }
        Ok(())
    }

    fn joined(&self, separator: &[u8], budget: &Budget) -> Result<Tensor> {
        let tensors: Vec<Tensor> = self.columns.iter().map(|column| column.strings(budget)).try_collect()?;
        let strings: Vec<&[Bytes]> = tensors.iter().map(Tensor::as_slice).try_collect()?;
        let mut writer = StringWriter::new(self.count(), budget)?;
        self.for_each(budget, |positions| {
            writer.push_joined(strings.iter().zip(positions).map(|(column, &at)| &column[at]), separator)?;
            writer.end_string()
        })?;
        writer.finish(&[self.count()])
    }

    fn hashed(&self, hashes: &[Vec<u64>], key: Option<u64>, buckets: i64, budget: &Budget) -> Result<Tensor> {
        let buckets = if buckets > 0 { buckets } else { i64::MAX } as u64;
        let mut values = with_capacity(self.count())?;
        self.for_each(budget, |positions| {
            let parts = key.into_iter().chain(hashes.iter().zip(positions).map(|(column, &at)| column[at]));
            values.push((parts.reduce(chain).unwrap_or_default() % buckets) as i64);
            Ok(())
        })?;
        Ok(Tensor::vector(values))
    }

    fn salted(&self, [buckets, is_strong, salt]: [Tensor; 3], budget: &Budget) -> Result<Tensor> {
        let &[low, high] = salt.as_slice::<i64>()? else { bail!("the salt has {} elements, not 2", salt.len()) };
        let is_strong = *is_strong.item::<bool>()?;
        let hash = if is_strong { Hash::Sip(low as u64, high as u64) } else { Hash::Farm };
        let hashes = self.columns.iter().map(|column| match column.kind {
            CrossInput::Dense if is_strong && column.values.dtype() != DType::String => {
                Err(Error::unsupported("TensorFlow defines no strong hash of dense integers"))
            }
            CrossInput::Dense => column.hashes(hash, |integer| integer as u64),
            // TensorFlow hashes only the low four bytes.
            _ => column.hashes(hash, |integer| hash.of(&(integer as u32).to_le_bytes())),
        });
        self.hashed(&hashes.collect::<Result<Vec<_>>>()?, None, buckets.to_integer()?, budget)
    }
}
