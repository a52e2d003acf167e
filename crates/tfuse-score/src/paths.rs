//! The files that a column names.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 1 << 30;

/// A relative path starts from the table's folder, or else from the current one.
pub fn read(folder: &Path, name: &[u8]) -> Result<Vec<u8>> {
    let name = Path::new(str::from_utf8(name).context("the path is not UTF-8")?);
    let read = || {
        let path = match (folder.join(name).canonicalize(), name.canonicalize()) {
            (Ok(beside), Ok(here)) => {
                ensure!(beside == here, "it may be {} or {}", beside.display(), here.display());
                here
            }
            (beside, here) => beside.or(here)?,
        };
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over the limit of {} GiB", MAX_FILE_BYTES >> 30);
        Ok(fs::read(path)?)
    };
    read().with_context(|| format!("cannot read '{}'", name.display()))
}
