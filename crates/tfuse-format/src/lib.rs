//! Internal to tfuse: TensorFlow's files and op signatures.
//!
//! This crate knows how models, checkpoints and tensors are stored, and nothing of what an op computes.

mod checkpoint;
mod checksum;
mod files;
mod model;
mod op_signatures;
pub mod proto;
mod records;
mod tensors;
mod text;
mod types;
mod whole;

pub use checkpoint::Checkpoint;
pub use files::{Weights, extension, model_path, parent_folder};
pub use model::{GRAPH_VERSION, ModelFile, WARM_UP_FILE, check_graph_version, graph_as_text, is_named_saved_model};
pub use op_signatures::{op_names, op_signature};
pub use records::Records;
pub use tensors::{tensor_from_proto, tensor_to_listed_proto, tensor_to_proto};
pub use text::text_to_binary;
pub use types::{
    REF_OFFSET, dtype_from_proto, dtype_to_proto, full_shape_from_proto, shape_from_proto, shape_to_proto,
};
pub use whole::{Named, Whole};
