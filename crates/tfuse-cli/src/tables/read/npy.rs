//! A NumPy array, whose first axis is the rows of a single column.

use super::{Stream, Table, chunks};
use crate::tables::Place;
use crate::tensors::npy::Array;
use anyhow::{Context, Result};
use arrow_schema::Field;
use tfuse::internal::unwrap;
use tfuse_score::{nameless, plain_array};

pub fn open(stream: Stream, name: &str) -> Result<Table> {
    let mut array = Array::open(stream)?;
    let rows = *array.shape.first().context("the array is a scalar, which has no rows")?;
    let data_type = plain_array(&unwrap(array.rows(0)?), false)?.data_type().clone();
    Ok(Table {
        fields: vec![nameless(Field::new(name, data_type, true))].into(),
        is_ordered: true,
        notes: Vec::new(),
        read: Box::new(move |_, pace| {
            let (chunk_rows, mut done) = (pace.chunk_rows(rows, array.byte_size()), 0);
            Ok(chunks(move |chunk| {
                let count = chunk_rows.min(rows - done);
                chunk.columns = vec![plain_array(&unwrap(array.rows(count)?), false)?];
                chunk.places = (done as u64 + 1..).take(count).map(|row| Place { row, line: None }).collect();
                done += count;
                Ok(done < rows)
            }))
        }),
    })
}
