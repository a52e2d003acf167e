//! `tfuse.TensorInfo`.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

/// An input or an output of a model.
#[pyclass(module = "tfuse", frozen, eq)]
#[derive(PartialEq)]
pub struct TensorInfo(tfuse::TensorInfo);

pub fn by_name<'py>(py: Python<'py>, infos: &[tfuse::TensorInfo]) -> PyResult<Bound<'py, PyDict>> {
    infos.iter().map(|info| (info.name(), TensorInfo(info.clone()))).into_py_dict(py)
}

#[pymethods]
impl TensorInfo {
    /// The name that calls use.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The tensor's name in the graph.
    #[getter]
    fn tensor_name(&self) -> &str {
        self.0.tensor_name()
    }

    /// The NumPy dtype, which for strings is `object`.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        crate::helpers(py)?.call_method1("dtype_named", (self.0.dtype().name(),))
    }

    /// A size or `None` for each dimension, or `None` if even the rank is open.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.0.shape().map(|shape| PyTuple::new(py, shape)).transpose()
    }

    /// Whether this is an input that a call may leave out.
    #[getter]
    fn optional(&self) -> bool {
        self.0.is_optional()
    }

    fn __repr__(&self) -> String {
        format!("<{}>", self.0)
    }
}
