//! A file that is written under another name, and removed if the run fails or is interrupted.

use crate::files::{folder_of, new_draft};
use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use tempfile::NamedTempFile;

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct Pending {
    draft: NamedTempFile,
    path: PathBuf,
}

impl Pending {
    pub fn create(path: &Path) -> Result<Self> {
        let mut drafts = DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
        if drafts.is_empty() {
            remove_drafts_on_signal()?;
        }
        let mut create = || {
            ensure!(!path.exists() || path.is_file(), "it is not a regular file");
            let draft = new_draft(folder_of(path)?)?;
            drafts.push(draft.path().to_owned());
            Ok(Self { draft, path: path.to_owned() })
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn handle(&self) -> &File {
        self.draft.as_file()
    }

    pub fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    pub fn finish(self) -> Result<()> {
        let failure = self.failure();
        let synced = self.handle().sync_all();
        synced.and_then(|()| self.draft.persist(&self.path).map(drop).map_err(|failure| failure.error)).context(failure)
    }
}

/// SIGHUP is left alone, so that `nohup` holds.
fn remove_drafts_on_signal() -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        let signal = signals.forever().next();
        DRAFTS.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|draft| _ = fs::remove_file(draft));
        signal.map(emulate_default_handler)
    })?;
    Ok(())
}
