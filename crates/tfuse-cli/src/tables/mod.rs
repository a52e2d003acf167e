//! Tables in files, as `tfuse score` reads and writes them.

pub mod read;
pub mod write;

use std::fmt;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Tfrecord,
    Npy,
}

impl Format {
    /// An extension may end in a shard's number, as in `.tfrecord-00000-of-00010`.
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().split('-').next()? {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "parquet" | "pq" => Some(Self::Parquet),
            "tfrecord" | "tfrecords" | "tfrec" | "tfr" => Some(Self::Tfrecord),
            "npy" => Some(Self::Npy),
            _ => None,
        }
    }
}

/// Where a row is in its file. Both count from 1, and a header is no row.
#[derive(Clone, Copy)]
pub struct Place {
    pub row: u64,
    pub line: Option<u64>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {}", self.row)?;
        self.line.filter(|&line| line != self.row).map_or(Ok(()), |line| write!(f, " (line {line})"))
    }
}

/// On a field of JSON whose values are all of one plain type: that Arrow type.
const PLAIN_TYPE: &str = "tfuse.plain_type";
