//! Where outputs are saved. Each file is written aside and then renamed.

use super::{Format, json, npy, npz};
use crate::drafts::{Draft, written_aside};
use crate::terminal;
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use tfuse::Tensor;

/// A file of named tensors that appears whole or not at all.
pub struct OutputFile {
    draft: Draft,
    format: Format,
}

impl OutputFile {
    pub fn new(path: &Path) -> Result<Self> {
        let Some(format) = Format::of(path) else {
            bail!("cannot write {}: the name of an output file ends in .npy, .npz or .json", path.display())
        };
        Ok(Self { draft: Draft::new(path)?, format })
    }

    pub fn write(&self, tensors: &[(&str, &Tensor)]) -> Result<()> {
        self.draft.finish(|out| match self.format {
            Format::Json => Ok(json::Document::new(tensors)?.write(out)?),
            Format::Npz => npz::write(out, tensors),
            Format::Npy => match tensors {
                [(_, tensor)] => npy::write(out, tensor),
                _ => bail!("a .npy file holds one array, and there are {} outputs; write an .npz", tensors.len()),
            },
        })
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
            let draft = written_aside(&self.path, |out| npy::write(out, tensor));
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
