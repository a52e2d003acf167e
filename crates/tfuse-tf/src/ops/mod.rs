//! The lowering of each TensorFlow op, by family.

mod array;
mod calls;
mod gradients;
mod math;
mod nn;
mod sources;
mod tables;
mod variables;

pub use variables::read_variable;

/// What most lowerings need.
mod prelude {
    pub use crate::import::{DeclaredShape, Import};
    pub use tfuse_ir::{Type, Value};
    pub use tfuse_macros::tf_op;
    pub use tfuse_tensor::{DType, Result, Tensor, bail, ensure, unsupported};
}
