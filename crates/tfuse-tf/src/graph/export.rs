//! Importing endpoints that are to be written in another format.

use super::state::State;
use super::{Graph, declared_extents, refusals};
use crate::endpoint::{Endpoint, Fallback};
use crate::import::{Keep, Phase, TensorName};
use itertools::Itertools;
use std::sync::atomic::Ordering::Relaxed;
use tfuse_format::proto::{NodeDef, OpDef};
use tfuse_ir::{Function, Op};
use tfuse_tensor::Result;

/// Each rank that is tried for an input costs an import.
const MAX_TRIED_RANK: usize = 6;
const MAX_TRIED_INPUTS: usize = 8;

impl Graph {
    /// As [`Self::endpoint`]. A file has no optional inputs, so a placeholder that nobody asked for keeps its default.
    pub fn exported_endpoint(
        &self,
        key: Option<&str>,
        feed: Option<&[String]>,
        fetch: Option<&[String]>,
    ) -> Result<Endpoint> {
        let mut endpoint = self.endpoint(key, feed, fetch)?;
        if key.is_none() && feed.is_none() {
            endpoint.inputs.retain(|port| !matches!(port.fallback, Some(Fallback::Unfed)));
        }
        Ok(endpoint)
    }

    /// Gives an input of unknown rank the one rank at which the model can run, if there is just one.
    pub fn settle_ranks(&self, endpoint: &mut Endpoint) {
        let unranked =
            endpoint.inputs.iter().positions(|port| port.shape.is_none()).take(MAX_TRIED_INPUTS).collect_vec();
        for input in unranked {
            let can_run = |rank: &usize| {
                let mut trial = endpoint.clone();
                trial.inputs[input].shape = Some(vec![None; *rank]);
                self.import_keeping(&trial, &|_| false).is_ok_and(|function| {
                    let mut nodes = function.body.nodes.iter().map(|&id| &function[id]);
                    !nodes.any(|node| matches!(&node.op, Op::Fail(failure) if !failure.unsupported))
                })
            };
            let rank = (0..=MAX_TRIED_RANK).filter(can_run).exactly_one().ok();
            endpoint.inputs[input].shape = rank.map(|rank| vec![None; rank]);
        }
    }

    /// Takes all state that these endpoints leave alone to be constant, whatever other signatures do to it.
    pub fn restrict_to(&mut self, endpoints: &[Endpoint]) -> Result<()> {
        let handles = self.resources.lock().values().cloned().collect_vec();
        let states = handles.iter().flat_map(State::behind);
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

    /// Whether each function that has a node like this reads only one tensor of it, and that is an argument's first.
    pub(crate) fn has_one_output_in_functions(&self, node: &NodeDef) -> bool {
        self.functions.keys().all(|name| {
            let nodes = self.function_nodes(name).unwrap_or_default();
            let results = self.function(name).into_iter().flat_map(|function| function.ret.values());
            let read = nodes.iter().flat_map(|other| &other.input).chain(results).map(|name| TensorName::parse(name));
            let own = read.filter(|it| it.node == node.name && !it.is_control);
            let has_node = nodes.iter().any(|other| other.name == node.name && other.op == node.op);
            !has_node || own.clone().all(|it| it.index == 0) && own.map(|it| it.argument).all_equal()
        })
    }

    /// The signature that a SavedModel records for an op that TensorFlow does not have.
    pub(crate) fn custom_op(&self, name: &str) -> Option<&OpDef> {
        self.meta().meta_info_def.as_ref()?.stripped_op_list.as_ref()?.op.iter().find(|op| op.name == name)
    }
}
