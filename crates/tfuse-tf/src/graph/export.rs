//! Importing endpoints that are to be written in another format.

use super::state::State;
use super::{Graph, declared_extents, refusals};
use crate::endpoint::Endpoint;
use crate::import::{Keep, Phase};
use std::sync::atomic::Ordering::Relaxed;
use tfuse_format::proto::OpDef;
use tfuse_ir::{Function, Op};
use tfuse_tensor::Result;

impl Graph {
    /// Takes all state that these endpoints leave alone to be constant, whatever other signatures do to it.
    pub fn restrict_to(&mut self, endpoints: &[Endpoint]) -> Result<()> {
        let states = self.resources.get_mut().values().flat_map(State::behind);
        states.filter(|state| !self.unrestored.contains_key(&state.id())).for_each(|state| state.set_written(false));
        self.survey(endpoints)
    }

    /// Lowers an endpoint for its declared shapes. The chosen nodes, and those that cannot be lowered before a run,
    /// stay whole as [`crate::Kept`] ops.
    pub fn import_keeping(&self, endpoint: &Endpoint, keep: Keep) -> Result<Function> {
        loop {
            let function = self.lower(endpoint, &declared_extents(endpoint), Phase::Serving, Some(keep))?;
            if self.mark_writes(&function)? {
                continue;
            }
            let mut unrestored = Vec::new();
            function.walk(&function.body, &mut |node| {
                unrestored.extend(self.refusal_at(node).filter(|_| matches!(node.op, Op::Const(_))));
            });
            refusals::refuse(&unrestored)?;
            self.has_served.store(true, Relaxed);
            return Ok(function);
        }
    }

    /// The signature that a SavedModel records for an op that TensorFlow does not have.
    pub(crate) fn custom_op(&self, name: &str) -> Option<&OpDef> {
        self.meta().meta_info_def.as_ref()?.stripped_op_list.as_ref()?.op.iter().find(|op| op.name == name)
    }
}
