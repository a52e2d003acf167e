//! The choices that loading and calling offer.

use crate::{Error, ErrorKind, Model, Result};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use tfuse_format::Weights;
use tfuse_tensor::{Budget, traced};
use tfuse_tf::Graph;

/// How to load a model.
///
/// ```no_run
/// let model = tfuse::LoadOptions::new().feed(["x"]).fetch(["logits:0"]).threads(1).load("frozen.pb")?;
/// # Ok::<(), tfuse::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadOptions {
    pub(crate) signature: Option<String>,
    tags: Option<Vec<String>>,
    pub(crate) feed: Option<Vec<String>>,
    pub(crate) fetch: Option<Vec<String>>,
    pub(crate) threads: usize,
    copy_weights: bool,
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The signature that [`Model::run`] calls. By default, `serving_default`, or else the only one.
    pub fn signature(self, key: impl Into<String>) -> Self {
        Self { signature: Some(key.into()), ..self }
    }

    /// Takes the graph with exactly these tags. By default, the one tagged `serve`, or else the only one.
    pub fn tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tags: Some(strings(tags)), ..self }
    }

    /// Makes these tensors of the graph the inputs, named as here: `x` or `x:0`. Any tensor can be fed.
    ///
    /// By default the inputs are the signature's, or the placeholders that the fetched tensors depend on.
    pub fn feed(self, tensors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { feed: Some(strings(tensors)), ..self }
    }

    /// Makes these tensors of the graph the outputs, named as here.
    ///
    /// By default the outputs are the signature's, or for a GraphDef the tensors that nothing in it uses.
    pub fn fetch(self, tensors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { fetch: Some(strings(tensors)), ..self }
    }

    /// The most threads that work on one call, the caller's included. The default, 0, is one for each processor.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Reads the weights into memory, so that the files may be overwritten while the model is in use.
    ///
    /// By default they are mapped, which loads faster. The files may then be deleted, but not changed in place.
    pub fn copy_weights(self, copy_weights: bool) -> Self {
        Self { copy_weights, ..self }
    }

    /// As [`Model::load`], with these options.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model> {
        traced!("load", path = path.as_ref().display(); Model::open(path.as_ref(), self))
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Arc<Graph>> {
        let weights = if self.copy_weights { Weights::Owned } else { Weights::Mapped };
        Graph::open(path, self.tags.as_deref(), weights).map(Arc::new).map_err(Error::in_model)
    }
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

/// Limits on one call. A call that meets one fails, and the model stays usable.
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct RunOptions<'a> {
    deadline: Option<Instant>,
    memory_limit: Option<usize>,
    is_cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> RunOptions<'a> {
    /// No deadline, and the memory of the machine or container as the limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops the call soon after this time.
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// The most bytes of tensors that the call may hold at once, not counting the weights.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Stops the call once the hook returns `true`, which it should do from then on.
    ///
    /// The hook is called often, from any thread that works on the call, so it must be quick.
    pub fn cancel_when(self, is_cancelled: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { is_cancelled: Some(is_cancelled), ..self }
    }

    pub(crate) fn budget(&self) -> Budget<'a> {
        let memory_limit = self.memory_limit.unwrap_or_else(tfuse_runtime::default_memory_limit);
        Budget::new(self.deadline, memory_limit, self.is_cancelled)
    }

    /// Tells apart the limits that a failed call may have met.
    pub(crate) fn classify(&self, error: tfuse_tensor::Error) -> Error {
        let error = Error::in_input(error);
        if error.kind() != ErrorKind::ResourceExhausted {
            error
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Error::new(ErrorKind::DeadlineExceeded, error)
        } else if self.is_cancelled.is_some_and(|is_cancelled| is_cancelled()) {
            Error::new(ErrorKind::Cancelled, error)
        } else {
            error
        }
    }
}

impl fmt::Debug for RunOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("RunOptions");
        fields.field("deadline", &self.deadline).field("memory_limit", &self.memory_limit).finish_non_exhaustive()
    }
}
