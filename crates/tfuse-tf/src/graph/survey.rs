//! Finding the state that calls write. All the rest is constant.
//!
//! Everything counts as constant at first. Each lowering shows some writes, and a branch on what they write may hide
//! more, so endpoints are lowered again until nothing new turns up.

use super::Graph;
use super::state::State;
use crate::endpoint::Endpoint;
use crate::import::Phase;
use itertools::Itertools;
use std::sync::atomic::Ordering::Relaxed;
use tfuse_format::op_signature;
use tfuse_format::proto::{DataType, NodeDef};
use tfuse_host::variables::AssignVariable;
use tfuse_ir::{Effect, Function, Node, Op, Value};
use tfuse_tensor::{DType, Result, unsupported};

/// The starts of the names of ops that take handles, and write no variable or table.
const HARMLESS: &[&str] = &[
    "IsVariableInitialized",
    "LookupTableFind",
    "LookupTableSize",
    "ReadVariableOp",
    "ResourceGather",
    "Stack",
    "TensorArray",
    "VarIsInitializedOp",
    "VariableShape",
];

impl Graph {
    /// One signature's writes decide what the others may take as constant.
    pub(super) fn survey_signatures(&self) -> Result<()> {
        // A signature that fails here fails again when it is asked for, so it never writes.
        self.survey(&self.signature_keys().into_iter().flat_map(|key| self.signature(Some(key))).collect_vec())
    }

    pub(super) fn survey(&self, endpoints: &[Endpoint]) -> Result<()> {
        let may_write =
            |endpoint: &&Endpoint| self.reachable_nodes(endpoint).is_ok_and(|nodes| nodes.into_iter().any(may_write));
        let writers = endpoints.iter().filter(may_write).collect_vec();
        loop {
            let mut found_more = false;
            for function in writers.iter().flat_map(|endpoint| self.lower_as_declared(endpoint, Phase::Serving)) {
                found_more |= self.refusals_in(&function).is_empty() && self.mark_writes(&function)?;
            }
            if !found_more {
                return Ok(());
            }
        }
    }

    /// Whether the function writes anything that its own lowering took for granted.
    pub(super) fn mark_writes(&self, function: &Function) -> Result<bool> {
        self.mark(function, Writes::of(function))
    }

    /// As [`Self::mark_writes`], for a function after which its variables count as constants again.
    pub(super) fn mark_reshapes(&self, function: &Function) -> Result<bool> {
        self.mark(function, Writes { written: Vec::new(), ..Writes::of(function) })
    }

    fn mark(&self, function: &Function, Writes { written, reshaped }: Writes) -> Result<bool> {
        let written = written.into_iter().flat_map(|handle| State::of(function, handle)).collect_vec();
        let reshaped = reshaped.into_iter().flat_map(|handle| State::of(function, handle));
        let reshaped = reshaped.filter_map(|state| match state {
            State::Variable(variable) => variable.shape().map(|_| variable),
            State::Table(_) => None,
        });
        let reshaped = reshaped.collect_vec();
        let is_news = written.iter().any(|state| state.is_constant()) || !reshaped.is_empty();
        match &self.session {
            Some(session) if is_news => session.revise(),
            None if is_news && self.has_served.load(Relaxed) => {
                unsupported!("this call would write state that is already compiled in as a constant")
            }
            _ => {}
        }
        written.into_iter().for_each(|state| state.set_written(true));
        reshaped.into_iter().for_each(|variable| variable.is_reshaped.store(true, Relaxed));
        Ok(is_news)
    }
}

pub(super) fn writes_state(function: &Function) -> bool {
    !Writes::of(function).written.is_empty()
}

fn is_harmless(op: &str) -> bool {
    HARMLESS.iter().any(|start| op.starts_with(start))
}

fn may_write(node: &NodeDef) -> bool {
    let mut inputs = op_signature(&node.op).into_iter().flat_map(|signature| &signature.input_arg);
    !is_harmless(&node.op) && inputs.any(|arg| arg.is_ref || arg.r#type == DataType::DtResource as i32)
}

/// Handles, by what a function may do through them.
#[derive(Default)]
struct Writes {
    written: Vec<Value>,
    reshaped: Vec<Value>,
}

impl Writes {
    fn of(function: &Function) -> Self {
        let (mut writes, mut passed_on) = (Self::default(), Vec::new());
        function.walk(&function.body, &mut |node| {
            let handles = node.used_values().filter(|&value| function.ty(value).dtype == DType::Resource).collect_vec();
            let can_hold_one = |&value: &Value| matches!(function.ty(value).dtype, DType::Resource | DType::Variant);
            if node.outputs.iter().any(can_hold_one) {
                passed_on.extend(&handles);
            }
            if is_write(function, node) {
                writes.reshaped.extend(handles.iter().filter(|_| may_reshape(node)));
                writes.written.extend(handles);
            }
        });
        // A handle that comes out of a branch, a loop or a list may be any of those that went into one.
        for handles in [&mut writes.written, &mut writes.reshaped] {
            if handles.iter().any(|&handle| function.constant(handle).is_none()) {
                handles.extend(&passed_on);
            }
        }
        writes
    }
}

fn is_write(function: &Function, node: &Node) -> bool {
    matches!(node.op, Op::Host(_) | Op::Late(_))
        && function.effect(node) == Effect::Writes
        && !node.origin.op().is_some_and(is_harmless)
}

/// A resource variable declares every shape that it can have. A reference declares only its first.
fn may_reshape(node: &Node) -> bool {
    let Op::Host(op) = &node.op else { return false };
    op.downcast::<AssignVariable>().is_some_and(|assign| !assign.keep_shape) && node.origin.op() == Some("Assign")
}
