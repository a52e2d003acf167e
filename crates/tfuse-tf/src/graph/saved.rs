//! What a variable or a table holds once the model has loaded.

use super::Graph;
use super::state::State;
use crate::import::{Body, Importer, NO_BINDINGS, Phase, TensorName, Walk};
use tfuse_format::proto::NodeDef;
use tfuse_host::tables::ExportTable;
use tfuse_ir::{HostOp, Op};
use tfuse_tensor::{Budget, DType, Error, Result, Tensor, unsupported};

#[derive(Clone)]
pub struct Saved {
    /// The same for all the nodes that share the state.
    pub id: usize,
    /// A variable's value, or a table's keys and values.
    pub contents: Vec<Tensor>,
}

impl Graph {
    /// The state behind the handle that a node makes.
    pub fn saved_state(&self, node: &NodeDef) -> Result<Saved> {
        let (importer, alone) = (
            Importer::new(Some(self), self.producer_version(), Phase::Loading),
            [NodeDef { input: Vec::new(), ..node.clone() }],
        );
        let fetch = (TensorName::parse(&node.name), DType::Resource);
        let results = Walk::new(&importer, &Body::new(&alone)?, &NO_BINDINGS).lower([fetch], [])?;
        let function = importer.builder.finish(results);
        for &id in &function.body.nodes {
            let Op::Const(handle) = &function[id].op else { continue };
            let Some(state) = State::behind(&handle.0).next() else { continue };
            if let Some(refusal) = self.unrestored.get(&state.id()) {
                return Err(Error::unsupported(refusal));
            }
            let contents = match state {
                State::Variable(variable) => vec![variable.value()?],
                State::Table(_) => ExportTable.run(vec![handle.0.clone()], &Budget::with_memory(usize::MAX))?,
            };
            return Ok(Saved { id: state.id(), contents });
        }
        unsupported!("its contents cannot be read")
    }
}
