//! Files that are written aside and then renamed, and streams that may be compressed.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// A file that is yet to be written. It appears whole or not at all.
pub struct Draft(PathBuf);

impl Draft {
    /// Finds the usual mistakes before any work is done.
    pub fn new(path: &Path) -> Result<Self> {
        let check = || {
            ensure!(!path.exists() || path.is_file(), "it is not a regular file");
            folder_of(path)
        };
        check().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path.to_owned()))
    }

    pub fn finish(&self, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        let draft = folder_of(&self.0).and_then(|folder| written_aside(folder, write));
        let renamed = draft.and_then(|draft| Ok(draft.persist(&self.0).map_err(|failure| failure.error)?));
        renamed.with_context(|| format!("cannot write {}", self.0.display()))
    }
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn is_media(extension: &str) -> bool {
    matches!(extension, "png" | "jpg" | "jpeg" | "gif" | "bmp" | "webp" | "wav")
}

pub fn folder_of(path: &Path) -> Result<&Path> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    Ok(folder)
}

/// A file under a temporary name, which is removed unless it is renamed.
pub fn new_draft(folder: &Path) -> Result<NamedTempFile> {
    // Unlike a temporary file's usual permissions, those of `create_new` follow the umask.
    Ok(tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?)
}

pub fn written_aside(folder: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<TempPath> {
    let draft = new_draft(folder)?;
    let mut out = BufWriter::new(draft.as_file());
    write(&mut out)?;
    out.flush()?;
    drop(out);
    draft.as_file().sync_all()?;
    Ok(draft.into_temp_path())
}

#[cfg(any(feature = "score", feature = "serve"))]
pub fn unzipped(mut stream: impl std::io::BufRead + Send + 'static) -> Result<Box<dyn std::io::Read + Send>> {
    if !stream.fill_buf()?.starts_with(b"\x1f\x8b\x08") {
        return Ok(Box::new(stream));
    }
    Ok(Box::new(std::io::BufReader::new(flate2::bufread::MultiGzDecoder::new(stream))))
}
