//! The options with which commands load a model.

use crate::terminal;
use anyhow::Result;
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use tfuse::internal::split_tags;
use tfuse::{LoadOptions, Model};
use tfuse_edit::Document;
use tfuse_tensor::traced;

/// The help's heading for options that are there only for those who come from that tool.
pub const SAVED_MODEL_CLI: &str = "As in saved_model_cli";

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct ModelPath {
    /// A SavedModel's folder, a folder of numbered versions, or a GraphDef (.pb or .pbtxt)
    model: Option<PathBuf>,

    /// The model
    #[arg(long, value_name = "MODEL", help_heading = SAVED_MODEL_CLI)]
    dir: Option<PathBuf>,
}

impl ModelPath {
    pub fn get(&self) -> &Path {
        self.model.as_ref().or(self.dir.as_ref()).expect("clap requires one of the two")
    }
}

/// A model's file, and which of its graphs is meant.
#[derive(clap::Args)]
pub struct GraphChoice {
    /// A SavedModel's folder, a folder of numbered versions, or a GraphDef (.pb or .pbtxt)
    pub model: PathBuf,

    /// The tags of the graph [default: serve, or the only graph]
    #[arg(long, value_name = "A,B")]
    pub tags: Option<String>,
}

impl GraphChoice {
    pub fn tags(&self) -> Option<Vec<String>> {
        self.tags.as_deref().map(|tags| split_tags(tags).map(str::to_owned).collect())
    }

    pub fn open(&self) -> Result<Document> {
        let document = traced!("read"; Document::open(&self.model, self.tags().as_deref()))?;
        note_version(&self.model, document.version);
        Ok(document)
    }
}

/// The tensors at which a graph is cut.
#[derive(clap::Args)]
pub struct Cut {
    /// A tensor that becomes an input
    #[arg(long, value_name = "TENSOR")]
    pub feed: Vec<String>,

    /// A tensor that becomes an output, in place of the usual ones
    #[arg(long, value_name = "TENSOR")]
    pub fetch: Vec<String>,
}

impl Cut {
    /// The tensors to feed and those to fetch, where any were named.
    pub fn lists(self) -> [Option<Vec<String>>; 2] {
        [self.feed, self.fetch].map(|names| Some(names).filter(|names| !names.is_empty()))
    }
}

#[derive(clap::Args)]
pub struct ModelOptions {
    #[command(flatten)]
    path: ModelPath,

    /// The signature to call [default: serving_default, or the only one]
    #[arg(long, visible_alias = "signature_def", value_name = "KEY")]
    signature: Option<String>,

    /// The tags of the graph [default: serve, or the only graph]
    #[arg(long, visible_alias = "tag_set", value_name = "A,B")]
    tags: Option<String>,

    #[command(flatten)]
    cut: Cut,

    /// The most threads to use [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ModelOptions {
    pub fn path(&self) -> &Path {
        self.path.get()
    }

    pub fn load(&self, input_names: &[&str]) -> Result<Model> {
        let mut options = LoadOptions::new().threads(self.threads.map_or(0, usize::from));
        if let Some(key) = &self.signature {
            options = options.signature(key);
        }
        if let Some(tags) = &self.tags {
            options = options.tags(split_tags(tags));
        }
        let Cut { feed, fetch } = &self.cut;
        if !fetch.is_empty() {
            options = options.fetch(fetch.iter().unique());
        }
        if !feed.is_empty() {
            options = options.feed(feed.iter().unique());
        } else if !fetch.is_empty() && !input_names.is_empty() {
            options = options.feed(input_names.iter().copied().unique());
        }
        let model = options.load(self.path.get())?;
        note_version(self.path.get(), model.version());
        Ok(model)
    }
}

pub fn note_version(folder: &Path, version: Option<u64>) {
    if let Some(version) = version {
        terminal::note(format_args!("using version {version}, the newest in {}", folder.display()));
    }
}
