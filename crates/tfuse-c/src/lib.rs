//! Internal to tfuse: the inference part of TensorFlow's C API. The headers in `include/` are what is public.
//!
//! `api` has the exported functions, which are safe code: `boundary` turns C's pointers into their arguments.

mod api;
mod attrs;
#[allow(unsafe_code)]
mod boundary;
mod dtype;
mod eager;
mod engine;
mod error;
mod graph;
mod handle;
mod library;
mod session;
mod signature;
mod tensor;
mod text;
