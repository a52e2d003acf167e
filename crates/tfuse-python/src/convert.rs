//! `tfuse._native.convert`, which `tfuse.convert` is built on.

use crate::error::raise;
use crate::load::{Names, note_version};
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
    let [signatures, feed, fetch] = [signature, feed, fetch].map(|names| names.map(Names::into_vec));
    let choice = Choice { signatures: signatures.unwrap_or_default(), tags: tags.map(Names::into_tags), feed, fetch };
    let source = py.detach(|| Source::open(&path, choice)).map_err(raise)?;
    source.check_output(&output).map_err(raise)?;
    note_version(py, &path, source.version(), 2)?;
    let read = |data| crate::calibration::read(data, py.detach(|| source.load()).map_err(raise)?.default_signature());
    let options = Options { form, samples: data.map(read).transpose()?, ranges, select_tf_ops, allow_custom_ops };
    let converted = py.detach(|| tfuse_lite::convert(&source, &options)).map_err(with_keywords)?;
    Ok((PyBytes::new(py, &converted.bytes), converted.notes))
}

/// The converter's advice names the command's flags.
fn with_keywords(error: impl std::fmt::Display) -> PyErr {
    let spellings = [
        ("--select-tf-ops", "select_tf_ops=True"),
        ("--allow-custom-ops", "allow_custom_ops=True"),
        ("--signature", "`signature`"),
    ];
    raise(spellings.into_iter().fold(format!("{error:#}"), |text, (flag, keyword)| text.replace(flag, keyword)))
}
