//! A `Model`'s spec, in the form that its keeper works with.

use super::Location;
use crate::config::{Batching, Roots};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tfuse_registry::{Invalid, Source, VersionPolicy};

const DEFAULT_IDLE_SECONDS: u32 = 300;

#[derive(Clone, PartialEq)]
pub struct ModelConfig {
    /// The resource's uid and generation.
    pub origin: (String, u64),
    /// Whether a client of the admin port made it.
    pub is_registered: bool,
    pub location: Location,
    /// How many of the highest versions that load are served.
    pub count: usize,
    /// The only versions that may be, if the policy names them.
    pub named: Option<BTreeSet<i64>>,
    pub labels: BTreeMap<String, i64>,
    pub batching: Option<Batching>,
    pub digest: Option<String>,
    /// For a model that loads on demand.
    pub idle_time: Option<Duration>,
}

impl ModelConfig {
    pub fn of(model: &tfuse_registry::Model, roots: &Roots) -> Result<Self, Invalid> {
        let (spec, is_registered) = (&model.spec, model.status.source == Source::Registry);
        // A config may say what a resource may not, such as that no version is wanted.
        if is_registered {
            spec.check()?;
        }
        let base_path = if is_registered { roots.resolve(&spec.base_path) } else { spec.base_path.clone() };
        let location = match (Location::parse(&base_path), spec.single_version) {
            (Ok(location), None) => location,
            (Ok(Location::Folder(path)), Some(number)) => Location::Single(path, number),
            (Ok(_), Some(_)) => return Err(Invalid::new("spec.singleVersion", "needs a base path on this machine")),
            (Err(error), _) => return Err(Invalid::new("spec.basePath", error)),
        };
        let (count, named) = match spec.version_policy.clone().unwrap_or_default() {
            VersionPolicy { specific: Some(it), .. } => (usize::MAX, Some(it.versions.into_iter().collect())),
            VersionPolicy { all: Some(_), .. } => (usize::MAX, None),
            VersionPolicy { latest, .. } => (latest.and_then(|it| it.num_versions).unwrap_or(1) as usize, None),
        };
        let batching = spec.batching.as_ref().map(Batching::of_spec).transpose();
        let idle_seconds = spec.on_demand.as_ref().map(|it| it.idle_seconds.unwrap_or(DEFAULT_IDLE_SECONDS));
        Ok(Self {
            origin: (model.metadata.uid.clone(), model.metadata.generation),
            is_registered,
            location,
            count,
            named,
            labels: spec.version_labels.clone(),
            batching: batching.map_err(|error| Invalid::new("spec.batching", error))?,
            digest: spec.digest.clone(),
            idle_time: idle_seconds.map(|seconds| Duration::from_secs(seconds.into())),
        })
    }

    /// Of the versions that were found, those that the policy could serve, highest first.
    pub fn candidates<'a>(&self, found: &'a BTreeMap<i64, String>) -> Vec<(i64, &'a str)> {
        let is_named = |(number, _): &(&i64, &String)| self.named.as_ref().is_none_or(|named| named.contains(number));
        found.iter().rev().filter(is_named).map(|(&number, child)| (number, &**child)).collect()
    }

    /// Fails if the base path lacks what the policy asks for.
    pub fn check_found(&self, found: &BTreeMap<i64, String>) -> anyhow::Result<()> {
        let missing = itertools::join(self.named.iter().flatten().filter(|number| !found.contains_key(number)), ", ");
        anyhow::ensure!(missing.is_empty(), "{} lacks version {missing}", self.location);
        anyhow::ensure!(!found.is_empty(), "{} holds no folder whose name is a version number", self.location);
        Ok(())
    }
}
