//! Internal to tfuse: lowering TensorFlow's graphs to the graph IR.

mod endpoint;
mod graph;
mod import;
mod ops;
mod registry;

pub use endpoint::{Endpoint, Fallback, Port};
pub use graph::{Extent, Graph, INIT_COLLECTION, INIT_SIGNATURE, ModelFolder, Refusal, Saved};
pub use import::{Keep, Kept, Known, NO_BINDINGS, TensorName, TypedNode, functions_named_by, infer_outputs};
pub use registry::{AttributeInfo, OpInfo, supported_ops};
