//! Dropping the nodes that nothing needs.

use crate::{Block, Effect, Function};
use std::mem::take;

struct Live {
    values: Vec<bool>,
    symbols: Vec<bool>,
}

impl Function {
    /// Drops each node that writes nothing and defines no value or symbol that is used.
    pub fn prune(&mut self) {
        let mut live = Live { values: vec![false; self.value_count()], symbols: vec![false; self.symbol_count()] };
        let mut body = take(&mut self.body);
        self.prune_block(&mut body, &mut live);
        self.body = body;
    }

    fn prune_block(&mut self, block: &mut Block, live: &mut Live) {
        block.results.iter().for_each(|value| live.values[value.index()] = true);
        block.nodes.reverse();
        block.nodes.retain(|&id| {
            let node = &self[id];
            let needed = node.outputs.iter().any(|value| live.values[value.index()])
                || node.defines.iter().any(|symbol| live.symbols[symbol.index as usize])
                || self.effect(node) == Effect::Writes;
            if needed {
                node.inputs.iter().for_each(|value| live.values[value.index()] = true);
                self.for_each_symbol(node, &mut |symbol| live.symbols[symbol.index as usize] = true);
                let mut regions = take(&mut self[id].regions);
                regions.iter_mut().for_each(|region| self.prune_block(region, live));
                self[id].regions = regions;
            }
            needed
        });
        block.nodes.reverse();
    }
}
