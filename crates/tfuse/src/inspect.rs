//! Describing a model's file without compiling it.

use crate::error::guarded;
use crate::{Error, Result, TensorInfo};
use std::path::{Path, PathBuf};
use tfuse_format::proto::MetaGraphDef;
use tfuse_format::{ModelFile, Weights};
use tfuse_tensor::ErrorKind;
use tfuse_tf::{Endpoint, Graph, Refusal};

/// What [`inspect`] finds in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// The file that holds the graphs.
    pub path: PathBuf,
    /// Whether it is a SavedModel, rather than a GraphDef.
    pub is_saved_model: bool,
    /// The version that was taken, if the path was a folder of numbered versions.
    pub version: Option<u64>,
    /// One for each set of tags.
    pub graphs: Vec<GraphInfo>,
}

/// One of a file's graphs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphInfo {
    /// The tags that select it. A GraphDef has none.
    pub tags: Vec<String>,
    /// Sorted by key. A graph that declares none has one with no key, of its likely inputs and outputs.
    pub signatures: Vec<SignatureInfo>,
    /// Why tfuse cannot restore the graph's variables or run its init op, if it cannot.
    pub error: Option<Error>,
}

/// One way to call a graph.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SignatureInfo {
    /// `None` where the inputs and outputs are guessed from the graph.
    pub key: Option<String>,
    /// Such as `tensorflow/serving/predict`. It may be empty.
    pub method: String,
    /// Sorted by name.
    pub inputs: Vec<TensorInfo>,
    /// With inferred shapes where none are declared.
    pub outputs: Vec<TensorInfo>,
    /// Everything that the signature needs and tfuse lacks.
    pub unsupported: Vec<Unsupported>,
    /// A fault that cut the description short.
    pub error: Option<Error>,
}

/// An op, or a use of one, that tfuse does not support.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unsupported {
    /// Such as `PyFunc`.
    pub op: String,
    /// One node that uses it.
    pub node: String,
    /// What about it is not supported.
    pub reason: String,
}

/// Describes what [`Model::load`](crate::Model::load) would find at a path, even if tfuse cannot run it.
///
/// Fails if the files are missing or corrupt.
pub fn inspect(path: impl AsRef<Path>) -> Result<FileInfo> {
    guarded(|| describe_file(path.as_ref()).map_err(Error::in_model))
}

fn describe_file(path: &Path) -> tfuse_tensor::Result<FileInfo> {
    let mut file = ModelFile::open_with(path, Weights::Mapped)?;
    let graphs = std::mem::take(&mut file.meta_graphs).into_iter().map(|meta| describe_graph(&file, meta));
    let graphs = graphs.collect::<tfuse_tensor::Result<_>>()?;
    Ok(FileInfo { path: file.path, is_saved_model: file.folder.is_some(), version: file.version, graphs })
}

fn describe_graph(place: &ModelFile, meta: MetaGraphDef) -> tfuse_tensor::Result<GraphInfo> {
    let tags = meta.meta_info_def.as_ref().map(|info| info.tags.clone()).unwrap_or_default();
    let file = ModelFile { meta_graphs: vec![meta], ..place.clone() };
    let (graph, error) = match Graph::new(file.clone(), 0, Weights::Mapped) {
        // With no folder, nothing is restored.
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            (Graph::new(ModelFile { folder: None, ..file }, 0, Weights::Mapped)?, Some(Error::in_model(error)))
        }
        graph => (graph?, None),
    };
    let declared = |key: &str| SignatureInfo {
        key: Some(key.to_owned()),
        method: graph.meta().signature_def[key].method_name.clone(),
        ..describe_endpoint(&graph, graph.signature(Some(key)))
    };
    let mut signatures: Vec<_> = graph.signature_keys().into_iter().map(declared).collect();
    if signatures.is_empty() {
        signatures.push(describe_endpoint(&graph, graph.endpoint(None, None, None)));
    }
    Ok(GraphInfo { tags, signatures, error })
}

fn describe_endpoint(graph: &Graph, endpoint: tfuse_tensor::Result<Endpoint>) -> SignatureInfo {
    let mut info = SignatureInfo::default();
    let described = endpoint.and_then(|endpoint| {
        info.inputs = TensorInfo::all(&endpoint.inputs);
        info.outputs = TensorInfo::all(graph.inferred_outputs(&endpoint).as_ref().unwrap_or(&endpoint.outputs));
        let unsupported = |Refusal { op, node, reason }| Unsupported { op, node, reason };
        info.unsupported = graph.refusals(&endpoint)?.into_iter().map(unsupported).collect();
        Ok(())
    });
    SignatureInfo { error: described.err().map(Error::in_model), ..info }
}
