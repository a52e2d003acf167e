//! Reading tensors out of strings.

mod binary;
mod column;
mod csv;
mod example;
mod json;
mod numbers;
mod schema;
mod wire;

pub use binary::{DecodeBase64, DecodeRaw, EncodeBase64, Inflate};
pub(crate) use column::sparse_indices;
pub use csv::DecodeCsv;
pub use example::ParseExamples;
pub use json::DecodeJsonExample;
pub use numbers::StringToNumber;
pub use schema::{Feature, Filler, Layout, Schema};
