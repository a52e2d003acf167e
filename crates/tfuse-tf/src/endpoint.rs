//! The tensors that a call feeds and fetches.

use tfuse_tensor::DType;

/// A tensor of the graph, under the name that callers know it by.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    /// Such as `dense/BiasAdd:0`.
    pub tensor: String,
    pub dtype: DType,
    pub shape: Option<Vec<Option<usize>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Nodes that run for their effects.
    pub targets: Vec<String>,
}

impl Port {
    /// A port that goes by its tensor's name.
    pub(crate) fn new(tensor: &str, dtype: DType, shape: Option<Vec<Option<usize>>>) -> Self {
        Self { name: tensor.to_owned(), tensor: tensor.to_owned(), dtype, shape }
    }
}

impl crate::Graph {
    pub fn signature_keys(&self) -> Vec<&str> {
        Vec::new()
    }

    pub fn signature(&self, _key: Option<&str>) -> tfuse_tensor::Result<Endpoint> {
        Ok(Endpoint::default())
    }
}
