//! `tfuse.Model`.

use crate::error::raise;
use crate::inputs::Input;
use crate::interrupt::Interrupt;
use crate::load::Origin;
use crate::{info, outputs};
use itertools::Itertools;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};
use smallvec::SmallVec;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tfuse::{RunOptions, Signature};

pub fn positive(name: &str, value: i64) -> PyResult<usize> {
    let checked = usize::try_from(value).ok().filter(|&value| value > 0);
    checked.ok_or_else(|| raise(format_args!("{name} must be at least 1, not {value}")))
}

/// A compiled model. Many threads may call it at once.
#[pyclass(module = "tfuse", frozen, weakref)]
pub struct Model {
    model: Arc<tfuse::Model>,
    origin: Origin,
    /// The keys of the default signature's results, which are made and hashed once.
    output_names: OnceLock<Vec<Py<PyString>>>,
}

impl Model {
    pub fn new(model: tfuse::Model, origin: Origin) -> Self {
        Self { model: Arc::new(model), origin, output_names: OnceLock::new() }
    }

    pub fn shared(&self) -> Arc<tfuse::Model> {
        Arc::clone(&self.model)
    }
}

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
        let (py, options) = (inputs.py(), limits(timeout, memory_limit)?);
        let (signature, known_names) = match signature {
            Some(key) => (py.detach(|| self.model.signature(key)).map_err(raise)?, &OnceLock::new()),
            None => (self.model.default_signature(), &self.output_names),
        };
        let (mut given, mut views) = (Given::new(), SmallVec::<[_; 4]>::new());
        gather(signature, inputs, &mut given)?;
        for (name, input) in &given {
            views.push((*name, input.view()?));
        }

        let interrupt = Interrupt::new();
        let is_interrupted = || interrupt.poll();
        let views = views.drain(..);
        let outputs = py.detach(|| signature.run_with(views, options.cancel_when(&is_interrupted)));
        interrupt.finish()?;

        let (mut outputs, arrays) = (outputs.map_err(raise)?, PyDict::new(py));
        let keys =
            known_names.get_or_init(|| outputs.iter().map(|(name, _)| PyString::new(py, name).unbind()).collect());
        for (key, (name, tensor)) in keys.iter().zip(outputs.drain()) {
            arrays.set_item(key.bind(py), outputs::to_array(py, name, tensor)?)?;
        }
        Ok(arrays)
    }

    /// Scores the rows of a pyarrow table, or of a pandas or Polars frame, and returns one of the same kind.
    #[pyo3(signature = (table, signature=None, **options))]
    #[pyo3(text_signature = "($self, table, signature=None, *, keep=None, map=None, read_files=None, binary=None, \
                             batch_size=None)")]
    fn score<'py>(
        this: &Bound<'py, Self>,
        table: &Bound<'py, PyAny>,
        signature: Option<&str>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("tfuse._tables")?.call_method("score", (this, table, signature), options)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Origin { choices, version, path, nanoseconds, files } = &self.origin;
        py.import("tfuse._pickling")?.call_method1("reduce", (choices.clone(), version, path, nanoseconds, files))
    }

    /// The inputs of `run`, by name.
    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        info::by_name(py, self.model.inputs())
    }

    /// The outputs of `run`, by name.
    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        info::by_name(py, py.detach(|| self.model.outputs()))
    }

    /// The keys of the model's signatures, sorted.
    #[getter]
    fn signatures(&self) -> Vec<&str> {
        self.model.signature_keys().collect()
    }

    /// The version that was taken from a folder of numbered versions, or `None`.
    #[getter]
    fn version(&self) -> Option<u64> {
        self.origin.version
    }

    /// The SavedModel's folder or the GraphDef's file. For `tfuse.spark`.
    #[getter]
    fn _path(&self) -> &Path {
        &self.origin.path
    }

    /// How many programs the model has compiled so far. For tfuse's own tests.
    #[getter]
    fn _compilations(&self) -> usize {
        tfuse::internal::compilations(&self.model)
    }

    fn __repr__(&self) -> String {
        let list = |infos: &[tfuse::TensorInfo]| infos.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        format!("<tfuse.Model ({}) -> ({})>", list(self.model.inputs()), list(self.model.outputs()))
    }
}

type Given<'s, 'py> = SmallVec<[(&'s str, Input<'py>); 4]>;

/// Fills a list in place: moving one takes a noticeable part of a small call.
fn gather<'s, 'py>(signature: &'s Signature, inputs: &Bound<'py, PyAny>, given: &mut Given<'s, 'py>) -> PyResult<()> {
    let mut add = |(name, value): (Bound<'py, PyAny>, Bound<'py, PyAny>)| {
        let info = signature.input(name.cast::<PyString>()?.to_str()?).map_err(raise)?;
        given.push((info.name(), Input::new(&value, info)?));
        Ok(())
    };
    if let Ok(dict) = inputs.cast::<PyDict>() {
        return dict.iter().try_for_each(add);
    }
    match inputs.cast::<PyMapping>() {
        Ok(mapping) => mapping.items()?.iter().try_for_each(|item| add(item.extract()?)),
        Err(_) => {
            let keys = signature.inputs().iter().map(|input| format!("'{}': ...", input.name())).join(", ");
            let given = inputs.get_type().name()?;
            Err(PyTypeError::new_err(format!("expected a dict of inputs by name, as in {{{keys}}}, not {given}")))
        }
    }
}

fn limits<'a>(timeout: Option<f64>, memory_limit: Option<i64>) -> PyResult<RunOptions<'a>> {
    let mut options = RunOptions::new();
    if let Some(seconds) = timeout {
        if seconds.is_nan() || seconds < 0.0 {
            return Err(raise(format_args!("timeout must be a number of seconds, not {seconds}")));
        }
        // A time too far off for the clock is no deadline.
        if let Some(deadline) =
            Duration::try_from_secs_f64(seconds).ok().and_then(|wait| Instant::now().checked_add(wait))
        {
            options = options.deadline(deadline);
        }
    }
    if let Some(bytes) = memory_limit {
        options = options.memory_limit(positive("memory_limit", bytes)?);
    }
    Ok(options)
}
