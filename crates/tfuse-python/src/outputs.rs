//! From a call's outputs to NumPy's arrays.

use crate::arrays;
use crate::error::raise;
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfuse_tensor::{Bytes, DType, Plain, Tensor, dispatch};

/// Up to here, a copy costs less than the two more objects that handing the memory over takes.
const MAX_COPIED_BYTES: usize = 4096;
/// What every version of NumPy takes.
const MAX_RANK: usize = 32;

pub fn to_array<'py>(py: Python<'py>, name: &str, tensor: tfuse::Tensor) -> PyResult<Bound<'py, PyAny>> {
    convert(py, tfuse::internal::unwrap(tensor)).map_err(|error| raise(error.at(format_args!("output '{name}'"))))?
}

fn convert(py: Python<'_>, tensor: Tensor) -> tfuse_tensor::Result<PyResult<Bound<'_, PyAny>>> {
    tfuse_tensor::ensure!(tensor.rank() <= MAX_RANK, "NumPy takes {MAX_RANK} dimensions, not {}", tensor.rank());
    Ok(match tensor.dtype() {
        DType::String => {
            let strings = tensor.as_slice::<Bytes>()?.iter().map(|string| PyBytes::new(py, string).into_any().unbind());
            PyArray1::from_vec(py, strings.collect()).reshape(tensor.shape()).map(Bound::into_any)
        }
        DType::BF16 => plain::<f32>(py, tfuse_eval::cast(&tensor, DType::F32)?)?
            .and_then(|array| crate::helpers(py)?.call_method1("narrowed_to_bfloat16", (array,))),
        dtype => dispatch!([F32, F64, F16, I8, I16, I32, I64, U8, U16, U32, U64, C64, C128, Bool], dtype, T => {
            plain::<T>(py, tensor)?
        }),
    })
}

fn plain<T: Plain + numpy::Element>(
    py: Python<'_>,
    tensor: Tensor,
) -> tfuse_tensor::Result<PyResult<Bound<'_, PyAny>>> {
    if tensor.byte_size() <= MAX_COPIED_BYTES {
        return Ok(Ok(arrays::copied(py, tensor.shape(), tensor.as_slice::<T>()?)));
    }
    Ok(arrays::adopted::<T>(py, tensor))
}
