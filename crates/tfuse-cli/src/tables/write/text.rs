//! CSV and JSON Lines. In both, a list is JSON.

use super::Encoded;
use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Fields;
use itertools::izip;
use std::io::{self, Write};
use tfuse::DType;
use tfuse_json::Style;
use tfuse_json::element::Number;
use tfuse_score::{Column, Kind, Notation};

pub const STYLE: Style = Style {
    separator: ", ",
    // The fewest digits that read back as the same bits.
    real: |out, real, dtype| {
        let mut digits = zmij::Buffer::new();
        let text = if dtype == DType::F64 { digits.format_finite(real) } else { digits.format_finite(real as f32) };
        out.write_all(text.as_bytes())
    },
    text: |out, text| Ok(serde_json::to_writer(out, text)?),
};

pub fn columns(fields: &Fields, arrays: &[ArrayRef]) -> Result<Vec<(String, Column)>> {
    let column = |(field, array): (&arrow_schema::FieldRef, &ArrayRef)| {
        let column = Column::new(array, Notation::of(field)).with_context(|| format!("column '{}'", field.name()))?;
        Ok((field.name().clone(), column))
    };
    izip!(fields, arrays).map(column).collect()
}

pub fn json_lines(batch: &RecordBatch) -> Result<Encoded> {
    let (columns, mut rows) = (columns(batch.schema_ref().fields(), batch.columns())?, Vec::new());
    for row in 0..batch.num_rows() {
        object(&mut rows, &columns, row)?;
        rows.push(b'\n');
    }
    Ok(Encoded::Text { header: Vec::new(), rows })
}

pub fn object(out: &mut Vec<u8>, members: &[(String, Column)], index: usize) -> io::Result<()> {
    out.push(b'{');
    for (position, (name, column)) in members.iter().enumerate() {
        out.extend(if position == 0 { "" } else { STYLE.separator }.bytes());
        STYLE.string(out, name.as_bytes())?;
        out.extend(b": ");
        value(out, column, index)?;
    }
    out.write_all(b"}")
}

fn value(out: &mut Vec<u8>, column: &Column, index: usize) -> io::Result<()> {
    match &column.kind {
        _ if column.is_null(index) => out.write_all(b"null"),
        Kind::Numbers(dtype, bytes) => {
            STYLE.number(out, *dtype, Number::from_bytes(*dtype, &bytes[index * dtype.size()..][..dtype.size()]))
        }
        Kind::Strings(strings, Notation::Json) => out.write_all(strings.get(index)),
        Kind::Strings(strings, _) => STYLE.string(out, strings.get(index)),
        Kind::Lists(starts, items) => {
            out.push(b'[');
            for item in starts[index]..starts[index + 1] {
                out.extend(if item == starts[index] { "" } else { STYLE.separator }.bytes());
                value(out, items, item)?;
            }
            out.write_all(b"]")
        }
        Kind::Records(members) => object(out, members, index),
    }
}

/// Writes the cell of a named column in a row.
type Fill<'a> = dyn Fn(&mut Vec<u8>, &(String, Column), usize) -> Result<()> + 'a;

pub fn csv(batch: &RecordBatch, separator: u8, allows_formulas: bool) -> Result<Encoded> {
    let columns = columns(batch.schema_ref().fields(), batch.columns())?;
    let text = |cell: &mut Vec<u8>, text: &str| {
        cell.extend((!allows_formulas && is_formula(text)).then_some(b'\''));
        cell.extend_from_slice(text.as_bytes());
    };
    let lines = |count: usize, fill: &Fill| {
        let (mut writer, mut cell) =
            (csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new()), Vec::new());
        for row in 0..count {
            for column in &columns {
                cell.clear();
                fill(&mut cell, column, row)?;
                writer.write_field(&cell)?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        anyhow::Ok(writer.into_inner().map_err(|error| error.into_error())?)
    };
    let header = lines(1, &|cell, (name, _), _| {
        text(cell, name);
        Ok(())
    })?;
    let rows = lines(batch.num_rows(), &|cell, (_, column), row| {
        match &column.kind {
            _ if column.is_null(row) => {}
            Kind::Strings(strings, Notation::Json) if strings.get(row).starts_with(b"\"") => {
                text(cell, tfuse_json::parser(strings.get(row)).next_str()?);
            }
            Kind::Strings(strings, Notation::Literal | Notation::Cell(_)) => match str::from_utf8(strings.get(row)) {
                Ok(own) => text(cell, own),
                Err(_) => value(cell, column, row)?,
            },
            _ => value(cell, column, row)?,
        }
        Ok(())
    })?;
    Ok(Encoded::Text { header, rows })
}

/// Whether a spreadsheet might run it. A signed number is harmless.
fn is_formula(text: &str) -> bool {
    let is_number = || text.trim().replace(',', ".").parse::<f64>().is_ok();
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number()
}
