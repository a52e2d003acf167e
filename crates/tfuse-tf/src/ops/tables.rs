//! Lookup tables.

use super::prelude::*;
use super::sources::read_file;
use crate::import::Phase;
use tfuse_host::tables::{
    ExportTable, Field, FindInTable, ImportTable, InitializeTableFromText, InsertInTable, NewTable, RemoveFromTable,
    Table, TableKind, TableSize, TableType,
};
use tfuse_ir::{Literal, Op};
use tfuse_tensor::{Bytes, Dim, Object};

#[tf_op("HashTableV2", "HashTable", "AnonymousHashTable")]
fn static_table(cx: &Import) -> Result<Value> {
    table(cx, TableKind::Static)
}

#[tf_op(
    "MutableHashTableOfTensorsV2",
    "MutableHashTableOfTensors",
    "AnonymousMutableHashTableOfTensors",
    "MutableHashTableV2",
    "MutableHashTable",
    "AnonymousMutableHashTable"
)]
fn mutable_table(cx: &Import) -> Result<Value> {
    table(cx, TableKind::Mutable)
}

#[tf_op("MutableDenseHashTableV2", "MutableDenseHashTable", "AnonymousMutableDenseHashTable", ignores = ["initial_num_buckets", "max_load_factor"])]
fn dense_table(cx: &Import, empty: Value, deleted: Option<Value>) -> Result<Value> {
    let markers = [empty].into_iter().chain(deleted).map(|key| cx.constant(key).map(Literal));
    table(cx, TableKind::Dense(markers.collect::<Result<_>>()?))
}

fn table(cx: &Import, kind: TableKind) -> Result<Value> {
    let shape: DeclaredShape = cx.attr_or("value_shape", Some(Vec::new()))?;
    let Some(value_shape) = shape.and_then(|shape| shape.into_iter().collect()) else {
        bail!("the shape of a table's values must be known");
    };
    let ty = TableType { kind, key_dtype: cx.attr("key_dtype")?, value_dtype: cx.attr("value_dtype")?, value_shape };
    ty.check()?;
    if cx.op_name().starts_with("Anonymous") && !cx.is_saved_object() {
        return cx.host(NewTable(ty), &[], Type::scalar(DType::Resource));
    }
    let is_named_by_node = cx.attr("use_node_name_sharing")?;
    let name = match cx.shared_name()? {
        Some(name) => name,
        None if is_named_by_node => cx.name_in_container(cx.node_name())?,
        None => cx.node_path(),
    };
    let handle = cx.graph()?.resource(&name, || Table::new(ty.clone()))?;
    let first = handle.item::<Object>()?.get::<Table>().map(Table::ty);
    ensure!(first == Some(&ty), "two tables of different types are named '{name}'");
    cx.literal(handle)
}

/// Asks about a table that is known before the run.
fn ask<T>(cx: &Import, handle: Value, question: impl FnOnce(&Table) -> T) -> Option<T> {
    cx.as_constant(handle)?.item::<Object>().ok()?.get().map(question)
}

fn type_of(cx: &Import, handle: Value) -> Option<TableType> {
    ask(cx, handle, |table| table.ty().clone()).or_else(|| match &cx.function().producer(handle)?.op {
        Op::Host(op) => Some(op.downcast::<NewTable>()?.0.clone()),
        _ => None,
    })
}

fn is_fixed(cx: &Import, handle: Value) -> bool {
    ask(cx, handle, |table| table.is_sealed() || cx.phase() == Phase::Serving && table.is_left_alone()) == Some(true)
}

fn values_type(dtype: DType, table: &TableType, outer: &[Dim]) -> Type {
    Type::new(dtype, outer.iter().cloned().chain(table.value_shape.iter().copied().map(Dim::from)))
}

#[tf_op("LookupTableFindV2", "LookupTableFind")]
fn find(cx: &Import, handle: Value, keys: Value, default: Value) -> Result<Value> {
    let dtype = cx.dtype(default);
    let ty = type_of(cx, handle).zip(cx.ty(keys).shape).and_then(|(table, shape)| {
        Some(values_type(dtype, &table, &shape[..shape.len().checked_sub(table.key_shape().len())?]))
    });
    let op = FindInTable { is_fixed: is_fixed(cx, handle) };
    cx.host(op, &[handle, keys, default], ty.unwrap_or(Type::unranked(dtype)))
}

#[tf_op("LookupTableSizeV2", "LookupTableSize")]
fn size(cx: &Import, handle: Value) -> Result<Value> {
    cx.host(TableSize { is_fixed: is_fixed(cx, handle) }, &[handle], Type::scalar(DType::I64))
}

#[tf_op("LookupTableExportV2", "LookupTableExport")]
fn export(cx: &Import, handle: Value) -> Result<Vec<Value>> {
    let (count, dtype) = ([cx.fresh_dim()], cx.attr("Tvalues")?);
    let values = match type_of(cx, handle) {
        Some(TableType { kind: TableKind::Dense(_), .. }) => unsupported!("a dense table's buckets cannot be exported"),
        Some(table) => values_type(dtype, &table, &count),
        None => Type::unranked(dtype),
    };
    cx.host_multi(ExportTable, &[handle], vec![Type::new(cx.attr("Tkeys")?, count), values])
}

#[tf_op("LookupTableImportV2", "LookupTableImport", "InitializeTableV2", "InitializeTable")]
fn import(cx: &Import, handle: Value, keys: Value, values: Value) -> Result<Vec<Value>> {
    cx.host_multi(ImportTable, &[handle, keys, values], Vec::new())
}

#[tf_op("LookupTableInsertV2", "LookupTableInsert")]
fn insert(cx: &Import, handle: Value, keys: Value, values: Value) -> Result<Vec<Value>> {
    cx.host_multi(InsertInTable, &[handle, keys, values], Vec::new())
}

#[tf_op("LookupTableRemoveV2")]
fn remove(cx: &Import, handle: Value, keys: Value) -> Result<Vec<Value>> {
    cx.host_multi(RemoveFromTable, &[handle, keys], Vec::new())
}

#[tf_op("InitializeTableFromTextFileV2", "InitializeTableFromTextFile")]
fn initialize_from_file(cx: &Import, handle: Value, path: Value) -> Result<Vec<Value>> {
    let field = |name| match cx.attr::<i64>(name)? {
        -2 => Ok(Field::WholeLine),
        -1 => Ok(Field::LineNumber),
        _ => cx.attr(name).map(Field::Column),
    };
    let [delimiter] = cx.attr::<Bytes>("delimiter")?[..] else { bail!("the delimiter must be one byte") };
    let line_count = cx.attr::<i64>("vocab_size")?.try_into().ok();
    let (key, value, offset) = (field("key_index")?, field("value_index")?, cx.attr("offset")?);
    if ask(cx, handle, Table::is_sealed) == Some(true) {
        return Ok(Vec::new());
    }
    let op = InitializeTableFromText { key, value, line_count, delimiter, offset };
    cx.host_multi(op, &[handle, read_file(cx, path)?], Vec::new())
}
