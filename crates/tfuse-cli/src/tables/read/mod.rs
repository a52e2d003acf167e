//! Reading tables, a chunk of rows at a time.

mod csv;
mod dialect;
mod jsonl;
mod npy;
mod parquet;
mod quoting;
mod tfrecord;

use super::{Format, Place};
use crate::inputs::source::is_media;
use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;
use arrow_schema::Fields;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use tfuse_format::extension;
use tfuse_score::{Fault, Faults, Job, Pace};

/// Of one row of text, or one record.
const MAX_ROW_BYTES: u64 = 256 << 20;
const MAX_COLUMNS: usize = 1 << 20;
const BUFFER_BYTES: usize = 256 << 10;

type Stream = Box<dyn Read + Send>;
/// There is at least one, so that even a table with no rows has a result.
type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

pub struct Table {
    pub fields: Fields,
    /// Whether the columns have an order of their own.
    pub is_ordered: bool,
    pub notes: Vec<String>,
    /// Takes whether each column is needed. The others may hold anything.
    pub read: Box<dyn FnOnce(Vec<bool>, Pace) -> Result<Chunks>>,
}

#[derive(Default)]
pub struct Chunk {
    pub columns: Vec<ArrayRef>,
    pub places: Vec<Place>,
    /// Of the rows that could not be split into columns, which hold nulls for them.
    pub faults: Faults,
    pub texts: BTreeMap<usize, Vec<u8>>,
}

/// `fill` gives whether more rows may follow.
fn chunks(mut fill: impl FnMut(&mut Chunk) -> Result<bool> + Send + 'static) -> Chunks {
    let mut has_more = true;
    Box::new(std::iter::from_fn(move || {
        let mut chunk = Chunk::default();
        std::mem::take(&mut has_more).then(|| fill(&mut chunk).map(|more| has_more = more).map(|()| chunk))
    }))
}

impl Chunk {
    /// Counts a row, whether or not it could be read.
    fn push<T>(&mut self, place: Place, read: Result<T, Fault>, text: &[u8]) -> Option<T> {
        let position = self.places.len();
        self.places.push(place);
        read.map_err(|fault| (self.faults.insert(position, fault), self.texts.insert(position, text.to_vec()))).ok()
    }
}

pub struct Input {
    pub path: PathBuf,
    pub size: u64,
    format: Format,
}

impl Input {
    pub fn new(path: &Path, format: Option<Format>) -> Result<Self> {
        let find = || {
            ensure!(path != Path::new("-") || path.exists(), "for standard input, give /dev/stdin and --format csv");
            let metadata = path.metadata()?;
            ensure!(!path.join("saved_model.pb").exists(), "it is a model, which goes before the tables");
            ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
            let is_zipped = extension(path) == "gz";
            let format = format.or_else(|| Format::of(&if is_zipped { path.with_extension("") } else { path.into() }));
            let format = format.with_context(|| {
                format!("its name ends in none of .csv, .tsv, .jsonl, .parquet, .tfrecord and .npy; {}", advice(path))
            })?;
            ensure!(metadata.is_file() || matches!(format, Format::Csv | Format::Tsv), "only CSV can come from a pipe");
            Ok(Self { path: path.to_owned(), size: metadata.len(), format })
        };
        find().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn open(&self, job: &Job, progress: &ProgressBar) -> Result<Table> {
        let survey = || self.stream(&ProgressBar::hidden());
        let table = match self.format {
            Format::Csv => csv::open(text(self.stream(progress)?), b',', &job.names()),
            Format::Tsv => csv::open(text(self.stream(progress)?), b'\t', &job.names()),
            Format::Jsonl => jsonl::open(text(survey()?), text(self.stream(progress)?), &job.names()),
            Format::Parquet => parquet::open(File::open(&self.path)?, self.size, progress.clone()),
            Format::Tfrecord => tfrecord::open(survey, self.stream(progress)?, job),
            Format::Npy => {
                npy::open(self.stream(progress)?, &self.path.file_stem().unwrap_or_default().to_string_lossy())
            }
        }?;
        ensure!(table.fields.len() <= MAX_COLUMNS, "there are more than {MAX_COLUMNS} columns");
        Ok(table)
    }

    fn stream(&self, progress: &ProgressBar) -> Result<Stream> {
        crate::gzip::unzipped(BufReader::with_capacity(BUFFER_BYTES, progress.wrap_read(File::open(&self.path)?)))
    }
}

/// For a file whose name is no table's.
fn advice(path: &Path) -> &'static str {
    match extension(path).as_str() {
        "xlsx" | "xls" | "ods" => "save the sheet as CSV",
        "json" => "if it has an object on each line, give --format jsonl",
        "npz" => "`tfuse run --input` takes an .npz",
        other if is_media(other) => "list such files in a table, and give --read-files",
        _ => "give --format",
    }
}

/// UTF-8, or what a byte-order mark says.
fn text(stream: Stream) -> Stream {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream))
}
