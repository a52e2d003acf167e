//! Internal to tfuse: converting models to TensorFlow Lite's format.
//!
//! ```text
//! graph IR ─ lower ─▶ program ─ fuse ─ quantise ─▶ subgraphs ─▶ FlatBuffer
//! ```

mod emit;
mod faults;
mod fuse;
mod graph;
mod lower;
mod translate;
mod write;

use faults::{Escape, Faults};
use itertools::{Itertools, izip};
use std::path::Path;
use tfuse_format::Weights;
use tfuse_tensor::{Result, traced};
use tfuse_tf::{Endpoint, Fallback, Graph};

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

#[derive(Default)]
pub struct Options {
    pub select_tf_ops: bool,
    pub allow_custom_ops: bool,
}

pub struct Source {
    graph: Graph,
    keys: Vec<String>,
    endpoints: Vec<Endpoint>,
}

pub struct Converted {
    pub bytes: Vec<u8>,
    /// What the user should know of the file.
    pub notes: Vec<String>,
}

impl Source {
    pub fn open(path: &Path, choice: &Choice) -> Result<Self> {
        let mut graph = Graph::open(path, choice.tags.as_deref(), Weights::Mapped)?;
        let in_model = |error: tfuse_tensor::Error| error.at(path.display());
        let (keys, endpoints): (_, Vec<_>) = chosen(&graph, choice).map_err(in_model)?.into_iter().unzip();
        graph.restrict_to(&endpoints).map_err(in_model)?;
        Ok(Self { graph, keys, endpoints })
    }

    /// The version that was taken, if the path was a folder of numbered versions.
    pub fn version(&self) -> Option<u64> {
        self.graph.file().version
    }

    pub fn convert(&self, options: &Options) -> Result<Converted> {
        self.converted(options).map_err(|error| error.at(self.graph.file().path.display()))
    }

    fn converted(&self, options: &Options) -> Result<Converted> {
        let (state, mut faults, mut signatures) = (lower::State::default(), Faults::default(), Vec::new());
        for (key, endpoint) in izip!(&self.keys, &self.endpoints) {
            let translated = traced!("translate", signature = key; translate::translate(&self.graph, endpoint, &state));
            let (_, program) = translated.map_err(|error| error.at(format_args!("signature '{key}'")))?;
            faults.note(key, &program, options);
            signatures.push(write::Signature { key, endpoint, program });
        }
        faults.refuse()?;
        for signature in &mut signatures {
            traced!("fuse"; fuse::fuse(&mut signature.program))?;
        }
        let escape = |op: &str| Escape::allowed(op, options);
        let bytes = traced!("write"; write::write(signatures, state.initialiser(), &escape))?;
        Ok(Converted { bytes, notes: faults.notes() })
    }
}

fn chosen(graph: &Graph, choice: &Choice) -> Result<Vec<(String, Endpoint)>> {
    let Choice { signatures, feed, fetch, .. } = choice;
    let keys = match &signatures[..] {
        [] if fetch.is_some() || graph.file().folder.is_none() => vec![None],
        [] if feed.is_some() || graph.signature_keys().is_empty() => vec![Some(graph.signature_key(None)?)],
        [] => graph.signature_keys().into_iter().map(Some).collect(),
        keys => keys.iter().unique().map(|key| Some(key.as_str())).collect(),
    };
    // LiteRT's plain interface calls the first.
    let keys = keys.into_iter().sorted_by_key(|&key| key != Some(DEFAULT_KEY));
    let endpoint = |key: Option<&str>| {
        let mut endpoint = graph.endpoint(key, feed.as_deref(), fetch.as_deref())?;
        // A file has no optional inputs, so a placeholder that nobody asked for keeps its default.
        if key.is_none() && feed.is_none() {
            endpoint.inputs.retain(|port| !matches!(port.fallback, Some(Fallback::Unfed)));
        }
        endpoint.inputs = endpoint.inputs.iter().unique_by(|port| port.source()).cloned().collect();
        Ok((key.unwrap_or(DEFAULT_KEY).to_owned(), endpoint))
    };
    keys.map(endpoint).collect()
}
