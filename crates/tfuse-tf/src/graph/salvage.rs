//! Restoring what can be restored. A file often holds state that no signature needs, such as an iterator's.

use super::state::State;
use super::{Graph, Refusal};
use crate::ops::is_forbidden;
use rustc_hash::FxHashMap;
use std::mem::take;
use tfuse_ir::{Effect, Function, Value};
use tfuse_tensor::{Error, Result, Symbol};

impl Graph {
    /// Drops the unsupported nodes and all that depends on them, and notes the state that those would have written.
    pub(super) fn drop_unsupported(&mut self, function: &mut Function) -> Result<()> {
        let mut lost_values = FxHashMap::<Value, Refusal>::default();
        let mut lost_symbols = FxHashMap::<Symbol, Refusal>::default();
        for id in take(&mut function.body.nodes) {
            let node = &function[id];
            let (mut causes, mut states) = (Vec::new(), Vec::new());
            function.for_each_use(node, &mut |value| {
                causes.extend(lost_values.get(&value).cloned());
                states.extend(State::of(function, value));
            });
            causes.extend(states.iter().filter_map(|state| self.unrestored.get(&state.id()).cloned()));
            function.walk_node(node, &mut |node| {
                function.for_each_symbol(node, &mut |symbol| causes.extend(lost_symbols.get(&symbol).cloned()));
                causes.extend(Refusal::of(node));
            });
            if let Some(forbidden) = causes.iter().find(|cause| is_forbidden(&cause.op)) {
                return Err(Error::unsupported(forbidden));
            }
            let Some(cause) = causes.first() else {
                function.body.nodes.push(id);
                continue;
            };
            lost_values.extend(node.outputs.iter().map(|&value| (value, cause.clone())));
            lost_symbols.extend(node.defines.iter().map(|&symbol| (symbol, cause.clone())));
            for state in states.into_iter().filter(|_| function.effect(node) == Effect::Writes) {
                // As a constant, it would vanish from the functions that need it.
                state.set_written(true);
                self.unrestored.insert(state.id(), cause.clone());
            }
        }
        Ok(())
    }
}
