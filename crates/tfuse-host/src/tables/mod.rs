//! Lookup tables.

mod entries;
mod ops;
mod text;

pub use ops::{ExportTable, FindInTable, ImportTable, InsertInTable, NewTable, RemoveFromTable, TableSize};
pub use text::{Field, InitializeTableFromText};

use entries::Entries;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use tfuse_ir::Literal;
use tfuse_tensor::{DType, Result, Tensor, bail, element_count, ensure, unsupported};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TableKind {
    /// Filled once.
    Static,
    Mutable,
    /// Mutable, with the keys that mark empty and deleted buckets in TensorFlow's layout. They may be vectors.
    Dense(Vec<Literal>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableType {
    pub kind: TableKind,
    pub key_dtype: DType,
    pub value_dtype: DType,
    pub value_shape: Vec<usize>,
}

impl TableType {
    pub fn check(&self) -> Result<()> {
        if !matches!(self.key_dtype, DType::I32 | DType::I64 | DType::String) {
            unsupported!("a table's keys cannot be {}", self.key_dtype);
        }
        element_count(&self.value_shape)?;
        ensure!(self.key_shape().len() <= 1 && self.key_width() > 0, "a key must be a scalar or a vector");
        if let [empty, deleted] = self.markers() {
            ensure!(empty.0.shape() == deleted.0.shape(), "the empty key and the deleted key differ in shape");
            ensure!(empty.0 != deleted.0, "the empty key and the deleted key are equal");
        }
        Ok(())
    }

    pub fn key_shape(&self) -> &[usize] {
        self.markers().first().map_or(&[], |marker| marker.0.shape())
    }

    fn markers(&self) -> &[Literal] {
        if let TableKind::Dense(markers) = &self.kind { markers } else { &[] }
    }

    fn key_width(&self) -> usize {
        self.key_shape().iter().product()
    }

    fn value_width(&self) -> usize {
        self.value_shape.iter().product()
    }

    /// Checks keys, and gives the shape of their values.
    fn shape_of_values(&self, keys: &Tensor) -> Result<tfuse_tensor::Shape> {
        ensure!(keys.dtype() == self.key_dtype, "the table's keys are {}, not {}", self.key_dtype, keys.dtype());
        let Some(outer) = keys.shape().strip_suffix(self.key_shape()) else {
            bail!("the keys' shape {:?} does not end in {:?}", keys.shape(), self.key_shape());
        };
        Ok(outer.iter().chain(&self.value_shape).copied().collect())
    }

    fn check_value_dtype(&self, values: &Tensor) -> Result<()> {
        let dtype = self.value_dtype;
        ensure!(values.dtype() == dtype, "the table's values are {dtype}, not {}", values.dtype());
        Ok(())
    }

    fn check_pairs(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let shape = self.shape_of_values(keys)?;
        ensure!(values.shape() == &shape[..], "the values must have the shape {shape:?}, not {:?}", values.shape());
        self.check_value_dtype(values)
    }
}

pub struct Table {
    ty: TableType,
    contents: Contents,
    /// Whether anything that can be called after loading writes it.
    pub is_written: AtomicBool,
}

enum Contents {
    Static(OnceLock<Entries>),
    Mutable(RwLock<Entries>),
}

impl Table {
    pub fn new(ty: TableType) -> Result<Self> {
        ty.check()?;
        let contents = match ty.kind {
            TableKind::Static => Contents::Static(OnceLock::new()),
            _ => Contents::Mutable(RwLock::new(Entries::new(&ty)?)),
        };
        Ok(Self { ty, contents, is_written: AtomicBool::new(false) })
    }

    pub fn ty(&self) -> &TableType {
        &self.ty
    }

    /// Whether it is a static table that has its entries.
    pub fn is_sealed(&self) -> bool {
        matches!(&self.contents, Contents::Static(entries) if entries.get().is_some())
    }

    /// Whether it is a mutable table that no call writes.
    pub fn is_left_alone(&self) -> bool {
        matches!(self.contents, Contents::Mutable(_)) && !self.is_written.load(Relaxed)
    }

    fn read<T>(&self, look: impl FnOnce(&Entries) -> Result<T>) -> Result<T> {
        match &self.contents {
            Contents::Mutable(entries) => look(&entries.read()),
            Contents::Static(entries) => match entries.get() {
                Some(entries) => look(entries),
                None => bail!("the table is not initialized"),
            },
        }
    }

    fn write(&self, change: impl FnOnce(&mut Entries) -> Result<()>) -> Result<()> {
        let Contents::Mutable(entries) = &self.contents else { bail!("a static table cannot be changed") };
        change(&mut entries.write())
    }

    fn len(&self) -> usize {
        self.read(|entries| Ok(entries.len())).unwrap_or(0)
    }
}
