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

impl Dialect {
    /// The header is the first row with the most of the `wanted` names, or else with the most cells.
    pub fn of(sample: &[u8], usual: u8, wanted: &[&str]) -> Result<Self> {
        ensure!(!sample.starts_with(b"PK\x03\x04"), "this is a workbook or an archive; save it as CSV");
        let wanted: HashSet<_> = wanted.iter().map(|name| loose(name)).collect();
        let rows = |separator, count| {
            builder(separator)
                .from_reader(sample)
                .byte_records()
                .flatten()
                .take(count)
                .map(|row| cells(&row))
                .collect_vec()
        };
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let rows = rows(separator, MAX_TITLE_ROWS);
            let rank = |(position, row): (usize, &Vec<String>)| {
                let known = row.iter().map(|cell| loose(cell)).filter(|cell| wanted.contains(cell)).unique().count();
                let filled = row.iter().filter(|cell| !cell.trim().is_empty());
                let is_titles = filled.clone().any(|cell| !is_number(cell));
                let is_as_wide = rows.get(position + 1).is_none_or(|next| next.len() == row.len());
                let order = (known, is_as_wide && row.len() > 1, is_titles, filled.count().min(2), Reverse(position));
                (order, separator == usual, separator, position)
            };
            rows.iter().enumerate().map(rank).collect_vec()
        });
        let candidates = candidates.collect_vec();
        let &((known, ..), _, separator, mut position) = candidates.iter().max().context("the file is empty")?;
        let rows = rows(separator, SAMPLE_ROWS);
        if known == 0 {
            // With no name to go by, a row of data must not pass for the header.
            let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.trim().is_empty()).count();
            let width = rows.get(position).map_or(0, Vec::len);
            position = rows.iter().position(|row| row.len() == width && 2 * filled(row) > width).unwrap_or(position);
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
        Ok(Self {
            separator,
            head_rows: position + 1,
            names: header.iter().map(|name| name.trim().to_owned()).collect(),
            mark: Mark::of(separator, body.iter().flatten().map(String::as_str)),
            is_padded,
            notes: notes.collect(),
        })
    }
}
