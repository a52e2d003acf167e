//! The part of a graph that a run needs.

use super::{Nodes, Source};
use crate::attrs::Attr;
use crate::dtype::DataType;
use crate::engine::Job;
use crate::error::{Result, ensure, fail};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfuse_format::proto::GraphDef;
use tfuse_tensor::DType;
use tfuse_tf::{Endpoint, Port, infer_outputs};

impl Nodes {
    /// The nodes behind these, other than those behind the fed tensors, in the graph's order.
    pub fn reached(&self, roots: impl IntoIterator<Item = usize>, fed: &FxHashSet<Source>) -> Vec<usize> {
        let (mut pending, mut seen) = (roots.into_iter().collect_vec(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                let node = &self.all[id];
                pending.extend(node.inputs.iter().filter(|source| !fed.contains(source)).map(|source| source.node));
                pending.extend(&node.controls);
            }
        }
        seen.into_iter().sorted().collect()
    }

    pub fn job(&self, feeds: &[(Source, DType)], fetches: &[Source], targets: &[usize]) -> Result<Job> {
        let mut fed = FxHashSet::default();
        for &(source, _) in feeds {
            ensure!(fed.insert(source), "the tensor '{}' is fed twice", self.tensor_name(source));
        }
        if let Some(&source) = fetches.iter().find(|source| fed.contains(source)) {
            fail!(InvalidArgument, "the tensor '{}' is both fed and fetched", self.tensor_name(source));
        }
        for source in fetches.iter().chain(&fed) {
            // A run may name a namesake in another graph.
            self.port(source.node, source.output).output()?;
        }
        let computed = fetches.iter().map(|source| source.node);
        let reached = self.reached(computed.chain(targets.iter().copied()), &fed).into_iter().map(|id| &self.all[id]);
        let node = reached.clone().map(|node| self.node_def(node)).collect_vec();
        let constants =
            reached.filter(|node| node.is_built).filter_map(|node| match &node.def.attr.get("value")?.value {
                Some(Attr::Tensor(tensor)) => Some(tensor.string_val.iter().cloned()),
                _ => None,
            });

        let input =
            |&(source, dtype): &(Source, DType)| Port::new(&self.tensor_name(source), dtype, self.declared(source));
        let output_types = fetches.iter().map(|&source| self.dtype(source).base()).collect_vec();
        let output =
            |(&source, dtype): (&Source, &DataType)| Ok(Port::new(&self.tensor_name(source), dtype.held_as()?, None));
        let endpoint = Endpoint {
            inputs: feeds.iter().map(input).collect(),
            outputs: fetches.iter().zip(&output_types).map(output).collect::<Result<_>>()?,
            targets: targets.iter().map(|&id| self.all[id].def.name.clone()).collect(),
        };
        let (library, versions) = (Some(self.library.needed_by(&node)), Some(self.versions.clone()));
        let graph = GraphDef { node, library, versions, ..GraphDef::default() };
        Ok(Job { graph, endpoint, named_files: constants.flatten().collect(), output_types })
    }

    /// A placeholder's shape, for which the first program is compiled.
    fn declared(&self, source: Source) -> Option<Vec<Option<usize>>> {
        let def = Some(&self.all[source.node].def).filter(|def| def.op.starts_with("Placeholder"))?;
        infer_outputs(def, &[], self.versions.producer).ok()?.pop()?.shape
    }
}
