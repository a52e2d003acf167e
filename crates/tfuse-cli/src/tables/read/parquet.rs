//! Parquet.

use super::{Table, chunks};
use crate::tables::Place;
use anyhow::{Context, Result, anyhow};
use arrow_array::{RecordBatch, RecordBatchReader, new_empty_array};
use arrow_schema::DataType;
use indicatif::ProgressBar;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn open(file: File, size: u64, progress: ProgressBar) -> Result<Table> {
    let builder = guarded(|| Ok(ParquetRecordBatchReaderBuilder::try_new(file)?))?;
    Ok(Table {
        fields: builder.schema().fields().clone(),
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

/// The parquet crate panics on some corrupt files.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("the file is corrupt")))
}
