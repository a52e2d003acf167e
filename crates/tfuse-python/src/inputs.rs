//! From Python's values to a call's inputs.

use crate::arrays::Dense;
use crate::error::raise;
use numpy::PyArrayDyn;
use numpy::prelude::*;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use tfuse::{Bytes, DType, Tensor, TensorInfo, TensorView};
use tfuse_tensor::dispatch;

pub enum Input<'py> {
    InPlace(Dense<'py>),
    Converted(Tensor),
}

impl<'py> Input<'py> {
    pub fn new(value: &Bound<'py, PyAny>, info: &TensorInfo) -> PyResult<Self> {
        let blame = |error| blame(value.py(), error, info);
        if info.dtype() == DType::String {
            return strings(value).map(Self::Converted).map_err(blame);
        }
        let array = Dense::new(value).map_or_else(|| make_dense(value, info.dtype()).map_err(blame), Ok)?;
        if array.dtype == info.dtype() && array.dtype.is_number() {
            return Ok(Self::InPlace(array));
        }
        let tensor = Tensor::from_bytes(array.dtype, array.shape(), array.bytes());
        tensor.and_then(|tensor| tfuse::internal::convert(tensor, info)).map(Self::Converted).map_err(raise)
    }

    pub fn into_tensor(self) -> PyResult<Tensor> {
        match self {
            Self::InPlace(array) => Tensor::from_bytes(array.dtype, array.shape(), array.bytes()).map_err(raise),
            Self::Converted(tensor) => Ok(tensor),
        }
    }

    pub fn view(&self) -> PyResult<TensorView<'_>> {
        let borrow = || match self {
            Self::InPlace(array) => {
                Ok(dispatch!(numbers, array.dtype, T => TensorView::new(array.shape(), array.numbers::<T>())))
            }
            Self::Converted(tensor) => Ok(Ok(tensor.into())),
        };
        borrow().map_err(|error: tfuse_tensor::Error| raise(error))?.map_err(raise)
    }
}

/// Makes a complaint about a value into a `tfuse.Error` that names the input.
fn blame(py: Python<'_>, error: PyErr, info: &TensorInfo) -> PyErr {
    if error.is_instance_of::<PyValueError>(py)
        || error.is_instance_of::<PyTypeError>(py)
        || error.is_instance_of::<PyOverflowError>(py)
    {
        return raise(format_args!("input '{}': {}", info.name(), error.value(py)));
    }
    error
}

fn make_dense<'py>(value: &Bound<'py, PyAny>, dtype: DType) -> PyResult<Dense<'py>> {
    let py = value.py();
    let array = crate::helpers(py)?.call_method1(intern!(py, "numbers"), (value, dtype.name()))?;
    Dense::new(&array).ok_or_else(|| PyValueError::new_err(format!("expected an array of {dtype}")))
}

fn strings(value: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    let py = value.py();
    let array = match value.cast::<PyArrayDyn<Py<PyAny>>>() {
        Ok(array) if array.is_c_contiguous() && array.is_aligned() => array.clone(),
        _ => crate::helpers(py)?.call_method1(intern!(py, "objects"), (value,))?.cast_into()?,
    };
    // One buffer for all of them saves an allocation for each.
    let (mut text, mut ranges) = (Vec::new(), Vec::with_capacity(array.len()));
    for item in array.try_readonly()?.as_slice()? {
        let start = text.len();
        text.extend_from_slice(string(item.bind(py))?);
        ranges.push(start..text.len());
    }
    let text = Bytes::from(text);
    Tensor::new(array.shape(), ranges.into_iter().map(|range| text.slice(range)).collect()).map_err(raise)
}

fn string<'a>(item: &'a Bound<'_, PyAny>) -> PyResult<&'a [u8]> {
    if let Ok(bytes) = item.cast::<PyBytes>() {
        return Ok(bytes.as_bytes());
    }
    match item.cast::<PyString>() {
        Ok(text) => Ok(text.to_str()?.as_bytes()),
        Err(_) => Err(PyTypeError::new_err(format!("expected string (bytes or str), not {}", item.get_type().name()?))),
    }
}
