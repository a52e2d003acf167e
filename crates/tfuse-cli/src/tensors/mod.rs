//! Tensors in files: JSON, `.npy` and `.npz`.

pub mod element;
pub mod json;
pub mod npy;
pub mod npz;

use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use tfuse::Tensor;

/// NumPy's own limit.
const MAX_RANK: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Npy,
    Npz,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            _ => None,
        }
    }
}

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
        ensure!(file.folder().is_dir(), "cannot write {name}: there is no folder {}", file.folder().display());
        Ok(file)
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn write(&self, tensors: &[(&str, &Tensor)]) -> Result<()> {
        let write = || -> Result<()> {
            // Unlike a temporary file's usual permissions, those of `create_new` follow the umask.
            let draft = tempfile::Builder::new().make_in(self.folder(), |path| File::create_new(path))?;
            let mut out = BufWriter::new(draft.as_file());
            match self.format {
                Format::Json => json::Document::new(tensors)?.write(&mut out)?,
                _ => npz::write(&mut out, tensors)?,
            }
            out.flush()?;
            drop(out);
            draft.as_file().sync_all()?;
            draft.persist(&self.path).map_err(|failure| failure.error)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A position in a tensor, for an error: `at [2][0]: `. A scalar has none.
fn at(index: &[usize]) -> String {
    let brackets: String = index.iter().map(|i| format!("[{i}]")).collect();
    if index.is_empty() { brackets } else { format!("at {brackets}: ") }
}
