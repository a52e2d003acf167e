//! Ops on tables. Each takes the table's handle first.

use super::{Contents, Entries, Table, TableKind, TableType};
use crate::{arguments, resource};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Result, Tensor, dispatch, ensure, unsupported};

pub(super) fn table(handle: &Tensor) -> Result<&Table> {
    resource(handle, "a table")
}

fn reading(is_fixed: bool) -> Effect {
    if is_fixed { Effect::Pure } else { Effect::Reads }
}

fn refuse_markers(ty: &TableType, keys: &Tensor) -> Result<()> {
    for marker in ty.markers() {
        let is_used = dispatch!([I32, I64, String], keys.dtype(), T => {
            let marker = marker.0.as_slice::<T>()?;
            keys.as_slice::<T>()?.chunks(marker.len()).any(|key| key == marker)
        });
        ensure!(!is_used, "the table keeps the key {:?} to mark empty or deleted buckets", marker.0);
    }
    Ok(())
}

/// `() -> handle`: a table that lives as long as its handle.
#[derive(Debug, Serialize, Deserialize)]
pub struct NewTable(pub TableType);

#[tfuse_ir::tagged]
impl HostOp for NewTable {
    fn run(&self, _: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        Ok(vec![Tensor::resource(Arc::new(Table::new(self.0.clone())?))])
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// `(handle, keys, default) -> values`.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindInTable {
    /// Whether the table can never change again.
    pub is_fixed: bool,
}

#[tfuse_ir::tagged]
impl HostOp for FindInTable {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [handle, keys, default] = arguments(inputs)?;
        let table = table(&handle)?;
        let ty = &table.ty;
        let shape = ty.shape_of_values(&keys)?;
        ty.check_value_dtype(&default)?;
        refuse_markers(ty, &keys)?;
        let is_one_for_each = default.shape() == &shape[..];
        ensure!(
            is_one_for_each || default.shape() == ty.value_shape,
            "the default must have the shape {:?} or {shape:?}, not {:?}",
            ty.value_shape,
            default.shape()
        );
        // The other kinds accept a default for each key, and use the first for all.
        let step = if is_one_for_each && ty.kind == TableKind::Mutable { ty.value_width() } else { 0 };
        budget.admit_tensor(ty.value_dtype, &shape)?;
        Ok(vec![table.read(|entries| entries.find(&keys, &default, step, &shape))?])
    }

    fn effect(&self) -> Effect {
        reading(self.is_fixed)
    }

    fn parallel_axes(&self, input: usize, rank: usize) -> usize {
        if input == 1 { rank } else { 0 }
    }
}

/// `(handle) -> size`.
#[derive(Debug, Serialize, Deserialize)]
pub struct TableSize {
    pub is_fixed: bool,
}

#[tfuse_ir::tagged]
impl HostOp for TableSize {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        Ok(vec![Tensor::scalar(table(&handle)?.len() as i64)])
    }

    fn effect(&self) -> Effect {
        reading(self.is_fixed)
    }
}

/// `(handle) -> (keys, values)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ExportTable;

#[tfuse_ir::tagged]
impl HostOp for ExportTable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        let table = table(&handle)?;
        if matches!(table.ty.kind, TableKind::Dense(_)) {
            unsupported!("a dense table's buckets cannot be exported");
        }
        table.read(|entries| entries.export(&table.ty))
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}

/// `(handle, keys, values)`: fills a static table, or replaces all of a mutable one.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportTable;

#[tfuse_ir::tagged]
impl HostOp for ImportTable {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [handle, keys, values] = arguments(inputs)?;
        import(table(&handle)?, &keys, &values, budget).map(|()| Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

pub(super) fn import(table: &Table, keys: &Tensor, values: &Tensor, budget: &Budget) -> Result<()> {
    let ty = &table.ty;
    if let TableKind::Dense(_) = ty.kind {
        // These are its buckets, as two matrices.
        let count = keys.len() / ty.key_width();
        let keys = keys.clone().reshaped(&[&[count], ty.key_shape()].concat())?;
        ty.check_pairs(&keys, &values.clone().reshaped(&[&[count], &ty.value_shape[..]].concat())?)?;
    } else {
        ty.check_pairs(keys, values)?;
    }
    match &table.contents {
        Contents::Static(sealed) => {
            ensure!(!keys.is_empty(), "a static table cannot be initialized with no keys");
            if let Some(entries) = sealed.get() {
                // TensorFlow compares nothing but the sizes.
                ensure!(entries.len() == keys.len(), "the table was already initialized with different data");
                return Ok(());
            }
            // Where two calls race, the first one's entries stay.
            _ = sealed.set(Entries::from_pairs(ty, keys, values, budget)?);
        }
        Contents::Mutable(current) => {
            let mut entries = Entries::from_pairs(ty, keys, values, budget)?;
            ty.markers().iter().try_for_each(|marker| entries.remove(&marker.0))?;
            *current.write() = entries;
        }
    }
    Ok(())
}

/// `(handle, keys, values)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct InsertInTable;

#[tfuse_ir::tagged]
impl HostOp for InsertInTable {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [handle, keys, values] = arguments(inputs)?;
        let table = table(&handle)?;
        table.ty.check_pairs(&keys, &values)?;
        refuse_markers(&table.ty, &keys)?;
        table.write(|entries| entries.insert(&keys, &values, budget).map(drop)).map(|()| Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// `(handle, keys)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveFromTable;

#[tfuse_ir::tagged]
impl HostOp for RemoveFromTable {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle, keys] = arguments(inputs)?;
        let table = table(&handle)?;
        table.ty.shape_of_values(&keys)?;
        refuse_markers(&table.ty, &keys)?;
        table.write(|entries| entries.remove(&keys)).map(|()| Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}
