//! TensorFlow's protocol buffer messages, generated from the schemas in `proto/`.

#![allow(clippy::large_enum_variant)]

pub use prost::Message;
pub use prost_types::Any;

include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
