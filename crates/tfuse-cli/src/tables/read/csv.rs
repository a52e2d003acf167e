//! CSV and TSV. Every cell stays text until the model's input says what it is.

use super::dialect::{Dialect, builder};
use super::quoting::{self, Recorded};
use super::{BUFFER_BYTES, Chunk, MAX_ROW_BYTES, Stream, Table, chunks};
use crate::tables::Place;
use anyhow::{Context, Result, anyhow};
use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use csv::{ByteRecord, Reader};
use itertools::{Itertools, izip};
use std::io::{Cursor, Read};
use std::sync::Arc;
use tfuse_score::{Fault, Notation, Pace};

const SAMPLE_BYTES: u64 = 4 << 20;

pub fn open(mut stream: Stream, usual_separator: u8, wanted: &[&str]) -> Result<Table> {
    let mut sample = Vec::new();
    stream.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    let mut dialect = Dialect::of(&sample, usual_separator, wanted)?;
    let line_end = if sample.contains(&b'\n') { b'\n' } else { b'\r' };
    let stream = Recorded::new(Box::new(Cursor::new(sample).chain(stream)) as Stream, MAX_ROW_BYTES as usize);
    let reader = builder(dialect.separator).buffer_capacity(BUFFER_BYTES).from_reader(stream);
    Ok(Table {
        fields: dialect.names.iter().map(|name| Notation::Cell(dialect.mark).field(name)).collect(),
        is_ordered: true,
        notes: std::mem::take(&mut dialect.notes),
        read: Box::new(move |needed, pace| {
            let (record, text, quoted, count, lines) = Default::default();
            let mut rows = Rows { reader, dialect, needed, line_end, record, text, quoted, count, lines };
            (0..rows.dialect.head_rows).try_for_each(|_| rows.advance().map(drop))?;
            Ok(chunks(move |chunk| rows.fill(chunk, pace)))
        }),
    })
}

struct Rows {
    reader: Reader<Recorded<Stream>>,
    dialect: Dialect,
    needed: Vec<bool>,
    line_end: u8,
    /// The latest record, its bytes, and whether each cell was quoted, if any was.
    record: ByteRecord,
    text: Vec<u8>,
    quoted: Vec<bool>,
    /// The rows and the whole lines so far.
    count: u64,
    lines: u64,
}

impl Rows {
    /// Reads a record. Gives its place if it is a row, and what is wrong with its quotes.
    fn advance(&mut self) -> Result<Option<(Place, Option<&'static str>)>> {
        let row = self.count + 1;
        if !self.reader.read_byte_record(&mut self.record).with_context(|| format!("row {row}"))? {
            return Ok(None);
        }
        let end = self.reader.position().byte();
        self.reader.get_mut().take_into(end, &mut self.text);
        let lines_in = |text: &[u8]| text.iter().filter(|&&byte| byte == self.line_end).count() as u64;
        let blanks = self.text.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let place = Place { row, line: Some(self.lines + lines_in(&self.text[..blanks]) + 1) };
        self.lines += lines_in(&self.text);
        self.text.drain(..blanks);
        self.text.pop_if(|byte| b"\r\n".contains(byte));

        self.quoted.clear();
        let check = || quoting::check(&self.text, self.dialect.separator, &mut self.quoted).err();
        match self.text.contains(&b'"').then(check).flatten() {
            // There is no telling which rows it has swallowed.
            Some(flaw) if lines_in(&self.text) > 0 => Err(anyhow!("{place}: {flaw}")),
            flaw => Ok(Some((place, flaw))),
        }
    }

    fn fill(&mut self, chunk: &mut Chunk, pace: Pace) -> Result<bool> {
        let mut builders = self.needed.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect_vec();
        let (mut bytes, mut has_more, width) = (0, true, self.needed.len());
        while has_more && !pace.is_full(chunk.places.len(), bytes) {
            let Some((place, flaw)) = self.advance()? else {
                has_more = false;
                continue;
            };
            if width > 1 && self.record.len() == 1 && self.text.trim_ascii().is_empty() {
                continue;
            }
            (self.count, bytes) = (place.row, bytes + self.text.len());
            let checked = flaw.map_or_else(|| self.check(), |flaw| Err(Fault::new(None, flaw)));
            let is_good = chunk.push(place, checked, &self.text).is_some();
            for (column, builder, _) in izip!(0.., &mut builders, &self.needed).filter(|(.., is_needed)| **is_needed) {
                let cell = self.record.get(column).filter(|_| is_good).map(str::from_utf8).transpose()?;
                let is_trimmed = self.dialect.is_padded && self.quoted.get(column) != Some(&true);
                builder.append_option(cell.map(|cell| if is_trimmed { cell.trim() } else { cell }));
            }
        }
        chunk.columns = builders.iter_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef).collect();
        Ok(has_more)
    }

    fn check(&self) -> Result<(), Fault> {
        let (record, Dialect { names, named, usual_width, is_padded, .. }) = (&self.record, &self.dialect);
        // The header, or all the rows, may end in separators that hold nothing.
        let is_as_wide = record.len() >= *named && [names.len(), *usual_width].contains(&record.len());
        if !is_as_wide || record.iter().skip(*named).any(|cell| !cell.trim_ascii().is_empty()) {
            let cause = format!("the header has {named} cells, and this row has {}", record.len());
            let hint = "; a cell that holds a separator or a decimal comma needs quotes";
            return Err(Fault::new(None, if record.len() > *named { cause + hint } else { cause }));
        }
        if !is_padded && self.text.is_ascii() {
            return Ok(());
        }
        for (column, name, cell, is_needed) in izip!(0.., names, record, &self.needed) {
            let is_padded = *is_padded && self.quoted.get(column) == Some(&false);
            let cause = match str::from_utf8(cell) {
                Err(_) if *is_needed => "the text is not UTF-8; save the file as CSV UTF-8",
                Ok(cell) if is_padded && cell.trim_start().starts_with('"') => "a space comes before the opening quote",
                _ => continue,
            };
            return Err(Fault::new(Some(name), cause));
        }
        Ok(())
    }
}
