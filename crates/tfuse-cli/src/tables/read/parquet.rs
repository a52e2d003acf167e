//! Parquet.

use super::{Table, chunks};
use crate::tables::Place;
use anyhow::{Context, Result, anyhow};
use arrow_array::{RecordBatch, RecordBatchReader, new_empty_array};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use indicatif::ProgressBar;
use itertools::{Itertools, izip};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn open(file: File, size: u64, progress: ProgressBar) -> Result<Table> {
    let builder = guarded(|| start(file))?;
    Ok(Table {
        fields: builder.schema().fields().clone(),
        is_ordered: true,
        notes: Vec::new(),
        read: Box::new(move |needed, pace| {
            let groups = builder.metadata().row_groups().iter();
            let sizes =
                groups.map(|group| [group.num_rows(), group.total_byte_size()].map(|size| size.max(0) as usize));
            let chunk_rows = sizes.map(|[rows, bytes]| pace.chunk_rows(rows, bytes)).min().unwrap_or(1);
            let total = builder.metadata().file_metadata().num_rows().max(1) as u128;
            let mask = ProjectionMask::roots(builder.parquet_schema(), needed.iter().positions(|&is_needed| is_needed));
            let mut reader = guarded(|| Ok(builder.with_projection(mask).with_batch_size(chunk_rows).build()?))?;
            let (mut count, start) = (0, progress.position());
            Ok(chunks(move |chunk| {
                let batch = guarded(|| Ok(reader.next().transpose()?)).with_context(|| format!("after row {count}"))?;
                let has_more = batch.is_some();
                let batch = batch.unwrap_or_else(|| RecordBatch::new_empty(reader.schema()));
                let mut read = batch.columns().iter().cloned();
                let column = |&is_needed: &bool| is_needed.then(|| read.next()).flatten();
                let columns =
                    needed.iter().map(column).map(|it| it.unwrap_or_else(|| new_empty_array(&DataType::Null)));
                chunk.columns = columns.collect();
                chunk.places = (count + 1..).take(batch.num_rows()).map(|row| Place { row, line: None }).collect();
                count += batch.num_rows() as u64;
                progress.set_position(start + (u128::from(size) * u128::from(count) / total) as u64);
                Ok(has_more)
            }))
        }),
    })
}

fn start(file: File) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let mut metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let stored = metadata.parquet_schema().root_schema().get_fields();
    let widened = izip!(metadata.schema().fields(), stored).map(|(field, stored)| {
        let is_int96 = stored.is_primitive() && stored.get_physical_type() == Type::INT96;
        Field::clone(field).with_data_type(match field.data_type() {
            // Each row group has a dictionary of its own, and together they may outgrow the keys.
            DataType::Dictionary(_, values) => DataType::Dictionary(DataType::Int32.into(), values.clone()),
            // Nanoseconds wrap around after the year 2262.
            DataType::Timestamp(_, zone) if is_int96 => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
            own => own.clone(),
        })
    });
    let schema = Schema::new(widened.collect_vec());
    if schema.fields() != metadata.schema().fields() {
        let options = ArrowReaderOptions::new().with_schema(schema.into());
        metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?;
    }
    Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata))
}

/// The parquet crate panics on some corrupt files.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("the file is corrupt")))
}
