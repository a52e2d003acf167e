//! `tfuse.Error`.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use std::fmt::Display;

pyo3::create_exception!(tfuse, Error, PyException, "A model cannot be loaded, or a call cannot be answered.");

#[cold]
pub fn raise(error: impl Display) -> PyErr {
    Error::new_err(format!("{error:#}"))
}
