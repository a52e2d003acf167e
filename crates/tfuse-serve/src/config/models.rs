//! Which models to serve, from flags, from a file or from a request.

use super::{Flags, read_text};
use crate::models::Location;
use crate::proto::serving::file_system_storage_path_source_config::servable_version_policy::PolicyChoice;
use crate::proto::serving::model_server_config::Config;
use crate::proto::serving::{self, ModelServerConfig, ModelType};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path};

pub type ModelList = BTreeMap<String, ModelConfig>;

#[derive(Clone, PartialEq)]
pub struct ModelConfig {
    pub location: Location,
    pub policy: Policy,
    pub labels: BTreeMap<String, i64>,
}

#[derive(Clone, PartialEq)]
pub enum Policy {
    /// This many of the highest versions that load.
    Latest(usize),
    Specific(BTreeSet<i64>),
}

impl Flags {
    pub fn models(&self) -> Result<ModelList> {
        let (name, location) = match (&self.model, &self.model_config_file, &self.model_base_path) {
            (None, Some(file), _) => return models_in(file),
            (None, None, Some(base)) => ("default".to_owned(), Location::parse(base)?),
            (Some(model), None, None) => lone_model(model)?,
            (Some(model), ..) => bail!("'{model}' names a model, and so do the flags; give only one of them"),
            (None, None, None) => bail!("give a MODEL, --model_base_path or --model_config_file"),
        };
        let config = ModelConfig { location, policy: Policy::Latest(1), labels: BTreeMap::new() };
        Ok([(self.model_name.clone().unwrap_or(name), config)].into())
    }
}

/// The name and the place of a model that is given by itself.
fn lone_model(text: &str) -> Result<(String, Location)> {
    let stem = |path: &Path| path.file_stem().map_or("default".into(), |stem| stem.to_string_lossy().into_owned());
    let name = |path: &Path| path.file_name().map_or("default".into(), |name| name.to_string_lossy().into_owned());
    let mut path = match Location::parse(text)? {
        Location::Folder(path) => path::absolute(path)?,
        remote => return Ok((name(Path::new(text)), remote)),
    };
    ensure!(path.exists(), "{text}: no such file or folder");
    if path.is_file() && stem(&path) == "saved_model" {
        path.pop();
    }
    if path.is_file() {
        return Ok((stem(&path), Location::Single(path, 1)));
    }
    if !["saved_model.pb", "saved_model.pbtxt"].iter().any(|file| path.join(file).exists()) {
        return Ok((name(&path), Location::Folder(path)));
    }
    Ok(match (name(&path).parse(), path.parent()) {
        (Ok(number), Some(base)) => (name(base), Location::Single(path, number)),
        _ => (name(&path), Location::Single(path, 1)),
    })
}

pub fn models_in(file: &Path) -> Result<ModelList> {
    read_text(file, "ModelServerConfig", models_of)
}

pub fn models_of(config: ModelServerConfig) -> Result<ModelList> {
    // A file that is being rewritten is empty for a moment, which must not unload every model.
    let Some(Config::ModelConfigList(list)) = config.config else { bail!("expected a model_config_list") };
    let mut models = ModelList::new();
    for (position, config) in list.config.into_iter().enumerate() {
        let name = config.name.clone();
        ensure!(!name.is_empty(), "config {} has no name", position + 1);
        let config = model(config).with_context(|| format!("model '{name}'"))?;
        ensure!(models.insert(name.clone(), config).is_none(), "two models are named '{name}'");
    }
    Ok(models)
}

fn model(config: serving::ModelConfig) -> Result<ModelConfig> {
    ensure!(
        matches!(
            (&*config.model_platform, config.model_type()),
            ("tensorflow", ModelType::Unspecified) | ("", ModelType::Tensorflow)
        ),
        r#"expected either model_platform: "tensorflow" or model_type: TENSORFLOW"#
    );
    ensure!(config.logging_config.is_none(), "logging_config is not supported");
    let location = Location::parse(&config.base_path)?;
    ensure!(
        !matches!(&location, Location::Folder(path) if path.is_relative()),
        "base_path must be an absolute path or a URL, not '{}'",
        config.base_path
    );
    let policy = match config.model_version_policy.and_then(|policy| policy.policy_choice) {
        None => Policy::Latest(1),
        Some(PolicyChoice::Latest(latest)) => Policy::Latest(latest.num_versions.max(1) as usize),
        Some(PolicyChoice::All(_)) => Policy::Latest(usize::MAX),
        Some(PolicyChoice::Specific(specific)) => Policy::Specific(specific.versions.into_iter().collect()),
    };
    Ok(ModelConfig { location, policy, labels: config.version_labels })
}
