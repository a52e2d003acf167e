//! The lowering of each TensorFlow op, by family.

mod array;
mod calls;
pub mod control;
mod gradients;
mod hashing;
pub mod lists;
mod math;
mod nn;
mod parsing;
mod sources;
mod tables;
mod variables;
mod scatter;

pub use variables::read_variable;

/// What most lowerings need.
mod prelude {
    pub use crate::import::{DeclaredShape, Import};
    pub use tfuse_ir::{Type, Value};
    pub use tfuse_macros::tf_op;
    pub use tfuse_tensor::{DType, Result, Tensor, bail, ensure, unsupported};
}
