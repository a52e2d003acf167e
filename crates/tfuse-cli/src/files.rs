//! Files' names, and files that are written aside and then renamed.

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
    let folder = tfuse_format::parent_folder(path);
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
