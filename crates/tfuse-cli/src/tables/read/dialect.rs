//! Finding a CSV file's separator, header and decimal mark in its first rows.

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, ReaderBuilder};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::HashSet;
use tfuse_score::{Mark, loose};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is among this many rows.
const MAX_TITLE_ROWS: usize = 50;
const SAMPLE_ROWS: usize = 1000;

pub struct Dialect {
    pub separator: u8,
    /// The rows up to and including the header.
    pub head_rows: usize,
    pub names: Vec<String>,
    /// The columns up to the last that has a name.
    pub named: usize,
    /// The cells that most rows have.
    pub usual_width: usize,
    pub mark: Mark,
    /// Whether the header has spaces around names, and so the cells are taken to have stray ones too.
    pub is_padded: bool,
    pub notes: Vec<String>,
}

pub fn builder(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

fn cells(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect()
}

fn is_number(cell: &str) -> bool {
    cell.trim().replace(',', ".").parse::<f64>().is_ok()
}

fn rows(sample: &[u8], separator: u8, count: usize) -> Vec<Vec<String>> {
    let mut reader = builder(separator).from_reader(sample);
    reader.byte_records().flatten().take(count).map(|row| cells(&row)).collect()
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// The separator, and the first row with the most wanted names, or else the first that looks like a table's.
fn best_row(sample: &[u8], usual: u8, wanted: &HashSet<String>) -> Option<(u8, usize, usize)> {
    let candidates = SEPARATORS.into_iter().flat_map(|separator| {
        let rows = rows(sample, separator, MAX_TITLE_ROWS);
        let rank = |(position, row): (usize, &Vec<String>)| {
            let known = row.iter().map(|cell| loose(cell)).filter(|cell| wanted.contains(cell)).unique().count();
            let is_split = filled(row) > 1 && rows.get(position + 1).is_none_or(|next| next.len() == row.len());
            let order = (known, is_split && known == 0, Reverse(position), is_split, separator == usual);
            (order, separator, position)
        };
        rows.iter().enumerate().map(rank).collect_vec()
    });
    candidates.max().map(|((known, ..), separator, position)| (separator, position, known))
}

impl Dialect {
    pub fn of(sample: &[u8], usual: u8, wanted: &[&str]) -> Result<Self> {
        ensure!(!sample.starts_with(b"PK\x03\x04"), "this is a workbook or an archive; save it as CSV");
        let wanted: HashSet<_> = wanted.iter().map(|name| loose(name)).collect();
        let (separator, mut position, known) = best_row(sample, usual, &wanted).context("the file is empty")?;
        let rows = rows(sample, separator, SAMPLE_ROWS);
        let width = rows[position].len();
        let is_over_values = |row: &Vec<String>| is_number(&row[0]) || row[0].starts_with('[');
        if known == 0 {
            position = rows.iter().position(|row| row.len() == width && 2 * filled(row) > width).unwrap_or(position);
        } else if known == 1 && !(width == 1 && rows.get(position + 1).is_some_and(is_over_values)) {
            // One name may well be a value, in a table that starts higher up.
            position -=
                rows[..position].iter().rev().take_while(|row| row.len() == width && filled(row) == width).count();
        }
        let (header, body) = (&rows[position], &rows[position + 1..]);
        let is_counting = header.iter().zip(0..).all(|(name, count): (_, usize)| name.trim() == count.to_string());
        ensure!(
            known > 0 || is_counting && header.len() > 1 || !header.iter().all(|cell| is_number(cell)),
            "the first row holds numbers; put a header above it, with the columns' names"
        );
        let is_padded = header.iter().any(|name| name.trim() != name);
        let has_spaces = |(column, name): &(usize, &String)| {
            let mut cells = body.iter().filter_map(|row| row.get(*column));
            !is_padded && wanted.contains(&loose(name)) && cells.any(|cell| cell.trim() != cell && !is_number(cell))
        };
        let spaced = header.iter().enumerate().filter(has_spaces).map(|(_, name)| name);
        let notes = spaced.map(|name| format!("column '{name}' has text with spaces around it, which stay"));
        let title = (position > 0).then(|| "what stands above the header is taken for a title".to_owned());
        // A column that nothing reads may hold anything.
        let is_read = |name: &String| known < wanted.len() || wanted.contains(&loose(name));
        let read = body.iter().flat_map(|row| row.iter().zip(header)).filter(|(_, name)| is_read(name));
        let widths = body.iter().map(Vec::len).counts().into_iter();
        Ok(Self {
            separator,
            head_rows: position + 1,
            names: header.iter().map(|name| name.trim().to_owned()).collect(),
            named: header.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1),
            usual_width: widths.max_by_key(|&(own, count)| (count, own == width, own)).map_or(width, |(own, _)| own),
            mark: Mark::of(separator, read.map(|(cell, _)| cell.as_str())),
            is_padded,
            notes: title.into_iter().chain(notes).collect(),
        })
    }
}
