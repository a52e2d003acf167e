//! The model, and the signatures of it that are to be converted.

use itertools::Itertools;
use std::path::{Path, PathBuf};
use tfuse::{LoadOptions, Model};
use tfuse_format::{Weights, extension};
use tfuse_tensor::{Error, Result, ensure};
use tfuse_tf::{Endpoint, Graph};

/// The key of the one signature that a GraphDef, or fed and fetched tensors, give.
const DEFAULT_KEY: &str = "serving_default";

/// The part of a model to convert.
#[derive(Default)]
pub struct Choice {
    /// None stands for all.
    pub signatures: Vec<String>,
    pub tags: Option<Vec<String>>,
    pub feed: Option<Vec<String>>,
    pub fetch: Option<Vec<String>>,
}

pub struct Source {
    path: PathBuf,
    choice: Choice,
    pub(crate) graph: Graph,
    /// Each with the model's key, if any. `serving_default` is first, since LiteRT's plain interface calls that.
    endpoints: Vec<(Option<String>, Endpoint)>,
}

impl Source {
    pub fn open(path: &Path, choice: Choice) -> Result<Self> {
        let mut graph = Graph::open(path, choice.tags.as_deref(), Weights::Mapped)?;
        let mut choose = || {
            let (keys, mut endpoints): (Vec<_>, Vec<_>) = chosen(&graph, &choice)?.into_iter().unzip();
            graph.restrict_to(&endpoints)?;
            endpoints.iter_mut().for_each(|endpoint| graph.settle_ranks(endpoint));
            Ok(keys.into_iter().zip(endpoints).collect())
        };
        let endpoints = choose().map_err(|error: Error| error.at(path.display()))?;
        Ok(Self { path: path.to_owned(), choice, graph, endpoints })
    }

    /// The version that was taken, if the path was a folder of numbered versions.
    pub fn version(&self) -> Option<u64> {
        self.graph.file().version
    }

    /// Refuses an output that would take the place of the model's own graph.
    pub fn check_output(&self, output: &Path) -> Result<()> {
        let is_graph =
            output.canonicalize().is_ok_and(|it| self.graph.file().path.canonicalize().is_ok_and(|own| own == it));
        ensure!(!is_graph, "cannot write {}: it is the model", output.display());
        let is_other_model = matches!(extension(output).as_str(), "keras" | "h5" | "pb" | "pbtxt" | "onnx");
        ensure!(!is_other_model, "cannot write {}: that names another format; end it in .tflite", output.display());
        Ok(())
    }

    /// The model, loaded for the first signature, which is the one that calibration data must fit.
    pub fn load(&self) -> tfuse::Result<Model> {
        let Choice { tags, feed, fetch, .. } = &self.choice;
        let options = self.endpoints[0].0.iter().fold(LoadOptions::new(), LoadOptions::signature);
        let options = tags.iter().fold(options, LoadOptions::tags);
        let options = feed.iter().fold(options, LoadOptions::feed);
        fetch.iter().fold(options, LoadOptions::fetch).load(&self.path)
    }

    pub(crate) fn signatures(&self) -> impl Iterator<Item = (&str, &Endpoint)> {
        self.endpoints.iter().map(|(key, endpoint)| (key.as_deref().unwrap_or(DEFAULT_KEY), endpoint))
    }
}

fn chosen(graph: &Graph, choice: &Choice) -> Result<Vec<(Option<String>, Endpoint)>> {
    let Choice { signatures, feed, fetch, .. } = choice;
    let keys = match &signatures[..] {
        [] if fetch.is_some() || graph.file().folder.is_none() => vec![None],
        [] if feed.is_some() || graph.signature_keys().is_empty() => vec![Some(graph.signature_key(None)?)],
        [] => graph.signature_keys().into_iter().map(Some).collect(),
        keys => keys.iter().unique().map(|key| Some(key.as_str())).collect(),
    };
    let endpoint = |key: Option<&str>| {
        Ok((key.map(str::to_owned), graph.exported_endpoint(key, feed.as_deref(), fetch.as_deref())?))
    };
    keys.into_iter().sorted_by_key(|&key| key != Some(DEFAULT_KEY)).map(endpoint).collect()
}
