//! JSON Lines: an object on each line. Any line may bring a new key, so a first pass finds the columns.

use super::{Chunk, MAX_COLUMNS, MAX_ROW_BYTES, Stream, Table, chunks};
use crate::tables::{PLAIN_TYPE, Place};
use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use arrow_schema::{DataType, Field};
use indexmap::IndexMap;
use itertools::{Itertools, izip};
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use tfuse_json::{check_syntax, members, parser};
use tfuse_score::{Fault, Notation, Pace};

/// What all of a column's values are, nulls aside.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    Nothing,
    Text,
    Truths,
    /// All of which a float64 holds.
    SmallIntegers,
    Integers,
    Reals,
    Anything,
}

impl Values {
    fn with(self, json: &str) -> Self {
        let own = match (json.as_bytes()[0], json.parse::<i64>()) {
            (b'n', _) => return self,
            (b'"', _) => Self::Text,
            (b't' | b'f', _) => Self::Truths,
            (b'[' | b'{', _) => Self::Anything,
            (_, Ok(integer)) if integer.unsigned_abs() <= 1 << 53 => Self::SmallIntegers,
            (_, Ok(_)) => Self::Integers,
            _ if json.contains(['.', 'e', 'E', 'N', 'I']) => Self::Reals,
            _ => Self::Anything,
        };
        match (self, own) {
            (Self::Nothing, _) | (Self::SmallIntegers, Self::Integers | Self::Reals) => own,
            (Self::Integers | Self::Reals, Self::SmallIntegers) => self,
            _ if self == own => self,
            _ => Self::Anything,
        }
    }

    fn field(self, name: &str) -> Field {
        let plain = match self {
            Self::Text | Self::Nothing => return Notation::Literal.field(name),
            Self::Anything => return Notation::Json.field(name),
            Self::Truths => DataType::Boolean,
            Self::SmallIntegers | Self::Integers => DataType::Int64,
            Self::Reals => DataType::Float64,
        };
        let mut field = Notation::Json.field(name);
        field.metadata_mut().insert(PLAIN_TYPE.to_owned(), plain.to_string());
        field
    }
}

struct Lines {
    reader: BufReader<Stream>,
    text: Vec<u8>,
    place: Place,
}

impl Lines {
    fn new(stream: Stream) -> Self {
        Self { reader: BufReader::new(stream), text: Vec::new(), place: Place { row: 0, line: Some(0) } }
    }

    /// Reads the next line that is not blank, and returns whether there is one.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.text.clear();
            let length = self.reader.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut self.text)? as u64;
            let line = self.place.line.unwrap_or(0) + 1;
            ensure!(length < MAX_ROW_BYTES, "line {line} is over the limit of {} MiB", MAX_ROW_BYTES >> 20);
            self.place.line = Some(line);
            if length == 0 || !self.text.trim_ascii().is_empty() {
                self.place.row += 1;
                return Ok(length > 0);
            }
        }
    }

    fn members(&self) -> Result<Vec<(String, &str)>> {
        let text = str::from_utf8(&self.text).ok().context("the line is not UTF-8")?;
        ensure!(text.trim_start().starts_with('{'), r#"expected an object on each line, such as {{"x": 1}}"#);
        check_syntax(text.trim_end())?;
        let members = members(text)?.unwrap_or_default();
        Ok(members.into_iter().map(|(key, value)| (key, value.trim())).collect())
    }
}

pub fn open(survey: Stream, stream: Stream, wanted: &[&str]) -> Result<Table> {
    let (mut lines, mut columns, mut first_error) = (Lines::new(survey), IndexMap::new(), None);
    let mut first_width = None;
    while columns.len() <= MAX_COLUMNS && lines.advance()? {
        let members = lines.members().map_err(|error| _ = first_error.get_or_insert(error.context(lines.place)));
        for (key, json) in members.unwrap_or_default() {
            let values = columns.entry(key).or_insert(Values::Nothing);
            *values = values.with(json);
        }
        first_width = first_width.or(Some(columns.len()).filter(|&width| width > 0));
    }
    if columns.is_empty() {
        first_error.map_or(Ok(()), Err)?;
        columns.extend(wanted.iter().map(|&name| (name.to_owned(), Values::Nothing)));
    }
    Ok(Table {
        fields: columns.iter().map(|(name, values)| values.field(name)).collect(),
        is_ordered: first_width == Some(columns.len()),
        notes: Vec::new(),
        read: Box::new(move |needed, pace| {
            let mut lines = Lines::new(stream);
            Ok(chunks(move |chunk| fill(&mut lines, &columns, &needed, chunk, pace)))
        }),
    })
}

fn fill(
    lines: &mut Lines,
    columns: &IndexMap<String, Values>,
    needed: &[bool],
    chunk: &mut Chunk,
    pace: Pace,
) -> Result<bool> {
    let mut builders = needed.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect_vec();
    let (mut bytes, mut has_more) = (0, true);
    while !pace.is_full(chunk.places.len(), bytes) {
        has_more = lines.advance()?;
        if !has_more {
            break;
        }
        bytes += lines.text.len() + needed.len();
        let cells = cells(lines, columns).map_err(|error| Fault::new(None, error));
        let cells = chunk.push(lines.place, cells, lines.text.trim_ascii()).unwrap_or_else(|| vec![None; needed.len()]);
        for (builder, cell, _) in izip!(&mut builders, cells, needed).filter(|(.., is_needed)| **is_needed) {
            builder.append_option(cell);
        }
    }
    chunk.columns = builders.iter_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef).collect();
    Ok(has_more)
}

fn cells<'a>(lines: &'a Lines, columns: &IndexMap<String, Values>) -> Result<Vec<Option<std::borrow::Cow<'a, str>>>> {
    let mut cells = vec![None; columns.len()];
    for (key, json) in lines.members()?.into_iter().filter(|(_, json)| *json != "null") {
        let (position, _, values) = columns.get_full(&key).context("the file changed while it was read")?;
        ensure!(cells[position].is_none(), "the key '{key}' is given twice");
        cells[position] = Some(match values {
            Values::Text => parser(json).next_str()?.to_owned().into(),
            _ => json.into(),
        });
    }
    Ok(cells)
}
