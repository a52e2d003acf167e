//! From an endpoint to a program, by way of the graph IR.
//!
//! A node whose core ops have no builtin form is imported again, whole, so that it can be a Flex op or be named in the
//! error. One that was kept for a builtin op that then refuses it is imported again as core ops.

use crate::graph::{Code, Program};
use crate::lower::{State, has_builtin, lower};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_ir::{Function, Origin};
use tfuse_tensor::{Result, traced};
use tfuse_tf::{Endpoint, Graph};

/// Tells a node from all others, and each inlined copy of it from the rest.
fn path(origin: &Origin) -> String {
    std::iter::successors(Some(origin), |origin| origin.caller()).filter_map(Origin::node).join("\n")
}

pub fn translate(graph: &Graph, endpoint: &Endpoint, state: &State) -> Result<(Function, Program)> {
    // For each node, why its core ops failed.
    let mut causes: FxHashMap<String, String> = FxHashMap::default();
    let mut unfit: FxHashSet<String> = FxHashSet::default();
    loop {
        let keep = |origin: &Origin| {
            let is_preferred = origin.op().is_some_and(has_builtin);
            (is_preferred && !unfit.contains(&path(origin)))
                || (!causes.is_empty() && causes.contains_key(&path(origin)))
        };
        let function = traced!("import"; graph.import_keeping(endpoint, &keep))?;
        let function = traced!("optimize"; tfuse_opt::run_passes(function, tfuse_opt::NEUTRAL_PASSES, None))?.function;
        let mut program = lower(&function, state);
        let known = causes.len() + unfit.len();
        program.body.try_for_each_block(&mut |block| {
            for operator in &mut block.operators {
                let path = || path(&operator.origin);
                match &mut operator.code {
                    Code::Builtin(_) => {}
                    Code::Fault(cause) => cause.clone_from(causes.entry(path()).or_insert_with(|| cause.clone())),
                    Code::Foreign(node, cause) => {
                        unfit.extend(has_builtin(&node.op).then(path));
                        causes.get(&path()).into_iter().for_each(|first| cause.clone_from(first));
                    }
                }
            }
            Ok(())
        })?;
        if causes.len() + unfit.len() == known {
            return Ok((function, program));
        }
    }
}
