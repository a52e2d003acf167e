//! The lowering of each TensorFlow op, by family.

mod array;
mod boxes;
mod calls;
mod cells;
mod codecs;
mod ctc;
mod dataflow;
mod declare;
mod strings;
pub mod control;
mod datasets;
mod fused;
mod gradients;
mod hashing;
mod image;
pub mod lists;
mod linalg;
mod math;
mod nn;
mod quantized;
mod parsing;
mod signal;
mod random;
mod refused;
mod sources;
mod special;
mod tables;
mod tensor_arrays;
mod variables;
mod scatter;
mod results;
mod search;
mod segments;
mod sparse;
mod ragged;

pub use refused::{is_forbidden, why_refused};
pub use variables::read_variable;

/// What most lowerings need.
mod prelude {
    pub use crate::import::{DeclaredShape, Import};
    pub use tfuse_ir::{Type, Value};
    pub use tfuse_macros::tf_op;
    pub use tfuse_tensor::{DType, Result, Tensor, bail, ensure, unsupported};
}
