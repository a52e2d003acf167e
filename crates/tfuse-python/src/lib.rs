//! The native part of the `tfuse` Python package.

#[allow(unsafe_code)]
mod arrays;
mod calibration;
#[allow(unsafe_code)]
mod capsules;
mod convert;
mod error;
mod flatten;
mod info;
mod inputs;
mod interrupt;
mod load;
mod model;
mod outputs;
mod quantize;
mod score;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::convert::convert;
    #[pymodule_export]
    use crate::error::Error;
    #[pymodule_export]
    use crate::flatten::flatten;
    #[pymodule_export]
    use crate::info::TensorInfo;
    #[pymodule_export]
    use crate::load::{load, load_copy};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::quantize::quantize;
    #[pymodule_export]
    use crate::score::Scorer;

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}

/// The package's Python half, which handles what is rare and easier said in NumPy's own terms.
fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("tfuse._arrays").map(Bound::unbind))?.bind(py))
}
