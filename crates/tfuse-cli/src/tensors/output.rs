//! Where outputs are saved. Each file is written aside and then renamed.

use super::{Format, json, npy, npz};
use crate::terminal;
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};
use tfuse::Tensor;

/// A file of named tensors that appears whole or not at all.
pub struct OutputFile {
    path: PathBuf,
    format: Format,
}

impl OutputFile {
    /// Finds the usual mistakes before any work is done.
    pub fn new(path: &Path) -> Result<Self> {
        let name = path.display();
        let file = match Format::of(path) {
            Some(format @ (Format::Json | Format::Npz)) => Self { path: path.to_owned(), format },
            _ => bail!("cannot write {name}: the name of an output file ends in .npz or .json"),
        };
        folder_of(path).with_context(|| format!("cannot write {name}"))?;
        Ok(file)
    }

    pub fn write(&self, tensors: &[(&str, &Tensor)]) -> Result<()> {
        let write = || -> Result<()> {
            let draft = draft(folder_of(&self.path)?, |out| match self.format {
                Format::Json => Ok(json::Document::new(tensors)?.write(out)?),
                _ => npz::write(out, tensors),
            })?;
            Ok(draft.persist(&self.path).map_err(|failure| failure.error)?)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A folder with one `.npy` file for each tensor.
pub struct OutputFolder {
    pub path: PathBuf,
    pub overwrite: bool,
}

impl OutputFolder {
    /// No file appears until all of them are written.
    pub fn write(&self, tensors: &[(&str, &Tensor)]) -> Result<()> {
        fs::create_dir_all(&self.path).with_context(|| format!("cannot make the folder {}", self.path.display()))?;
        let mut drafts = Vec::new();
        for &(name, tensor) in tensors {
            let path = self.path.join(file_name(name));
            let is_taken = !self.overwrite && path.symlink_metadata().is_ok();
            ensure!(!is_taken, "{} already exists; add --overwrite to replace it", path.display());
            let draft = draft(&self.path, |out| npy::write(out, tensor));
            drafts.push((name, draft.with_context(|| format!("cannot write {}", path.display()))?, path));
        }
        for (name, draft, path) in drafts {
            let renamed = if self.overwrite { draft.persist(&path) } else { draft.persist_noclobber(&path) };
            renamed.map_err(|failure| failure.error).with_context(|| format!("cannot write {}", path.display()))?;
            terminal::note(format_args!("output '{name}' is saved to {}", path.display()));
        }
        Ok(())
    }
}

/// A model chooses the name, so what could lead out of the folder is spelled as in a URL: `/` is `%2F`.
fn file_name(output: &str) -> String {
    let spell = |character: char| {
        let is_unsafe =
            matches!(character, '/' | '\\' | '%') || character.is_control() || cfg!(windows) && character == ':';
        if is_unsafe { format!("%{:02X}", u32::from(character)) } else { character.to_string() }
    };
    output.chars().map(spell).collect::<String>() + ".npy"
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

fn draft(folder: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<TempPath> {
    let draft = new_draft(folder)?;
    let mut out = BufWriter::new(draft.as_file());
    write(&mut out)?;
    out.flush()?;
    drop(out);
    draft.as_file().sync_all()?;
    Ok(draft.into_temp_path())
}
