//! When the interpreter lets go of each value.

use tfuse_ir::{Block, Function, NodeId, Op, Value, Values};

#[derive(Clone, Default)]
pub(crate) struct Releases {
    /// The inputs that the node is the last to use, and so takes over.
    pub before: Values,
    /// Its unused outputs, and the outer values that its regions are the last to use.
    pub after: Values,
}

/// What to release around each node, by index.
pub(crate) fn releases(function: &Function) -> Vec<Releases> {
    let mut liveness = Liveness {
        function,
        releases: vec![Releases::default(); function.node_count()],
        depths: vec![0; function.value_count()],
        live: vec![false; function.value_count()],
    };
    liveness.block(&function.body, 0, 0);
    liveness.releases
}

/// The values that a block's parameters and nodes define.
pub(crate) fn locals<'a>(function: &'a Function, block: &'a Block) -> impl Iterator<Item = &'a Value> {
    block.params.iter().chain(block.nodes.iter().flat_map(|&id| &function[id].outputs))
}

/// A walk from the last node to the first, on which the first use met is the last one run.
struct Liveness<'a> {
    function: &'a Function,
    releases: Vec<Releases>,
    /// How many regions lie around each value's definition.
    depths: Vec<usize>,
    live: Vec<bool>,
}

impl Liveness<'_> {
    /// Returns the outer values that nothing after the block uses. Those from outside the innermost loop, whose
    /// regions are at `loop_depth`, are needed again on its next turn, so no node inside releases them.
    fn block(&mut self, block: &Block, depth: usize, loop_depth: usize) -> Vec<Value> {
        locals(self.function, block).for_each(|value| self.depths[value.index()] = depth);
        let mut last_used = Vec::new();
        self.mark(&block.results, loop_depth, &mut last_used);
        for &id in block.nodes.iter().rev() {
            self.node(id, depth, loop_depth, &mut last_used);
        }
        // The next branch of a Case starts from the same state.
        last_used.iter().for_each(|value| self.live[value.index()] = false);
        last_used.retain(|value| self.depths[value.index()] < depth);
        last_used
    }

    fn node(&mut self, id: NodeId, depth: usize, loop_depth: usize, last_used: &mut Vec<Value>) {
        let node = &self.function[id];
        let inner_loop_depth = if matches!(node.op, Op::While | Op::Scan(_)) { depth + 1 } else { loop_depth };
        let captured: Vec<_> =
            node.regions.iter().flat_map(|region| self.block(region, depth + 1, inner_loop_depth)).collect();
        let mut after = self.mark(&captured, loop_depth, last_used);
        after.extend(node.outputs.iter().copied().filter(|output| !self.live[output.index()]));
        self.releases[id.index()] = Releases { before: self.mark(&node.inputs, loop_depth, last_used), after };
    }

    /// Notes uses, and returns the values that can be released after them.
    fn mark(&mut self, used: &[Value], loop_depth: usize, last_used: &mut Vec<Value>) -> Values {
        let known = last_used.len();
        last_used.extend(used.iter().filter(|value| !std::mem::replace(&mut self.live[value.index()], true)));
        last_used[known..].iter().copied().filter(|value| self.depths[value.index()] >= loop_depth).collect()
    }
}
