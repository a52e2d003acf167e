//! A model with the inputs of a call. `prepare.py` writes the same message.

use std::collections::BTreeMap;
use tfuse_format::proto::{MetaGraphDef, TensorProto};

#[derive(prost::Message)]
pub struct Case {
    /// One without `meta_info_def` stands for a GraphDef.
    #[prost(message, required, tag = "1")]
    pub graph: MetaGraphDef,
    /// A SavedModel's variables and assets, by their paths in its folder.
    #[prost(btree_map = "string, bytes", tag = "2")]
    pub files: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub inputs: BTreeMap<String, TensorProto>,
    /// If there are any, the inputs are named as tensors too.
    #[prost(string, repeated, tag = "4")]
    pub fetch: Vec<String>,
    #[prost(string, optional, tag = "5")]
    pub signature: Option<String>,
}
