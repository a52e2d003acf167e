//! The shapes of tensors. Those of imported nodes are inferred only once something asks.

use super::{Node, Nodes, Source};
use crate::error::Result;
use rustc_hash::FxHashSet;
use tfuse_tf::{Known, infer_outputs};

impl Nodes {
    pub fn known(&mut self, source: Source) -> Known {
        self.infer(source.node);
        self.known_so_far(source)
    }

    /// Adds to what is known of a shape. The nodes that were inferred from it stay as they are.
    pub fn refine(&mut self, source: Source, shape: &Option<Vec<Option<usize>>>) -> Result<()> {
        self.infer(source.node);
        let known = self.all[source.node].known.get_or_insert_default();
        known.resize(known.len().max(source.output + 1), Known::default());
        Ok(known[source.output].merge_shape(shape)?)
    }

    pub(super) fn infer_draft(&mut self, node: &Node) -> Result<Vec<Known>> {
        node.inputs.iter().for_each(|source| self.infer(source.node));
        self.infer_alone(node)
    }

    fn known_so_far(&self, source: Source) -> Known {
        self.all[source.node].known.as_ref().and_then(|known| known.get(source.output)).cloned().unwrap_or_default()
    }

    fn infer_alone(&self, node: &Node) -> Result<Vec<Known>> {
        let inputs: Vec<_> = node.inputs.iter().map(|&source| self.known_so_far(source)).collect();
        Ok(infer_outputs(&node.def, &inputs, self.versions.producer)?)
    }

    /// Depth first, with a stack of its own. Nothing is known of what comes around a loop.
    fn infer(&mut self, root: usize) {
        let (mut pending, mut opened) = (vec![root], FxHashSet::default());
        while let Some(&id) = pending.last() {
            let node = &self.all[id];
            if node.known.is_none() && opened.insert(id) {
                pending.extend(node.inputs.iter().map(|source| source.node).filter(|input| !opened.contains(input)));
                continue;
            }
            pending.pop();
            if node.known.is_none() {
                // A fault in an imported node matters only to a run that reaches it.
                let mut known = self.infer_alone(node).unwrap_or_default();
                known.resize(known.len().max(node.recorded.len()), Known::default());
                known.iter_mut().zip(&node.recorded).for_each(|(known, shape)| _ = known.merge_shape(shape));
                self.all[id].known = Some(known);
            }
        }
    }
}
