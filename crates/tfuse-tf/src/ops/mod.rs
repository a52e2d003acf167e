//! The lowering of each TensorFlow op, by family.

mod array;
mod boxes;
mod calls;
mod cells;
mod codecs;
pub mod control;
mod ctc;
mod dataflow;
mod datasets;
mod fused;
mod gradients;
mod hashing;
mod image;
mod linalg;
pub mod lists;
mod math;
mod nn;
mod parsing;
mod quantized;
mod ragged;
mod random;
mod refused;
mod results;
mod scatter;
mod search;
mod segments;
mod signal;
mod sources;
mod sparse;
mod special;
mod strings;
mod tables;
mod tensor_arrays;
mod variables;

pub use refused::{is_forbidden, why_refused};
pub use variables::read_variable;

/// What most lowerings need.
mod prelude {
    pub use crate::import::{DeclaredShape, Import};
    pub use tfuse_ir::{Type, Value};
    pub use tfuse_macros::tf_op;
    pub use tfuse_tensor::{DType, Result, Tensor, bail, ensure, unsupported};
}
