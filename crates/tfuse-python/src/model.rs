//! `tfuse.load` and `tfuse.Model`.

use crate::error::raise;
use crate::inputs::Input;
use crate::interrupt::Interrupt;
use crate::{info, outputs};
use pyo3::exceptions::{PyTypeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};
use smallvec::SmallVec;
use std::ffi::CString;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tfuse::{LoadOptions, RunOptions, Signature};

/// One name, or several.
#[derive(FromPyObject)]
pub enum Names {
    One(String),
    Many(Vec<String>),
    Set(std::collections::BTreeSet<String>),
}

impl Names {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Many(names) => names,
            Self::Set(names) => names.into_iter().collect(),
        }
    }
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
    let mut options = LoadOptions::new();
    if let Some(key) = signature {
        options = options.signature(key);
    }
    if let Some(tags) = tags {
        options = options.tags(tags.into_vec());
    }
    if let Some(feed) = feed {
        options = options.feed(feed.into_vec());
    }
    if let Some(fetch) = fetch {
        options = options.fetch(fetch.into_vec());
    }
    if let Some(threads) = threads {
        options = options.threads(positive("threads", threads)?);
    }
    let model = py.detach(|| options.load(&path)).map_err(raise)?;
    if let Some(version) = model.version() {
        let message = format!("{} holds numbered versions; using the newest, {version}", path.display());
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(message)?, 1)?;
    }
    Ok(Model(model))
}

fn positive(name: &str, value: i64) -> PyResult<usize> {
    let checked = usize::try_from(value).ok().filter(|&value| value > 0);
    checked.ok_or_else(|| raise(format_args!("{name} must be at least 1, not {value}")))
}

/// A compiled model. Many threads may call it at once.
#[pyclass(module = "tfuse", frozen, weakref)]
pub struct Model(tfuse::Model);

#[pymethods]
impl Model {
    /// Computes the outputs, by name, from the inputs, by name.
    #[pyo3(signature = (inputs, signature=None, *, timeout=None, memory_limit=None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyAny>,
        signature: Option<&str>,
        timeout: Option<f64>,
        memory_limit: Option<i64>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, start) = (inputs.py(), Instant::now());
        let signature = match signature {
            Some(key) => py.detach(|| self.0.signature(key)).map_err(raise)?,
            None => self.0.default_signature(),
        };
        let inputs = gather(signature, inputs)?;
        let views = inputs.iter().map(|(name, input)| Ok((*name, input.view()?)));
        let views = views.collect::<PyResult<SmallVec<[_; 4]>>>()?;

        let interrupt = Interrupt::new(start);
        let is_interrupted = || interrupt.poll();
        let options = limits(start, timeout, memory_limit)?.cancel_when(&is_interrupted);
        let outputs = py.detach(|| signature.run_with(views, options));
        interrupt.finish()?;

        let arrays = PyDict::new(py);
        for (name, tensor) in outputs.map_err(raise)?.drain() {
            arrays.set_item(name, outputs::to_array(py, name, tensor)?)?;
        }
        Ok(arrays)
    }

    /// The inputs of `run`, by name.
    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        info::by_name(py, self.0.inputs())
    }

    /// The outputs of `run`, by name.
    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        info::by_name(py, py.detach(|| self.0.outputs()))
    }

    /// The keys of the model's signatures, sorted.
    #[getter]
    fn signatures(&self) -> Vec<&str> {
        self.0.signature_keys().collect()
    }

    /// The version that was taken from a folder of numbered versions, or `None`.
    #[getter]
    fn version(&self) -> Option<u64> {
        self.0.version()
    }

    /// How many programs the model has compiled so far. For tfuse's own tests.
    #[getter]
    fn _compilations(&self) -> usize {
        tfuse::internal::compilations(&self.0)
    }

    fn __repr__(&self) -> String {
        let list = |infos: &[tfuse::TensorInfo]| infos.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        format!("<tfuse.Model ({}) -> ({})>", list(self.0.inputs()), list(self.0.outputs()))
    }
}

fn gather<'s, 'py>(
    signature: &'s Signature,
    inputs: &Bound<'py, PyAny>,
) -> PyResult<SmallVec<[(&'s str, Input<'py>); 4]>> {
    let input = |(name, value): (Bound<'py, PyAny>, Bound<'py, PyAny>)| {
        let info = signature.input(name.cast::<PyString>()?.to_str()?).map_err(raise)?;
        Ok((info.name(), Input::new(&value, info)?))
    };
    if let Ok(dict) = inputs.cast::<PyDict>() {
        return dict.iter().map(input).collect();
    }
    match inputs.cast::<PyMapping>() {
        Ok(mapping) => mapping.items()?.iter().map(|item| input(item.extract()?)).collect(),
        Err(_) => {
            Err(PyTypeError::new_err(format!("expected a dict of inputs by name, not {}", inputs.get_type().name()?)))
        }
    }
}

fn limits<'a>(start: Instant, timeout: Option<f64>, memory_limit: Option<i64>) -> PyResult<RunOptions<'a>> {
    let mut options = RunOptions::new();
    if let Some(seconds) = timeout {
        if seconds.is_nan() || seconds < 0.0 {
            return Err(raise(format_args!("timeout must be a number of seconds, not {seconds}")));
        }
        // A time too far off for the clock is no deadline.
        if let Some(deadline) = Duration::try_from_secs_f64(seconds).ok().and_then(|wait| start.checked_add(wait)) {
            options = options.deadline(deadline);
        }
    }
    if let Some(bytes) = memory_limit {
        options = options.memory_limit(positive("memory_limit", bytes)?);
    }
    Ok(options)
}
