//! `tfuse.load`.

use crate::error::raise;
use crate::model::{Model, positive};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use tfuse::LoadOptions;
use tfuse::internal::split_tags;

/// One name, or several.
#[derive(FromPyObject)]
pub enum Names {
    One(String),
    Many(Vec<String>),
    Set(std::collections::BTreeSet<String>),
}

impl Names {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Many(names) => names,
            Self::Set(names) => names.into_iter().collect(),
        }
    }

    /// One string may hold several, as `--tags A,B` does.
    pub fn into_tags(self) -> Vec<String> {
        match self {
            Self::One(list) => split_tags(&list).map(str::to_owned).collect(),
            several => several.into_vec(),
        }
    }
}

/// `level` is that of the user's frame, as in `warnings.warn`.
pub fn note_version(py: Python<'_>, folder: &Path, version: Option<u64>, level: i32) -> PyResult<()> {
    let Some(version) = version else { return Ok(()) };
    let message = format!("using version {version}, the newest in {}", folder.display());
    PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(message)?, level)
}

/// Pickles hold these by name.
#[derive(Clone, FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Choices {
    signature: Option<String>,
    tags: Option<Vec<String>>,
    feed: Option<Vec<String>>,
    fetch: Option<Vec<String>>,
    threads: Option<i64>,
}

impl Choices {
    fn options(self) -> PyResult<LoadOptions> {
        let threads = self.threads.map_or(Ok(0), |threads| positive("threads", threads))?;
        let options = self.signature.into_iter().fold(LoadOptions::new().threads(threads), LoadOptions::signature);
        let options = self.tags.into_iter().fold(options, |options, tags| options.tags(tags));
        let options = self.feed.into_iter().fold(options, |options, feed| options.feed(feed));
        Ok(self.fetch.into_iter().fold(options, |options, fetch| options.fetch(fetch)))
    }
}

/// What a model was loaded from, which pickling needs.
pub struct Origin {
    pub choices: Choices,
    pub version: Option<u64>,
    pub path: PathBuf,
    pub nanoseconds: u128,
    /// The files themselves, if they came from a pickle.
    pub files: Option<Py<PyDict>>,
}

/// Loads and compiles a SavedModel, a GraphDef, or the newest in a folder of numbered versions.
#[pyfunction]
#[pyo3(signature = (path, *, signature=None, tags=None, feed=None, fetch=None, threads=None))]
pub fn load(
    py: Python<'_>,
    path: PathBuf,
    signature: Option<String>,
    tags: Option<Names>,
    feed: Option<Names>,
    fetch: Option<Names>,
    threads: Option<i64>,
) -> PyResult<Model> {
    let [feed, fetch] = [feed, fetch].map(|names| names.map(Names::into_vec));
    let choices = Choices { signature, tags: tags.map(Names::into_tags), feed, fetch, threads };
    let nanoseconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let options = choices.clone().options()?;
    let model = py.detach(|| options.load(&path)).map_err(raise)?;
    let version = model.version();
    note_version(py, &path, version, 1)?;
    let path = tfuse::internal::path(&model).canonicalize().unwrap_or(path);
    Ok(Model::new(model, Origin { choices, version, path, nanoseconds, files: None }))
}

/// Loads a pickled model's files, which may then be deleted.
#[pyfunction]
pub fn load_copy(
    py: Python<'_>,
    path: PathBuf,
    files: Py<PyDict>,
    version: Option<u64>,
    choices: Choices,
) -> PyResult<Model> {
    let options = choices.clone().options()?.copy_weights(true);
    let model = py.detach(|| options.load(&path)).map_err(raise)?;
    Ok(Model::new(model, Origin { choices, version, path, nanoseconds: 0, files: Some(files) }))
}
