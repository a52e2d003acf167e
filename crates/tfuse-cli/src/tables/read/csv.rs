//! CSV and TSV. Every cell stays text until the model's input says what it is.

use super::dialect::{Dialect, builder};
use super::{BUFFER_BYTES, Chunk, MAX_ROW_BYTES, Stream, Table, chunks};
use crate::tables::Place;
use anyhow::{Result, bail};
use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use csv::{ByteRecord, Reader};
use itertools::{Itertools, izip};
use std::io::{Chain, Cursor, Read, Take};
use std::sync::Arc;
use tfuse_score::{Fault, Notation, Pace};

const SAMPLE_BYTES: u64 = 4 << 20;
/// A last row of our own. A quote that is never closed swallows it, where the parser would end quietly.
const END: &[u8] = b"\n\xff\0end\n";

pub fn open(mut stream: Stream, usual_separator: u8, wanted: &[&str]) -> Result<Table> {
    let mut sample = Vec::new();
    stream.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    let mut dialect = Dialect::of(&sample, usual_separator, wanted)?;
    let ending = sample.iter().position(|&byte| byte == b'\n').map(|end| u64::from(!sample[..end].ends_with(b"\r")));
    let stream = Cursor::new(sample).chain(stream).chain(END).take(MAX_ROW_BYTES);
    let reader = builder(dialect.separator).buffer_capacity(BUFFER_BYTES).from_reader(stream);
    Ok(Table {
        fields: dialect.names.iter().map(|name| Notation::Cell(dialect.mark).field(name)).collect(),
        notes: std::mem::take(&mut dialect.notes),
        read: Box::new(move |needed, pace| {
            let mut rows = Rows { reader, record: ByteRecord::new(), dialect, needed, count: 0, ending };
            (0..rows.dialect.head_rows).try_for_each(|_| rows.advance().map(drop))?;
            Ok(chunks(move |chunk| rows.fill(chunk, pace)))
        }),
    })
}

type Text = Take<Chain<Chain<Cursor<Vec<u8>>, Stream>, &'static [u8]>>;

struct Rows {
    reader: Reader<Text>,
    record: ByteRecord,
    dialect: Dialect,
    needed: Vec<bool>,
    count: u64,
    /// The line feeds that the parser has counted past a record: it stops at a carriage return. `None` if there are none.
    ending: Option<u64>,
}

impl Rows {
    /// Reads a record, and returns whether it is one of the file's.
    fn advance(&mut self) -> Result<bool> {
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let has_record = self.reader.read_byte_record(&mut self.record)?;
        let row = self.count + 1;
        if self.reader.get_ref().limit() == 0 {
            bail!("row {row} is over the limit of {} MiB, or has a quote that is never closed", MAX_ROW_BYTES >> 20);
        }
        if self.record.as_slice().ends_with(END) {
            bail!("row {row} has a quote that is never closed");
        }
        Ok(has_record && self.record.as_slice() != END.trim_ascii())
    }

    fn fill(&mut self, chunk: &mut Chunk, pace: Pace) -> Result<bool> {
        let mut builders = self.needed.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect_vec();
        let (mut bytes, mut has_more) = (0, true);
        while !chunk.is_full(pace, bytes) {
            has_more = self.advance()?;
            if !has_more {
                break;
            }
            let (record, width) = (&self.record, self.needed.len());
            if width > 1 && record.len() == 1 && record[0].trim_ascii().is_empty() {
                continue;
            }
            self.count += 1;
            bytes += record.as_slice().len() + record.len();
            let place = Place { row: self.count, line: self.line() };
            if let Err(fault) = self.check() {
                chunk.unread.push((place, fault, record.iter().collect_vec().join(&self.dialect.separator)));
                continue;
            }
            for (builder, cell, _) in izip!(&mut builders, record.iter().pad_using(width, |_| b""), &self.needed)
                .filter(|(.., is_needed)| **is_needed)
            {
                let cell = str::from_utf8(cell)?;
                builder.append_value(if self.dialect.is_padded { cell.trim() } else { cell });
            }
            chunk.places.push(place);
        }
        chunk.columns = builders.iter_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef).collect();
        Ok(has_more)
    }

    /// The line on which the record starts. The parser's own position is before any empty lines above it.
    fn line(&self) -> Option<u64> {
        let inside = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        Some(self.reader.position().line().saturating_sub(inside + self.ending?))
    }

    fn check(&self) -> Result<(), Fault> {
        let (record, names) = (&self.record, &self.dialect.names);
        // Separators at the end of the header or of a row hold nothing.
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if record.len() < named || record.iter().skip(names.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            let hint = if record.len() > named {
                "; a cell that holds a separator or a decimal comma needs quotes"
            } else {
                ""
            };
            return Err(Fault::new(
                None,
                format_args!("the header has {named} cells, and this row has {}{hint}", record.len()),
            ));
        }
        if !self.dialect.is_padded && record.as_slice().is_ascii() {
            return Ok(());
        }
        for (name, cell, _) in izip!(names, record, &self.needed).filter(|(.., is_needed)| **is_needed) {
            let cause = match str::from_utf8(cell) {
                Err(_) => "the text is not UTF-8; save the file as CSV UTF-8",
                Ok(cell) if self.dialect.is_padded && cell.starts_with(' ') && cell.trim_start().starts_with('"') => {
                    "a space comes before the opening quote"
                }
                Ok(_) => continue,
            };
            return Err(Fault::new(Some(name), cause));
        }
        Ok(())
    }
}
