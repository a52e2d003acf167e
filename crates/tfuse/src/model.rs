//! A loaded model.

use crate::compile::Compiler;
use crate::error::guarded;
use crate::{Error, ErrorKind, LoadOptions, Outputs, Result, RunOptions, Signature, TensorInfo, TensorView};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use tfuse_tf::Graph;

/// A compiled model. Many threads may call it at once, and the same input gives the same bits every time.
pub struct Model {
    pub(crate) graph: Arc<Graph>,
    pub(crate) compiler: Compiler,
    chosen: Signature,
    /// The key of the chosen signature, unless it was made of fed or fetched tensors.
    chosen_key: Option<String>,
    /// Sorted by key.
    signatures: Vec<(String, OnceLock<Result<Signature>>)>,
}

impl Model {
    /// Loads and compiles a SavedModel, a GraphDef, or the newest in a folder of numbered versions.
    ///
    /// Fails if the model needs an op that tfuse does not support, and names every such op.
    /// [`LoadOptions`] offers more choices.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        LoadOptions::new().load(path)
    }

    pub(crate) fn open(path: &Path, options: &LoadOptions) -> Result<Self> {
        guarded(|| {
            let compiler = Compiler::new(options.threads)?;
            let graph = options.open(path)?;
            let LoadOptions { signature, feed, fetch, .. } = options;
            let key = graph.chosen_key(signature.as_deref(), fetch.as_deref()).map_err(unknown_signature)?;
            let endpoint = graph.endpoint(key, feed.as_deref(), fetch.as_deref());
            let chosen = endpoint.and_then(|endpoint| Signature::compile(&graph, &compiler, endpoint));
            Ok(Self {
                chosen: chosen.map_err(|error| Error::in_model(error.at(graph.file().path.display())))?,
                chosen_key: key.filter(|_| feed.is_none() && fetch.is_none()).map(str::to_owned),
                signatures: graph.signature_keys().into_iter().map(|key| (key.to_owned(), OnceLock::new())).collect(),
                graph,
                compiler,
            })
        })
    }

    /// Calls the signature that was chosen at load. See [`Signature::run`].
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
    ) -> Result<Outputs> {
        self.chosen.run(inputs)
    }

    /// As [`Self::run`], with limits.
    pub fn run_with<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
        options: RunOptions<'_>,
    ) -> Result<Outputs> {
        self.chosen.run_with(inputs, options)
    }

    /// The inputs of [`Self::run`], sorted by name.
    pub fn inputs(&self) -> &[TensorInfo] {
        self.chosen.inputs()
    }

    /// The outputs of [`Self::run`].
    pub fn outputs(&self) -> &[TensorInfo] {
        self.chosen.outputs()
    }

    /// What [`Self::run`] calls: the signature that was chosen at load, or the fed and fetched tensors.
    pub fn default_signature(&self) -> &Signature {
        &self.chosen
    }

    /// The keys of the model's signatures, sorted. A GraphDef has none.
    pub fn signature_keys(&self) -> impl Iterator<Item = &str> {
        self.signatures.iter().map(|(key, _)| key.as_str())
    }

    /// A signature, which is compiled on first use. All of a model's signatures share its weights and state.
    pub fn signature(&self, key: &str) -> Result<&Signature> {
        if self.chosen_key.as_deref() == Some(key) {
            return Ok(&self.chosen);
        }
        let position = self.signatures.binary_search_by_key(&key, |(key, _)| key);
        let position =
            position.or_else(|at| self.graph.signature_key(Some(key)).map(|_| at)).map_err(unknown_signature)?;
        let compile = || {
            let endpoint = self.graph.signature(Some(key));
            endpoint
                .and_then(|endpoint| Signature::compile(&self.graph, &self.compiler, endpoint))
                .map_err(Error::in_model)
        };
        self.signatures[position].1.get_or_init(|| guarded(compile)).as_ref().map_err(Error::clone)
    }

    /// The version that was taken, if the path was a folder of numbered versions.
    pub fn version(&self) -> Option<u64> {
        self.graph.file().version
    }
}

fn unknown_signature(error: tfuse_tensor::Error) -> Error {
    Error::new(ErrorKind::UnknownSignature, error)
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("path", &self.graph.file().path).finish_non_exhaustive()
    }
}
