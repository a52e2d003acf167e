//! Files that are written aside and then renamed. They are removed if the command fails or is interrupted.

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use tempfile::{NamedTempFile, TempPath};
use tfuse_format::parent_folder;

static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file that is yet to be written. It appears whole or not at all.
pub struct Draft(PathBuf);

impl Draft {
    /// Finds the usual mistakes before any work is done.
    pub fn new(path: &Path) -> Result<Self> {
        let (draft, folder) = (Self(path.to_owned()), parent_folder(path));
        ensure!(!path.exists() || path.is_file(), "{}: it is not a regular file", draft.failure());
        ensure!(folder.is_dir(), "{}: there is no folder {}", draft.failure(), folder.display());
        Ok(draft)
    }

    /// For a file that is written bit by bit.
    #[cfg(feature = "score")]
    pub fn open(self) -> Result<OpenDraft> {
        let file = temporary_file(parent_folder(&self.0)).with_context(|| self.failure())?;
        Ok(OpenDraft { draft: self, file })
    }

    pub fn finish(&self, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        written_aside(parent_folder(&self.0), write).and_then(|file| self.rename(file)).with_context(|| self.failure())
    }

    fn rename(&self, file: TempPath) -> Result<()> {
        Ok(file.persist(&self.0).map_err(|failure| failure.error)?)
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.0.display())
    }
}

#[cfg(feature = "score")]
pub struct OpenDraft {
    draft: Draft,
    file: NamedTempFile,
}

#[cfg(feature = "score")]
impl OpenDraft {
    pub fn handle(&self) -> &File {
        self.file.as_file()
    }

    pub fn failure(&self) -> String {
        self.draft.failure()
    }

    pub fn finish(self) -> Result<()> {
        synced(self.file).and_then(|file| self.draft.rename(file)).with_context(|| self.draft.failure())
    }
}

pub fn written_aside(folder: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<TempPath> {
    let file = temporary_file(folder)?;
    let mut out = BufWriter::new(file.as_file());
    write(&mut out)?;
    out.flush()?;
    drop(out);
    synced(file)
}

fn synced(file: NamedTempFile) -> Result<TempPath> {
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn temporary_file(folder: &Path) -> Result<NamedTempFile> {
    let mut paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    if paths.is_empty() {
        remove_on_signal()?;
    }
    // Unlike a temporary file's usual permissions, those of `create_new` follow the umask.
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    paths.push(file.path().to_owned());
    Ok(file)
}

/// SIGHUP is left alone, so that `nohup` holds.
fn remove_on_signal() -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        let signal = signals.forever().next();
        // The lock is held to the end, so that no other file is begun.
        let paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
        paths.iter().for_each(|path| _ = fs::remove_file(path));
        signal.map(emulate_default_handler)
    })?;
    Ok(())
}
