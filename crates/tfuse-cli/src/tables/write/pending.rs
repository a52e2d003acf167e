//! A file that is written under another name, and removed if the run fails or is interrupted.

use crate::tensors::output::{folder_of, new_draft};
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, PoisonError};
use tempfile::NamedTempFile;

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// What a shell reports for a process that SIGINT ended.
const INTERRUPTED: i32 = 130;

pub struct Pending {
    draft: NamedTempFile,
    path: PathBuf,
}

impl Pending {
    pub fn create(path: &Path) -> Result<Self> {
        static HANDLER: Once = Once::new();
        let drafts = || DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
        // This fails if a signal is ignored, as under nohup, and then it stays so.
        HANDLER.call_once(|| {
            _ = ctrlc::try_set_handler(move || {
                drafts().iter().for_each(|draft| _ = fs::remove_file(draft));
                std::process::exit(INTERRUPTED);
            });
        });
        let mut drafts = drafts();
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
