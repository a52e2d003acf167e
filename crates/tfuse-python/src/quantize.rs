//! `tfuse._native.quantize`, which `tfuse.quantize` is built on.

use crate::error::raise;
use crate::load::{Names, note_version};
use crate::model::positive;
use pyo3::prelude::*;
use std::path::PathBuf;
use tfuse_edit::Document;
use tfuse_edit::quantize::{Options, Quantizer};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Choices {
    signature: Option<String>,
    tags: Option<Names>,
    feed: Option<Names>,
    fetch: Option<Names>,
    ranges: String,
    weights_only: bool,
    max_error: Option<f64>,
    threads: Option<i64>,
}

/// Gives the report as JSON.
#[pyfunction]
pub fn quantize(
    py: Python<'_>,
    path: PathBuf,
    output: PathBuf,
    data: Option<&Bound<'_, PyAny>>,
    choices: Choices,
) -> PyResult<String> {
    let Choices { signature, tags, feed, fetch, ranges, weights_only, max_error, threads } = choices;
    let (tags, [feed, fetch]) =
        (tags.map(Names::into_tags), [feed, fetch].map(|it| it.map_or(Vec::new(), Names::into_vec)));
    let threads = threads.map_or(Ok(0), |threads| positive("threads", threads))?;
    let options =
        Options { signature, feed, fetch, ranges: ranges.parse().map_err(raise)?, weights_only, max_error, threads };
    let document = py.detach(|| Document::open(&path, tags.as_deref())).map_err(raise)?;
    note_version(py, &path, document.version, 2)?;
    let quantizer = py.detach(|| Quantizer::new(document, &output, options)).map_err(raise)?;
    let samples = data.map(|data| crate::calibration::read(data, &quantizer.signature)).transpose()?;
    serde_json::to_string(&py.detach(|| quantizer.run(samples)).map_err(raise)?).map_err(raise)
}
