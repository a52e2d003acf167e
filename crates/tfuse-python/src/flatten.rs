//! The copy of a model in which `tfuse.diff` can fetch any node.

use crate::error::raise;
use pyo3::prelude::*;
use std::path::PathBuf;
use tfuse_edit::{Destination, Document, Keep};

/// A name, an op, the tensors that can be fetched, and the positions of the inputs.
type Probe = (String, String, Vec<String>, Vec<usize>);

/// Writes a frozen SavedModel of one signature, and returns its nodes, each after its inputs.
#[pyfunction]
pub fn flatten(
    path: PathBuf,
    output: PathBuf,
    signature: Option<String>,
    tags: Option<Vec<String>>,
    feed: Vec<String>,
    fetch: Vec<String>,
) -> PyResult<Vec<Probe>> {
    let write = || {
        let document = Document::open(&path, tags.as_deref())?;
        let destination = Destination::new(&output, &document)?;
        let flat = document.flatten(Keep::Between { signature, feed, fetch })?;
        let probes = flat.probes()?.into_iter().map(|it| (it.name, it.op, it.tensors, it.inputs)).collect();
        destination.write(&mut flat.finish()?).map(|()| probes)
    };
    write().map_err(raise)
}
