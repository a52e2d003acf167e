//! The tensors that a call feeds and fetches.

mod signatures;
mod tensors;

pub use tensors::is_shape_unwritten;

use crate::Graph;
use crate::import::{Phase, TensorName};
use itertools::izip;
use tfuse_tensor::{DType, Dim, Result, Tensor, ensure};

/// Bounds what one input's name can make us allocate.
const MAX_UNDECLARED_OUTPUTS: usize = 4096;

/// A tensor of the graph, under the name that callers know it by.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    /// Such as `dense/BiasAdd:0`.
    pub tensor: String,
    pub dtype: DType,
    pub shape: Option<Vec<Option<usize>>>,
    /// For an input that is a variable's handle, the shape of the variable.
    pub contents: Option<Vec<Option<usize>>>,
    /// For an input that a call may leave out.
    pub fallback: Option<Fallback>,
}

/// What takes the place of an input that a call leaves out.
#[derive(Clone, Debug)]
pub enum Fallback {
    /// The graph computes the tensor, or another input feeds it.
    Unfed,
    Value(Tensor),
}

#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    /// Sorted by name.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Nodes that run for their effects.
    pub targets: Vec<String>,
}

impl Port {
    /// A port that goes by its tensor's name.
    pub fn new(tensor: &str, dtype: DType, shape: Option<Vec<Option<usize>>>) -> Self {
        Self { name: tensor.to_owned(), tensor: tensor.to_owned(), dtype, shape, contents: None, fallback: None }
    }

    /// The tensor's node and output, which are the same however its name is spelled.
    pub fn source(&self) -> (&str, usize) {
        source(&self.tensor)
    }

    /// Whether this is the named tensor of the graph, as `x` or as `x:0`.
    pub fn is_tensor(&self, tensor: &str) -> bool {
        self.source() == source(tensor)
    }
}

fn source(tensor: &str) -> (&str, usize) {
    let name = TensorName::parse(tensor);
    (name.node, name.index)
}

impl Graph {
    /// The dtypes of a custom op's outputs, as far as the nodes around it show them.
    pub(crate) fn undeclared_outputs(&self, node: &str) -> Result<Vec<DType>> {
        let tensors = tensors::Tensors::of(self)?;
        let read = self.nodes().iter().flat_map(|consumer| &consumer.input).map(|input| source(input));
        let last = read.filter(|&(name, _)| name == node).map(|(_, index)| index).max().unwrap_or(0);
        ensure!(last < MAX_UNDECLARED_OUTPUTS, "a custom op cannot have an output numbered {last}");
        (0..=last).map(|index| tensors.dtype(&format!("{node}:{index}"))).collect()
    }

    /// An endpoint's outputs, with the inferred shape for each that declares none.
    pub fn inferred_outputs(&self, endpoint: &Endpoint) -> Result<Vec<Port>> {
        let mut outputs = endpoint.outputs.clone();
        if outputs.iter().any(|port| port.shape.is_none()) {
            let function = self.lower_as_declared(endpoint, Phase::Serving)?;
            for (port, &result) in izip!(&mut outputs, &function.body.results) {
                let inferred = || Some(function.ty(result).shape.as_ref()?.iter().map(Dim::as_size).collect());
                port.shape = port.shape.take().or_else(inferred);
            }
        }
        Ok(outputs)
    }
}
