//! Opening a SavedModel or a GraphDef.

mod decode;
mod mistakes;

use crate::files::{Source, Weights, entry_names, parent_folder};
use crate::proto::{GraphDef, MetaGraphDef, SavedModel, VersionDef};
use bytes::Bytes;
use decode::decode;
pub use decode::graph_as_text;
use itertools::Itertools;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use tfuse_tensor::{Error, Result, bail, ensure};

/// Protocol buffers' own limit.
const MAX_FILE_BYTES: u64 = 2 << 30;

/// The version of the graph format that TensorFlow 2.21 writes.
pub const GRAPH_VERSION: i32 = 2474;

/// In a SavedModel's folder.
pub const WARM_UP_FILE: &str = "assets.extra/tf_serving_warmup_requests";

const SAVED_MODEL_NAMES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// The graphs of a model, and where they came from.
#[derive(Clone, Debug)]
pub struct ModelFile {
    /// Never empty. A plain GraphDef becomes one with no tags.
    pub meta_graphs: Vec<MetaGraphDef>,
    /// The folder of a SavedModel, which holds its variables and assets.
    pub folder: Option<PathBuf>,
    /// The file that was read.
    pub path: PathBuf,
    /// The version that was taken from a folder of numbered versions.
    pub version: Option<u64>,
}

impl ModelFile {
    /// Opens a SavedModel's folder or file, a GraphDef, or the newest in a folder of numbered versions.
    /// A file's content, not its name, says whether it is binary or text.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, Weights::Owned)
    }

    /// As [`Self::open`], with a choice of where the graphs' constants live.
    pub fn open_with(path: impl AsRef<Path>, weights: Weights) -> Result<Self> {
        let path = path.as_ref();
        if !path.is_dir() {
            return Self::open_file(path, weights);
        }
        let newest = if saved_model_in(path).is_some() { None } else { newest_version(path)? };
        let folder = newest.as_ref().map_or(path, |(_, folder)| folder);
        let file = saved_model_in(folder).ok_or_else(|| mistakes::in_folder(folder).at(folder.display()))?;
        Ok(Self { version: newest.map(|(version, _)| version), ..Self::open_file(&file, weights)? })
    }

    fn open_file(path: &Path, weights: Weights) -> Result<Self> {
        Self::read(path, weights).map_err(|error| mistakes::in_file(path).unwrap_or(error).at(path.display()))
    }

    fn read(path: &Path, weights: Weights) -> Result<Self> {
        let source = Source::open(path, weights)?;
        let len = source.len();
        ensure!(len > 0, "the file is empty");
        ensure!(len <= MAX_FILE_BYTES, "the file has {len} bytes, over the limit of 2 GiB");
        let content = source.read(0, len)?;

        let as_saved_model = || Ok((saved_model(&content)?, Some(parent_folder(path).to_owned())));
        let as_graph = || Ok((vec![graph(&content)?], None));
        // Neither parses as the other, and each is found under the other's name. The name only picks the error.
        let (meta_graphs, folder) = if is_named_saved_model(path) {
            as_saved_model().or_else(|error: Error| as_graph().or(Err(error)))?
        } else {
            as_graph().or_else(|error: Error| as_saved_model().or(Err(error)))?
        };
        let mut versions = meta_graphs.iter().filter_map(|meta| meta.graph_def.as_ref()?.versions.as_ref());
        versions.try_for_each(check_graph_version)?;
        Ok(Self { meta_graphs, folder, path: path.to_owned(), version: None })
    }

    /// The file as a binary message, with the fields that decoding skips.
    pub fn binary_form(&self) -> Result<Bytes> {
        let name = if self.folder.is_some() { "SavedModel" } else { "GraphDef" };
        let content = Source::open(&self.path, Weights::Mapped).and_then(|source| source.read(0, source.len()));
        content.and_then(|content| decode::binary_form(name, &content)).map_err(|error| error.at(self.path.display()))
    }

    /// The index of the graph with exactly these tags. `None` takes the one tagged `serve`, or else the only one.
    pub fn select(&self, tags: Option<&[String]>) -> Result<usize> {
        if tags.is_none() && self.meta_graphs.len() == 1 {
            return Ok(0);
        }
        let wanted = tags.map_or_else(|| BTreeSet::from(["serve"]), tag_set);
        let offered = self
            .meta_graphs
            .iter()
            .map(|graph| graph.meta_info_def.as_ref().map(|info| tag_set(&info.tags)).unwrap_or_default());
        match offered.clone().position(|tags| tags == wanted) {
            Some(index) => Ok(index),
            None => bail!(
                "{}: no graph has the tags {wanted:?}; the tag sets are {:?}",
                self.path.display(),
                offered.format(", ")
            ),
        }
    }
}

/// A writer raises the least version of a reader when older ones would take its graph to mean something else.
pub fn check_graph_version(versions: &VersionDef) -> Result<()> {
    let is_readable = versions.min_consumer <= GRAPH_VERSION && !versions.bad_consumers.contains(&GRAPH_VERSION);
    ensure!(
        is_readable,
        "the graph cannot be read at version {GRAPH_VERSION} of the format, which is TensorFlow 2.21's"
    );
    Ok(())
}

pub fn is_named_saved_model(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("saved_model"))
}

fn tag_set(tags: &[String]) -> BTreeSet<&str> {
    tags.iter().map(String::as_str).collect()
}

fn saved_model_in(folder: &Path) -> Option<PathBuf> {
    SAVED_MODEL_NAMES.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

fn newest_version(folder: &Path) -> Result<Option<(u64, PathBuf)>> {
    let names = entry_names(folder).map_err(|error| error.at(folder.display()))?;
    let versions = names.iter().filter_map(|name| Some((name.parse().ok()?, folder.join(name))));
    Ok(versions.filter(|(_, path)| path.is_dir()).max())
}

fn saved_model(content: &Bytes) -> Result<Vec<MetaGraphDef>> {
    let model: SavedModel = decode("SavedModel", content)?;
    ensure!(!model.meta_graphs.is_empty(), "the file is truncated or corrupt: the SavedModel holds no graph");
    Ok(model.meta_graphs)
}

fn graph(content: &Bytes) -> Result<MetaGraphDef> {
    let graph: GraphDef = decode("GraphDef", content)?;
    // Decoding skips unknown fields, so many other files pass for an empty graph.
    ensure!(!graph.node.is_empty(), "the file is not a SavedModel, nor a GraphDef with any nodes");
    if let Some(index) = graph.node.iter().position(|node| node.name.is_empty() || node.op.is_empty()) {
        bail!("the file is corrupt, or not a GraphDef: node {index} lacks a name or an op");
    }
    Ok(MetaGraphDef { graph_def: Some(graph), ..MetaGraphDef::default() })
}
