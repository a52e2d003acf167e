//! Turning a group of nodes into a cluster.

use super::Pass;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfuse_ir::{Block, Node, NodeId, Op, Value};

impl Pass<'_> {
    /// A cluster of copies of the members and of the views that they read. It takes over their values that are used
    /// outside it. All that it reads is placed; it is not.
    pub(super) fn seal(&mut self, members: &[NodeId]) -> NodeId {
        let mut region = Block::default();
        let mut renamed: FxHashMap<Value, Value> = FxHashMap::default();
        let mut inner_uses: FxHashMap<Value, u32> = FxHashMap::default();
        for &member in members {
            let node = &self.function[member];
            let chains = match node.op.is_view() {
                true => self.views.get(&node.outputs[0]).into_iter().collect_vec(),
                false => node.inputs.iter().filter_map(|&input| self.view(input)).collect(),
            };
            let sources = chains.iter().map(|view| view.source).collect_vec();
            let nodes = chains.iter().flat_map(|view| view.chain.clone()).chain([member]).collect_vec();
            node.inputs.iter().for_each(|&input| *inner_uses.entry(input).or_default() += 1);
            sources.into_iter().for_each(|source| self.make_dense(source));
            for id in nodes {
                let mut copy = self.function[id].clone();
                let original = copy.outputs.pop().expect("a core op has one result");
                if !renamed.contains_key(&original) {
                    copy.inputs.iter_mut().for_each(|input| *input = *renamed.get(input).unwrap_or(input));
                    let copy = self.function.new_node(copy, [self.function.ty(original).clone()]);
                    renamed.insert(original, self.function[copy].outputs[0]);
                    region.nodes.push(copy);
                }
            }
        }
        let values = members.iter().map(|&member| self.function[member].outputs[0]);
        let outputs: tfuse_ir::Values =
            values.filter(|value| self.uses[value.index()] > inner_uses.get(value).copied().unwrap_or(0)).collect();
        region.results = outputs.iter().map(|output| renamed[output]).collect();

        let is_leader =
            |id: &&NodeId| !self.function[**id].op.is_elementwise() && self.function[**id].op != Op::Cluster;
        let origin = self.function[*members.iter().find(is_leader).unwrap_or(&members[0])].origin.clone();
        self.function.new_node(Node { outputs, regions: vec![region], ..Node::new(Op::Cluster, &[], origin) }, [])
    }
}
