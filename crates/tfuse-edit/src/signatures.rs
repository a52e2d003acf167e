//! The tensors that signatures name.

use crate::body::Links;
use crate::document::Document;
use crate::nodes::{INFERRED_SHAPES, attribute, shape};
use anyhow::{Context, Result};
use itertools::Itertools;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_format::proto::{SignatureDef, TensorInfo};
use tfuse_format::shape_from_proto;

pub const DEFAULT_KEY: &str = "serving_default";

/// A signature for `Predict`, from its inputs and outputs by key.
pub fn signature(inputs: Vec<(String, TensorInfo)>, outputs: Vec<(String, TensorInfo)>) -> SignatureDef {
    let (inputs, outputs) = (inputs.into_iter().collect(), outputs.into_iter().collect());
    SignatureDef { inputs, outputs, method_name: "tensorflow/serving/predict".into(), ..SignatureDef::default() }
}

/// The names of the dense tensors behind an input or an output.
pub fn tensors_of(info: &TensorInfo) -> Vec<String> {
    match &info.encoding {
        Some(Encoding::Name(name)) => vec![name.clone()],
        Some(Encoding::CooSparse(sparse)) => {
            [&sparse.indices_tensor_name, &sparse.values_tensor_name, &sparse.dense_shape_tensor_name]
                .map(String::clone)
                .into()
        }
        Some(Encoding::CompositeTensor(composite)) => composite.components.iter().flat_map(tensors_of).collect(),
        None => Vec::new(),
    }
}

/// A key that Python can pass by name: `dense/Relu:0` gives `dense_Relu`.
pub fn key_for(tensor: &str) -> String {
    let key = tensor.trim_end_matches(":0").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if key.starts_with(|c: char| c.is_ascii_alphabetic()) { key } else { format!("tensor_{key}") }
}

impl Document {
    /// Every tensor of every signature.
    pub(crate) fn signature_tensors(&self) -> Vec<String> {
        let signatures = self.meta.signature_def.values();
        signatures.flat_map(|it| it.outputs.values().chain(it.inputs.values())).flat_map(tensors_of).collect()
    }

    /// Some of the graph's tensors, with the shapes that follow from those of its placeholders.
    pub(crate) fn describe(&self, tensors: &[String]) -> Result<Vec<TensorInfo>> {
        let (ops, graph) = (self.ops(), self.load_from(None)?);
        let links = Links::new(&self.nodes, &ops);
        let inferred = graph.endpoint(None, None, Some(tensors)).and_then(|endpoint| graph.inferred_outputs(&endpoint));
        let inferred = inferred.into_iter().flatten().map(|port| (port.name, port.shape)).into_group_map();
        let describe = |tensor: &String| {
            let (node, index) = links.find(tensor).map(|(node, index)| (&self.nodes[node], index))?;
            let slots = ops.outputs(node).with_context(|| format!("the outputs of the op {} are unknown", node.op))?;
            let slot = slots.get(index).with_context(|| format!("node '{}' has {} outputs", node.name, slots.len()))?;
            let recorded = || match attribute(node, INFERRED_SHAPES)? {
                Value::List(list) => shape_from_proto(list.shape.get(index)?).ok()?,
                _ => None,
            };
            let sizes = inferred.get(tensor).and_then(|shapes| shapes[0].clone()).or_else(recorded);
            let encoding = Some(Encoding::Name(format!("{}:{index}", node.name)));
            anyhow::Ok(TensorInfo { encoding, dtype: slot.dtype, tensor_shape: Some(shape(sizes.as_deref())) })
        };
        tensors.iter().map(|tensor| describe(tensor).with_context(|| format!("tensor '{tensor}'"))).collect()
    }
}
