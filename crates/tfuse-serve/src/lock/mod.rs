//! Lock files: the versions that were approved, each by the digest of its files.

mod command;

pub use command::Lock;

use crate::config::{decoded, read_file};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

const FORMAT: u64 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LockFile {
    lockfile_version: u64,
    models: BTreeMap<String, BTreeMap<i64, Locked>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Locked {
    /// For people. The same files are as good from anywhere else.
    source: String,
    integrity: String,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let read = || {
            let content = read_file(path)?;
            let text = decoded(&content)?;
            let format = &serde_json::from_str::<serde_json::Value>(&text)?["lockfileVersion"];
            ensure!(*format == FORMAT, "its lockfileVersion is {format}, but this release reads {FORMAT}");
            let file: Self = serde_json::from_str(&text)?;
            for (name, number, locked) in file.entries() {
                ensure!(
                    tfuse_registry::is_digest(&locked.integrity),
                    "model '{name}', version {number}: the integrity must be 'sha512-' and 88 characters of base64"
                );
            }
            Ok(Arc::new(file))
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn integrity(&self, model: &str, number: i64) -> Option<&str> {
        Some(&self.models.get(model)?.get(&number)?.integrity)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, i64, &Locked)> {
        self.models.iter().flat_map(|(name, versions)| versions.iter().map(|(&number, it)| (&**name, number, it)))
    }
}
