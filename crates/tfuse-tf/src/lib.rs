//! Internal to tfuse: lowering TensorFlow's graphs to the graph IR.

mod endpoint;
mod graph;
mod import;
mod ops;
mod registry;

pub use endpoint::{Endpoint, Fallback, Port};
pub use graph::{Extent, Graph, Refusal};
pub use registry::{AttributeInfo, OpInfo, supported_ops};
