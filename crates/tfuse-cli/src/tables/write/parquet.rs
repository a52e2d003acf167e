//! Parquet.

use crate::tables::PLAIN_TYPE;
use anyhow::{Result, ensure};
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_cast::cast;
use arrow_schema::{Field, Schema, SchemaRef};
use itertools::izip;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::fs::File;
use std::sync::Arc;

/// A row group is held in memory until it ends.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_BYTES: usize = 64 << 20;

/// Gives kept numbers from JSON their types.
pub fn typed(batch: &RecordBatch) -> Result<RecordBatch> {
    let column = |(field, array): (&Arc<Field>, &ArrayRef)| {
        let array = field.metadata().get(PLAIN_TYPE).map_or(Ok(array.clone()), |name| cast(array, &name.parse()?))?;
        let mut field = Field::clone(field).with_data_type(array.data_type().clone()).with_nullable(true);
        field.metadata_mut().retain(|key, _| !key.starts_with("tfuse."));
        Ok((field, array))
    };
    let columns = izip!(batch.schema_ref().fields(), batch.columns()).map(column);
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}

/// Starts at the first row, since only rows show the type of an output whose rank is open.
#[derive(Default)]
pub struct Writer {
    schema: Option<SchemaRef>,
    started: Option<ArrowWriter<File>>,
}

impl Writer {
    pub fn write(&mut self, file: &File, batch: RecordBatch) -> Result<()> {
        if self.started.is_none() {
            self.schema = Some(batch.schema());
            self.started = (batch.num_rows() > 0).then(|| start(file, batch.schema())).transpose()?;
        }
        let (Some(schema), Some(writer), 1..) = (&self.schema, &mut self.started, batch.num_rows()) else {
            return Ok(());
        };
        let conformed = izip!(schema.fields(), batch.columns()).map(|(field, array)| {
            let (name, first, later) = (field.name(), field.data_type(), array.data_type());
            if array.logical_null_count() == array.len() {
                return Ok(new_null_array(first, array.len()));
            }
            ensure!(
                first.equals_datatype(later),
                "column '{name}' is {first} in the first rows, and {later} in later ones"
            );
            Ok(cast(array, first)?)
        });
        Ok(writer.write(&RecordBatch::try_new(schema.clone(), conformed.collect::<Result<_>>()?)?)?)
    }

    pub fn finish(self, file: &File) -> Result<()> {
        let writer = self.started.map(Ok).or_else(|| self.schema.map(|schema| start(file, schema)));
        writer.map_or(Ok(()), |writer| Ok(writer?.close().map(drop)?))
    }
}

fn start(file: &File, schema: SchemaRef) -> Result<ArrowWriter<File>> {
    // Predictions seldom repeat, so a dictionary would only cost time.
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    let properties =
        properties.set_max_row_group_row_count(Some(GROUP_ROWS)).set_max_row_group_bytes(Some(GROUP_BYTES));
    Ok(ArrowWriter::try_new(file.try_clone()?, schema, Some(properties.build()))?)
}
