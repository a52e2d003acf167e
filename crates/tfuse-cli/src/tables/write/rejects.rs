//! The rows that were skipped, as JSON Lines.

use super::text::{STYLE, columns, object};
use crate::drafts::{Draft, OpenDraft};
use crate::tables::Place;
use anyhow::{Context, Result};
use arrow_array::ArrayRef;
use arrow_schema::Fields;
use itertools::Either;
use serde_json::json;
use std::io::Write;
use std::path::Path;
use tfuse_score::Fault;

/// A row's position among the columns, or its bytes if it never got that far.
pub type Reject<'a> = (Place, &'a Fault, Either<usize, &'a [u8]>);

pub struct Rejects(OpenDraft);

impl Rejects {
    pub fn create(path: &Path) -> Result<Self> {
        Draft::new(path)?.open().map(Self)
    }

    pub fn lines(file: &Path, fields: &Fields, arrays: &[ArrayRef], rejects: &[Reject]) -> Result<Vec<Vec<u8>>> {
        let columns = if rejects.is_empty() { Vec::new() } else { columns(fields, arrays)? };
        let line = |(Place { row, line }, Fault { column, cause }, contents): &Reject| {
            let [file, line, column, cause] = [json!(file.to_string_lossy()), json!(line), json!(column), json!(cause)];
            let head =
                format!(r#"{{"file": {file}, "row": {row}, "line": {line}, "column": {column}, "error": {cause}"#);
            let mut out = head.into_bytes();
            out.extend(if contents.is_left() { r#", "values": "# } else { r#", "text": "# }.bytes());
            match contents {
                Either::Left(position) => object(&mut out, &columns, *position)?,
                Either::Right(bytes) => STYLE.string(&mut out, bytes)?,
            }
            out.extend(b"}\n");
            Ok(out)
        };
        rejects.iter().map(line).collect()
    }

    pub fn write(&mut self, lines: &[Vec<u8>]) -> Result<()> {
        self.0.handle().write_all(&lines.concat()).with_context(|| self.0.failure())
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
