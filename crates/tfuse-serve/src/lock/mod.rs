//! Lock files: the versions that were approved, each by the digest of its files.

mod command;

pub use command::Lock;

use crate::config::{Sources, decoded};
use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, de};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

const FORMAT: u64 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LockFile {
    /// It is written first, so that a newer file is refused for its version and not for its other fields.
    #[serde(deserialize_with = "known_format")]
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

fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match u64::deserialize(deserializer)? {
        FORMAT => Ok(FORMAT),
        other => Err(de::Error::custom(format_args!("this release reads lockfileVersion {FORMAT}, but found {other}"))),
    }
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        Sources::default().parse(path, Self::parse)
    }

    pub fn parse(content: &[u8]) -> Result<Arc<Self>> {
        let file: Self = serde_json::from_str(&decoded(content)?)?;
        for (name, number, locked) in file.entries() {
            ensure!(
                tfuse_registry::is_digest(&locked.integrity),
                "model '{name}', version {number}: the integrity must be 'sha512-' and 88 characters of base64"
            );
        }
        Ok(Arc::new(file))
    }

    pub fn integrity(&self, model: &str, number: i64) -> Option<&str> {
        Some(&self.models.get(model)?.get(&number)?.integrity)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, i64, &Locked)> {
        self.models.iter().flat_map(|(name, versions)| versions.iter().map(|(&number, it)| (&**name, number, it)))
    }
}
