//! Reading tensors out of strings.

mod column;
mod example;
mod schema;
mod wire;

pub(crate) use column::sparse_indices;
pub use example::ParseExamples;
pub use schema::{Feature, Filler, Layout, Schema};
