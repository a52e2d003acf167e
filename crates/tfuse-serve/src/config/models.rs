//! Which models to serve, from flags, from a file or from a request.

use super::{Flags, Sources, text_message};
use crate::models::Location;
use crate::proto::serving::file_system_storage_path_source_config::servable_version_policy::PolicyChoice;
use crate::proto::serving::model_server_config::Config;
use crate::proto::serving::{self, ModelServerConfig, ModelType};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::{self, Path};
use tfuse_registry::{All, Latest, Spec, Specific, VersionPolicy};

pub type ModelList = BTreeMap<String, Spec>;

impl Flags {
    pub fn models(&self) -> Result<ModelList> {
        let (name, spec) = match (&self.model, &self.model_config_file, &self.model_base_path) {
            (None, Some(file), _) => return models_in(file),
            (None, None, Some(base)) => listed_model(base)?,
            (Some(model), None, None) => lone_model(model)?,
            (Some(model), ..) => bail!("'{model}' names a model, and so do the flags; give only one of them"),
            (None, None, None) if self.registry.is_some() => return Ok(ModelList::new()),
            (None, None, None) => bail!("give a MODEL, --model_base_path, --model_config_file or --registry"),
        };
        Ok([(self.model_name.clone().unwrap_or(name), spec)].into())
    }
}

fn spec_at(location: &Location) -> Spec {
    let single_version = if let Location::Single(_, number) = location { Some(*number) } else { None };
    Spec { base_path: location.to_string(), single_version, ..Spec::default() }
}

/// The name and the spec for `--model_base_path`.
pub fn listed_model(base: &str) -> Result<(String, Spec)> {
    Ok(("default".to_owned(), spec_at(&Location::parse(base)?)))
}

/// The name and the spec of a model that is given by itself.
pub fn lone_model(text: &str) -> Result<(String, Spec)> {
    locate(text).map(|(name, location)| (name, spec_at(&location)))
}

fn locate(text: &str) -> Result<(String, Location)> {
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
    Sources::default().parse(file, parse_models)
}

pub fn parse_models(content: &[u8]) -> Result<ModelList> {
    models_of(text_message("ModelServerConfig", content)?)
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

fn model(config: serving::ModelConfig) -> Result<Spec> {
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
    let (latest, all, specific) = match config.model_version_policy.and_then(|policy| policy.policy_choice) {
        None => (None, None, None),
        Some(PolicyChoice::Latest(it)) => (Some(Latest { num_versions: Some(it.num_versions.max(1)) }), None, None),
        Some(PolicyChoice::All(_)) => (None, Some(All {}), None),
        Some(PolicyChoice::Specific(it)) => (None, None, Some(Specific { versions: it.versions })),
    };
    let version_policy = Some(VersionPolicy { latest, all, specific }).filter(|it| *it != VersionPolicy::default());
    Ok(Spec { version_policy, version_labels: config.version_labels, ..spec_at(&location) })
}
