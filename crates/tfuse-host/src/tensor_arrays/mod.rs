//! TensorFlow 1's mutable containers. A call makes its own, so calls share nothing.
//!
//! Their handles are variants, since a resource is state that outlives a call.

mod array;
mod ops;
mod stack;

pub use ops::{ArrayOp, NewArray};
pub use stack::StackOp;

use parking_lot::Mutex;
use std::sync::Arc;
use tfuse_eval::layout::tensor_of;
use tfuse_tensor::{DType, Object, Result, Tensor};

/// What is known of a shape: `None` for an unknown rank or size.
pub type Pattern = Option<Vec<Option<usize>>>;

fn handle_to<T: Send + 'static>(container: T) -> Result<Tensor> {
    tensor_of(DType::Variant, &[], vec![Object::new(Arc::new(Mutex::new(container)))])
}
