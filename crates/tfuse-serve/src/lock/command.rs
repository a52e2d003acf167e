//! `tfuse lock`, but for writing the file.

use super::{FORMAT, LockFile, Locked};
use crate::config::{ModelList, Roots, listed_model, lone_model, models_in, read_file, yaml_documents};
use crate::models::{ModelConfig, Store, digest};
use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tfuse_registry::{Catalog, Model, Source};

/// Record the digest of each version of some models, for `tfuse serve --locked`
#[derive(clap::Args)]
#[command(
    rename_all = "snake_case",
    after_help = "Examples:
  tfuse lock --model_config_file models.config
  kubectl get models -o yaml | tfuse lock -f - --model_root /models"
)]
#[command(group = clap::ArgGroup::new("sources").required(true).multiple(true))]
pub struct Lock {
    /// A SavedModel, a GraphDef or a folder of numbered versions, under the name that `tfuse serve` would give it
    #[arg(group = "sources")]
    models: Vec<String>,
    /// The name of the one model
    #[arg(long)]
    model_name: Option<String>,
    /// A model's folder of numbered versions, or an s3://, gs:// or az:// URL
    #[arg(long, group = "sources")]
    model_base_path: Option<String>,
    /// A list of models, as TensorFlow Serving takes it
    #[arg(long, group = "sources", value_name = "FILE")]
    model_config_file: Option<PathBuf>,
    /// Model resources in YAML or JSON; - is standard input
    #[arg(short, long, group = "sources", value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The registry of a server that is not running
    #[arg(long, group = "sources", value_name = "DIR")]
    registry: Option<PathBuf>,
    /// Where the relative base paths of Model resources start
    #[arg(long, value_name = "DIR")]
    model_root: Vec<String>,
    /// The lock file
    #[arg(short, long, default_value = "tfuse.lock", value_name = "FILE")]
    pub output: PathBuf,
    /// Write nothing, and fail if the lock file lacks a version or has another digest for it
    #[arg(long)]
    pub check: bool,
}

impl Lock {
    /// The text of the lock file. With `--check`, fails unless the one that is there approves of all in it.
    pub fn run(&self) -> Result<String> {
        _ = crate::config::cryptography().install_default();
        let (roots, mut models) = (Roots::new(&self.model_root)?, BTreeMap::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for model in self.resources()? {
            let name = model.name();
            let versions =
                ModelConfig::of(&model, &roots).map_err(Into::into).and_then(|it| runtime.block_on(locked(&it)));
            let earlier = models.insert(name.to_owned(), versions.with_context(|| format!("model '{name}'"))?);
            ensure!(earlier.is_none(), "two models are named '{name}'");
        }
        ensure!(!models.is_empty(), "there are no models to lock");
        let file = LockFile { lockfile_version: FORMAT, models };
        if self.check {
            let approved = LockFile::read(&self.output)?;
            let faults = file.entries().filter_map(|(name, number, found)| match approved.integrity(name, number) {
                Some(integrity) if integrity == found.integrity => None,
                Some(_) => Some(format!("\nmodel '{name}', version {number}: {} differs", found.source)),
                None => Some(format!("\nmodel '{name}', version {number}: it is not locked")),
            });
            let faults: String = faults.collect();
            ensure!(faults.is_empty(), "the models do not match {}{faults}", self.output.display());
        }
        Ok(serde_json::to_string_pretty(&file)? + "\n")
    }

    fn resources(&self) -> Result<Vec<Model>> {
        let mut own: Vec<_> = self.models.iter().map(|text| lone_model(text)).try_collect()?;
        own.extend(self.model_base_path.as_deref().map(listed_model).transpose()?);
        if let Some(name) = &self.model_name {
            own.iter_mut().exactly_one().ok().context("--model_name needs just one model to name")?.0 = name.clone();
        }
        own.extend(self.model_config_file.as_deref().map_or(Ok(ModelList::new()), models_in)?);
        let mut models = own.into_iter().map(|(name, spec)| Model::new(name, spec)).collect_vec();
        models.iter_mut().for_each(|model| model.status.source = Source::Config);
        for path in &self.filename {
            models.extend(manifests(path).with_context(|| path.display().to_string())?);
        }
        if let Some(folder) = &self.registry {
            ensure!(Catalog::exists(folder), "there is no registry in {}", folder.display());
            let advised = |error| anyhow!("{error:#}; for a running server, pipe `kubectl get models -o yaml` to -f -");
            let stored = Catalog::open(Some(folder), 0).map_err(advised)?.now().models;
            let is_overridden =
                |it: &Model| it.status.source == Source::Config && models.iter().any(|own| own.name() == it.name());
            let stored = stored.iter().filter(|it| !is_overridden(it)).map(|it| Model::clone(it)).collect_vec();
            models.extend(stored);
        }
        Ok(models)
    }
}

fn manifests(path: &Path) -> Result<Vec<Model>> {
    let documents = yaml_documents(&read_file(if path == "-" { "/dev/stdin".as_ref() } else { path })?)?;
    let items = documents.into_iter().flat_map(|mut document| match document.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => vec![document],
    });
    let read = |json| {
        let model = Model::from_client(json)?;
        ensure!(!model.name().is_empty(), "metadata.name: is required");
        Ok(model)
    };
    (1..).zip(items).map(|(number, json)| read(json).with_context(|| format!("item {number}"))).collect()
}

/// Every version that the policy could come to serve, so that a rollback needs no new lock.
async fn locked(config: &ModelConfig) -> Result<BTreeMap<i64, Locked>> {
    let (store, mut versions) = (Store::open(&config.location)?, BTreeMap::new());
    let found = store.versions().await?;
    config.check_found(&found)?;
    for (number, child) in config.candidates(&found) {
        let (source, files) = (store.place(child), store.list(child).await?);
        ensure!(files.bytes() > 0, "{source} holds no files");
        let integrity = digest(&store.fetch(child, &files).await?, &files).context(source.clone())?;
        ensure!(store.list(child).await? == files, "{source} changed while it was read");
        versions.insert(number, Locked { source, integrity });
    }
    Ok(versions)
}
