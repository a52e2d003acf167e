//! Tables in files, as `tfuse score` reads and writes them.

pub mod read;
pub mod write;

use anyhow::{Result, bail};
use std::fmt;
use std::path::Path;
use tfuse_score::Options;

/// The options that say how a table's columns feed a model.
#[derive(clap::Args)]
pub struct Columns {
    /// The columns that fill an input or a feature: `age=years`, `x=a,b,c`, or several such, with commas between
    #[arg(long, value_name = "INPUT=COLUMN,...", value_delimiter = ',')]
    map: Vec<String>,

    /// Columns of paths, whose files' bytes go to the model
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    read_files: Vec<String>,

    /// The format of the tables that are read [default: by their names]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
}

impl Columns {
    pub fn options(&self) -> Result<Options> {
        let mut map = Vec::<(String, Vec<String>)>::new();
        for item in trimmed(&self.map) {
            match (item.split_once('='), map.last_mut()) {
                (Some((input, column)), _) => map.push((input.trim().to_owned(), vec![column.trim().to_owned()])),
                (None, Some((_, columns))) => columns.push(item),
                (None, None) => bail!("--map takes INPUT=COLUMN, not '{item}'"),
            }
        }
        Ok(Options { map, read_files: trimmed(&self.read_files), spell: Some(flag), ..Options::default() })
    }
}

pub fn flag(option: &str) -> String {
    format!("--{}", option.replace('_', "-"))
}

pub fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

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
        match tfuse_format::extension(path).split('-').next()? {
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
