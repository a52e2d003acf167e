//! The options with which commands load a model.

use crate::terminal;
use anyhow::Result;
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use tfuse::{LoadOptions, Model};

#[derive(clap::Args)]
pub struct ModelOptions {
    /// A SavedModel's folder, a folder of numbered versions, or a GraphDef (.pb or .pbtxt)
    model: PathBuf,

    /// The signature to call [default: serving_default, or the only one]
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,

    /// The tags of the graph to load [default: serve, or the only graph]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tags: Option<Vec<String>>,

    /// A tensor to compute, in place of the usual outputs. The names given to --input are then the tensors to feed
    #[arg(long, value_name = "TENSOR")]
    fetch: Vec<String>,

    /// The most threads to use [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ModelOptions {
    pub fn load(&self, input_names: &[&str]) -> Result<Model> {
        let mut options = LoadOptions::new().threads(self.threads.map_or(0, usize::from));
        if let Some(key) = &self.signature {
            options = options.signature(key);
        }
        if let Some(tags) = &self.tags {
            options = options.tags(tags.iter().map(|tag| tag.trim()).filter(|tag| !tag.is_empty()));
        }
        if !self.fetch.is_empty() {
            options = options.fetch(self.fetch.iter().unique());
            if !input_names.is_empty() {
                options = options.feed(input_names.iter().copied().unique());
            }
        }
        let model = options.load(&self.model)?;
        note_version(&self.model, model.version());
        Ok(model)
    }
}

pub fn note_version(folder: &Path, version: Option<u64>) {
    if let Some(version) = version {
        terminal::note(format_args!("using version {version}, the newest in {}", folder.display()));
    }
}
