//! The exported functions.

// A `Box` is how a function takes over an object from its caller.
#![allow(clippy::boxed_local)]

mod attr_getters;
mod attr_setters;
mod checkpoint;
mod describe;
mod devices;
mod eager;
mod function;
mod graph;
mod handle;
mod import;
mod named_session;
mod operation;
mod refused;
mod registry;
mod session;
mod status;
mod tensor;

/// What most of them need.
mod prelude {
    pub use crate::boundary::{Buffer, Out, Outs, Released, StatusOut};
    pub use crate::dtype::DataType;
    pub(crate) use crate::error::{Error, Result, decode, ensure, fail};
    pub use crate::graph::{Graph, Operation, Port};
    pub use crate::tensor::Tensor;
    pub use std::ffi::c_char;
    pub use std::sync::Arc;
    pub use tfuse_macros::c_function;
}

/// `delete! { TF_DeleteStatus: Box<Status> }` exports a function that frees an object, and ignores null.
macro_rules! delete {
    ($($name:ident: $owned:ty),+ $(,)?) => {$(
        #[c_function]
        fn $name(_object: $owned) {}
    )+};
}

use delete;
