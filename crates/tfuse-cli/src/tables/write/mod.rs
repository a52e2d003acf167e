//! Writing tables. Any thread may encode a chunk, and one writes them in order.

mod parquet;
mod rejects;
mod text;

pub use rejects::Rejects;

use super::Format;
use crate::drafts::{Draft, OpenDraft};
use anyhow::{Context, Result, bail};
use arrow_array::RecordBatch;
use std::io::Write;
use std::path::Path;

pub struct Encoder {
    format: Format,
    allows_formulas: bool,
}

pub enum Encoded {
    Text { header: Vec<u8>, rows: Vec<u8> },
    Columns(RecordBatch),
}

impl Encoder {
    pub fn encode(&self, batch: RecordBatch) -> Result<Encoded> {
        match self.format {
            Format::Parquet => parquet::typed(&batch).map(Encoded::Columns),
            Format::Jsonl => text::json_lines(&batch),
            format => text::csv(&batch, if format == Format::Tsv { b'\t' } else { b',' }, self.allows_formulas),
        }
    }
}

pub struct Writer {
    file: OpenDraft,
    has_header: bool,
    parquet: parquet::Writer,
}

impl Writer {
    pub fn create(path: &Path, allows_formulas: bool) -> Result<(Encoder, Self)> {
        let Some(format @ (Format::Csv | Format::Tsv | Format::Jsonl | Format::Parquet)) = Format::of(path) else {
            bail!("cannot write {}: the name of the output ends in .csv, .tsv, .jsonl or .parquet", path.display())
        };
        let writer = Self { file: Draft::new(path)?.open()?, has_header: false, parquet: parquet::Writer::default() };
        Ok((Encoder { format, allows_formulas }, writer))
    }

    pub fn write(&mut self, encoded: Encoded) -> Result<()> {
        let write = || match encoded {
            Encoded::Text { header, rows } => {
                if !std::mem::replace(&mut self.has_header, true) {
                    self.file.handle().write_all(&header)?;
                }
                Ok(self.file.handle().write_all(&rows)?)
            }
            Encoded::Columns(batch) => self.parquet.write(self.file.handle(), batch),
        };
        write().with_context(|| self.file.failure())
    }

    pub fn finish(self) -> Result<()> {
        self.parquet.finish(self.file.handle()).with_context(|| self.file.failure())?;
        self.file.finish()
    }
}
