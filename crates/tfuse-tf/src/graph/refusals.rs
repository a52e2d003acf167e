//! What in an endpoint is not supported.

use super::Graph;
use super::state::State;
use crate::endpoint::Endpoint;
use crate::import::Phase;
use itertools::Itertools;
use std::fmt;
use tfuse_ir::{Function, Node, Op};
use tfuse_tensor::{Error, Result};

/// One reason for which tfuse cannot run an endpoint, with a node that shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub op: String,
    pub node: String,
    pub reason: String,
}

impl Refusal {
    pub(super) fn of(node: &Node) -> Option<Self> {
        Self::of_failure(node, true)
    }

    fn of_failure(node: &Node, is_unsupported: bool) -> Option<Self> {
        let Op::Fail(failure) = &node.op else { return None };
        (failure.unsupported == is_unsupported).then(|| Self::at(node, &failure.message))
    }

    fn at(node: &Node, reason: impl fmt::Display) -> Self {
        let [op, node] = [node.origin.op(), node.origin.node()].map(|text| text.unwrap_or_default().to_owned());
        Self { op, node, reason: reason.to_string() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node '{}' ({}): {}", self.node, self.op, self.reason)
    }
}

pub(super) fn refuse(refusals: &[Refusal]) -> Result<()> {
    match refusals {
        [] => Ok(()),
        [only] => Err(Error::unsupported(only)),
        _ => Err(Error::unsupported(format_args!("the model cannot run:\n  {}", refusals.iter().format("\n  ")))),
    }
}

impl Graph {
    /// Everything that stops an endpoint from running.
    pub fn refusals(&self, endpoint: &Endpoint) -> Result<Vec<Refusal>> {
        Ok(self.refusals_in(&self.lower_as_declared(endpoint, Phase::Serving)?))
    }

    /// The nodes of an endpoint at which TensorFlow would fail too.
    pub fn failures(&self, endpoint: &Endpoint) -> Result<Vec<Refusal>> {
        let (function, mut failures) = (self.lower_as_declared(endpoint, Phase::Serving)?, Vec::new());
        function.walk(&function.body, &mut |node| {
            failures.extend(Refusal::of_failure(node, false));
            let Op::Const(handles) = &node.op else { return };
            for state in State::behind(&handles.0) {
                let State::Variable(variable) = state else { continue };
                failures.extend(variable.value().err().map(|error| Refusal::at(node, error)));
            }
        });
        Ok(failures)
    }

    pub(super) fn refusals_in(&self, function: &Function) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        function.walk(&function.body, &mut |node| refusals.extend(self.refusal_at(node)));
        refusals.into_iter().unique_by(|refusal| (refusal.op.clone(), refusal.reason.clone())).collect()
    }

    /// A node that was not lowered, or that stands for state which could not be restored.
    pub(super) fn refusal_at(&self, node: &Node) -> Option<Refusal> {
        match &node.op {
            Op::Const(handles) => State::behind(&handles.0).find_map(|state| self.unrestored.get(&state.id()).cloned()),
            _ => Refusal::of(node),
        }
    }
}
