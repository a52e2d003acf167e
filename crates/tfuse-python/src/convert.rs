//! `tfuse._native.convert`, which `tfuse.convert` is built on.

use crate::error::raise;
use crate::load::Names;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::path::PathBuf;
use tfuse_lite::{Choice, Options, Source};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Choices {
    signature: Option<Names>,
    tags: Option<Names>,
    feed: Option<Names>,
    fetch: Option<Names>,
    quantize: Option<String>,
    ranges: String,
    select_tf_ops: bool,
    allow_custom_ops: bool,
}

/// Gives the file's bytes, and notes on it.
#[pyfunction]
pub fn convert<'py>(
    py: Python<'py>,
    path: PathBuf,
    output: PathBuf,
    data: Option<&Bound<'py, PyAny>>,
    choices: Choices,
) -> PyResult<(Bound<'py, PyBytes>, Vec<String>)> {
    let Choices { signature, tags, feed, fetch, quantize, ranges, select_tf_ops, allow_custom_ops } = choices;
    let (form, ranges) =
        (quantize.map(|form| form.parse()).transpose().map_err(raise)?, ranges.parse().map_err(raise)?);
    let [signatures, tags, feed, fetch] = [signature, tags, feed, fetch].map(|names| names.map(Names::into_vec));
    let choice = Choice { signatures: signatures.unwrap_or_default(), tags, feed, fetch };
    let source = py.detach(|| Source::open(&path, choice)).map_err(raise)?;
    source.check_output(&output).map_err(raise)?;
    let read = |data| crate::calibration::read(data, py.detach(|| source.load()).map_err(raise)?.default_signature());
    let options = Options { form, samples: data.map(read).transpose()?, ranges, select_tf_ops, allow_custom_ops };
    let converted = py.detach(|| tfuse_lite::convert(&source, &options)).map_err(raise)?;
    Ok((PyBytes::new(py, &converted.bytes), converted.notes))
}
