//! A table's keys and values.

use super::{TableKind, TableType};
use foldhash::HashMap;
use itertools::Itertools;
use std::borrow::Cow;
use tfuse_eval::layout::{concat, tensor_of, with_capacity};
use tfuse_tensor::{Budget, Bytes, DType, Element, Result, Tensor, dispatch, ensure};

/// A key's place among the values.
type Row = usize;

const MISSING: Row = Row::MAX;

/// Keys in the form in which they are hashed. A key that is a vector becomes one string.
enum Keys<'a> {
    Integers(Cow<'a, [i64]>),
    Strings(Cow<'a, [Bytes]>),
}

impl<'a> Keys<'a> {
    fn of(keys: &'a Tensor, width: usize) -> Result<Self> {
        Ok(match (keys.dtype(), width) {
            (DType::String, 1) => Self::Strings(keys.as_slice()?.into()),
            (DType::I64, 1) => Self::Integers(keys.as_slice()?.into()),
            (_, 1) => Self::Integers(keys.to_integers()?.into()),
            (DType::String, _) => {
                let prefixed = |part: &Bytes| [&part.len().to_le_bytes()[..], part].concat();
                let joined = |key: &[Bytes]| key.iter().flat_map(prefixed).collect::<Bytes>();
                Self::Strings(keys.as_slice()?.chunks(width).map(joined).collect())
            }
            (dtype, _) => {
                Self::Strings(keys.bytes()?.chunks(width * dtype.size()).map(Bytes::copy_from_slice).collect())
            }
        })
    }
}

pub struct Entries {
    /// Only one of the two maps is in use.
    by_integer: HashMap<i64, Row>,
    by_string: HashMap<Bytes, Row>,
    /// The rows one after another, and then room for more.
    values: Tensor,
    /// Rows whose keys were removed.
    spare: Vec<Row>,
    key_width: usize,
    value_width: usize,
}

impl Entries {
    pub fn new(ty: &TableType) -> Result<Self> {
        let (by_integer, by_string, spare) = Default::default();
        let values = Tensor::zeros(ty.value_dtype, &[0])?;
        Ok(Self { by_integer, by_string, values, spare, key_width: ty.key_width(), value_width: ty.value_width() })
    }

    /// A mutable table takes the last value of a key that repeats. A static one wants them all equal.
    pub fn from_pairs(ty: &TableType, keys: &Tensor, values: &Tensor, budget: &Budget) -> Result<Self> {
        let mut entries = Self::new(ty)?;
        let rows = entries.insert(keys, values, budget)?;
        if ty.kind == TableKind::Static && entries.len() < rows.len() {
            for (position, row) in rows.into_iter().enumerate() {
                let (given, kept) = (values.part(position, &[])?, entries.values.part(row, &[])?);
                ensure!(
                    given == kept,
                    "the key {:?} has two values: {given:?} and {kept:?}",
                    keys.part(position, &[])?
                );
            }
        }
        Ok(entries)
    }

    pub fn len(&self) -> usize {
        self.by_integer.len() + self.by_string.len()
    }

    fn rows(&self, keys: &Tensor) -> Result<Vec<Row>> {
        let row = |found: Option<&Row>| found.copied().unwrap_or(MISSING);
        Ok(match Keys::of(keys, self.key_width)? {
            Keys::Integers(keys) => keys.iter().map(|key| row(self.by_integer.get(key))).collect(),
            Keys::Strings(keys) => keys.iter().map(|key| row(self.by_string.get(key))).collect(),
        })
    }

    /// The keys' values, in the given shape. Key `i` falls back on the row of `defaults` at `i * default_step`.
    pub fn find(&self, keys: &Tensor, defaults: &Tensor, default_step: usize, shape: &[usize]) -> Result<Tensor> {
        self.pick(&self.rows(keys)?, defaults, default_step, shape)
    }

    fn pick(&self, rows: &[Row], defaults: &Tensor, default_step: usize, shape: &[usize]) -> Result<Tensor> {
        let dtype = self.values.dtype();
        dispatch!(all, dtype, T => {
            let values = self.values.as_slice::<T>()?;
            tensor_of(dtype, shape, picked(values, rows, self.value_width, defaults.as_slice()?, default_step)?)
        })
    }

    /// Returns the keys' rows. There must be a row of values for each key.
    pub fn insert(&mut self, keys: &Tensor, values: &Tensor, budget: &Budget) -> Result<Vec<Row>> {
        let mut used = self.len() + self.spare.len();
        let needed = used * self.value_width + values.len();
        if needed > self.values.len() {
            let room = [(needed - self.values.len()).max(self.values.len() / 2)];
            budget.admit_tensor(values.dtype(), &room)?;
            self.values = concat(&[self.values.clone(), Tensor::zeros(values.dtype(), &room)?], 0, budget)?;
        }
        let mut free_row = || {
            self.spare.pop().unwrap_or_else(|| {
                used += 1;
                used - 1
            })
        };
        let rows: Vec<Row> = match Keys::of(keys, self.key_width)? {
            Keys::Integers(keys) => {
                keys.iter().map(|&key| *self.by_integer.entry(key).or_insert_with(&mut free_row)).collect()
            }
            Keys::Strings(keys) => {
                // A key may be a small part of a request, which it must not keep alive.
                let owned = keys.iter().map(|key| Bytes::copy_from_slice(key));
                owned.map(|key| *self.by_string.entry(key).or_insert_with(&mut free_row)).collect()
            }
        };
        let width = self.value_width;
        dispatch!(all, values.dtype(), T => store::<T>(self.values.as_slice_mut()?, &rows, width, values.as_slice()?));
        Ok(rows)
    }

    pub fn remove(&mut self, keys: &Tensor) -> Result<()> {
        match Keys::of(keys, self.key_width)? {
            Keys::Integers(keys) => self.spare.extend(keys.iter().filter_map(|key| self.by_integer.remove(key))),
            Keys::Strings(keys) => self.spare.extend(keys.iter().filter_map(|key| self.by_string.remove(key))),
        }
        Ok(())
    }

    /// All keys, which must be scalars, and their values, in the order of their rows.
    pub fn export(&self, ty: &TableType) -> Result<Vec<Tensor>> {
        fn in_order<K: Clone>(map: &HashMap<K, Row>) -> (Vec<K>, Vec<Row>) {
            map.iter().map(|(key, &row)| (key.clone(), row)).sorted_by_key(|entry| entry.1).unzip()
        }
        let (keys, rows) = if ty.key_dtype == DType::String {
            let (keys, rows) = in_order(&self.by_string);
            (Tensor::vector(keys), rows)
        } else {
            let (keys, rows) = in_order(&self.by_integer);
            (Tensor::from_integers(ty.key_dtype, &[rows.len()], keys)?, rows)
        };
        let values = self.pick(&rows, &self.values, 0, &ty.shape_of_values(&keys)?)?;
        Ok(vec![keys, values])
    }
}

fn picked<T: Element>(values: &[T], rows: &[Row], width: usize, defaults: &[T], default_step: usize) -> Result<Vec<T>> {
    let mut picked = with_capacity(rows.len() * width)?;
    let sources = rows.iter().enumerate().map(|(position, &row)| match row {
        MISSING => &defaults[position * default_step..],
        _ => &values[row * width..],
    });
    if width == 1 {
        picked.extend(sources.map(|source| source[0].clone()));
    } else {
        sources.for_each(|source| picked.extend_from_slice(&source[..width]));
    }
    Ok(picked)
}

fn store<T: Element>(values: &mut [T], rows: &[Row], width: usize, new: &[T]) {
    for (position, row) in rows.iter().enumerate() {
        values[row * width..][..width].clone_from_slice(&new[position * width..][..width]);
    }
}
