//! Internal to tfuse: dtypes, tensors and symbolic dimensions.

mod budget;
mod dim;
mod dtype;
mod error;
#[allow(unsafe_code)]
mod mapped;
#[allow(unsafe_code)]
mod storage;
mod tensor;
mod traced;

pub use budget::Budget;
pub use bytes::Bytes;
pub use dim::{Dim, Formula, Symbol};
pub use dtype::DType;
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use mapped::{map_file, release_pages};
pub use num_complex::{Complex32, Complex64};
pub use storage::{Element, Memory, Object, Plain, bytes_of, bytes_of_mut};
pub use tensor::{MAX_RANK, Shape, Tensor, TensorView, element_count};
pub use traced::{called, record_outcome, tracing};
