//! The nodes that an endpoint reaches.

use super::Graph;
use crate::endpoint::Endpoint;
use crate::import::{Body, TensorName, functions_named_by};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfuse_format::proto::NodeDef;
use tfuse_tensor::Result;

impl Graph {
    /// The nodes behind an endpoint's outputs, and all the nodes of the functions that those name.
    pub(crate) fn reachable_nodes(&self, endpoint: &Endpoint) -> Result<Vec<&NodeDef>> {
        let body = Body::new(self.nodes())?;
        let key = |name: TensorName| (name.node.to_owned(), name.index);
        let fed: FxHashSet<_> = endpoint.inputs.iter().map(|port| key(TensorName::parse(&port.tensor))).collect();
        let mut pending = endpoint.outputs.iter().map(|port| &port.tensor).chain(&endpoint.targets).collect_vec();
        let (mut seen, mut nodes) = (vec![false; body.nodes.len()], Vec::new());
        while let Some(tensor) = pending.pop() {
            let name = TensorName::parse(tensor);
            let position = body.position(name.node)?;
            if (name.is_control || !fed.contains(&key(name))) && !std::mem::replace(&mut seen[position], true) {
                nodes.push(&body.nodes[position]);
                pending.extend(&body.nodes[position].input);
            }
        }
        let (mut called, mut next) = (FxHashSet::default(), 0);
        while let Some(&node) = nodes.get(next) {
            next += 1;
            for name in functions_named_by(node) {
                nodes.extend(if called.insert(name) { self.function_nodes(name)? } else { &[] });
            }
        }
        Ok(nodes)
    }
}
