//! What an endpoint reaches: the state that it writes, and what in it is not supported.

use super::Graph;
use crate::endpoint::Endpoint;
use crate::import::{Body, Phase, TensorName};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use tfuse_format::op_signature;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::{DataType, NodeDef};
use tfuse_host::tables::Table;
use tfuse_host::variables::Variable;
use tfuse_ir::{Effect, Function, Op};
use tfuse_tensor::{DType, Error, Object, Result, Tensor};

/// Ops that are known to leave their resources alone. Any other that takes one is looked at closely.
const READERS: &[&str] = &[
    "ReadVariableOp",
    "ResourceGather",
    "VarIsInitializedOp",
    "LookupTableFindV2",
    "LookupTableSizeV2",
    "LookupTableFind",
    "LookupTableSize",
];

/// One reason for which tfuse cannot run an endpoint, with a node that shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub op: String,
    pub node: String,
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node '{}' ({}): {}", self.node, self.op, self.reason)
    }
}

pub(super) fn refusals_in(function: &Function) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    function.walk(&function.body, &mut |node| {
        if let Op::Fail(failure) = &node.op
            && failure.unsupported
        {
            let [op, node] = [node.origin.op(), node.origin.node()].map(|text| text.unwrap_or_default().to_owned());
            refusals.push(Refusal { op, node, reason: failure.message.clone() });
        }
    });
    refusals.into_iter().unique_by(|refusal| (refusal.op.clone(), refusal.reason.clone())).collect()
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
        Ok(refusals_in(&self.lower_as_declared(endpoint, Phase::Serving)?))
    }

    /// One signature's writes decide what the others may take as constant.
    pub(super) fn survey_signatures(&self) {
        for endpoint in self.signature_keys().into_iter().flat_map(|key| self.signature(Some(key))) {
            // A signature that fails here fails again when it is asked for, so it never writes.
            self.survey(&endpoint).ok();
        }
    }

    /// Marks the variables that an endpoint writes.
    pub(super) fn survey(&self, endpoint: &Endpoint) -> Result<()> {
        if !self.reachable_nodes(endpoint)?.into_iter().any(may_write) {
            return Ok(());
        }
        let function = self.lower_as_declared(endpoint, Phase::Surveying)?;
        if !refusals_in(&function).is_empty() {
            return Ok(());
        }
        function.walk(&function.body, &mut |node| {
            if node.regions.is_empty() && function.effect(node) == Effect::Writes {
                for &handle in node.inputs.iter().filter(|&&input| function.ty(input).dtype == DType::Resource) {
                    match function.constant(handle) {
                        Some(handle) => mark_written(handle),
                        None => self.resources.lock().values().for_each(mark_written),
                    }
                }
            }
        });
        Ok(())
    }

    /// The nodes behind an endpoint's outputs, and all the nodes of the functions that those name.
    pub(crate) fn reachable_nodes(&self, endpoint: &Endpoint) -> Result<Vec<&NodeDef>> {
        let body = Body::new(self.nodes())?;
        let key = |name: TensorName| (name.node.to_owned(), name.index);
        let fed: FxHashSet<_> = endpoint.inputs.iter().map(|port| key(TensorName::parse(&port.tensor))).collect();
        let mut pending = endpoint.outputs.iter().map(|port| &port.tensor).chain(&endpoint.targets).collect_vec();
        let (mut seen, mut nodes) = (vec![false; body.nodes.len()], Vec::new());
        while let Some(tensor) = pending.pop() {
            let name = TensorName::parse(tensor);
            let position = body.position(name.node)?;
            if (name.is_control || !fed.contains(&key(name))) && !std::mem::replace(&mut seen[position], true) {
                nodes.push(&body.nodes[position]);
                pending.extend(&body.nodes[position].input);
            }
        }
        let (mut called, mut next) = (FxHashSet::default(), 0);
        while let Some(&node) = nodes.get(next) {
            next += 1;
            for name in functions_named_by(node) {
                nodes.extend(self.function(name).filter(|_| called.insert(name)).into_iter().flat_map(|f| &f.node_def));
            }
        }
        Ok(nodes)
    }
}

fn functions_named_by(node: &NodeDef) -> impl Iterator<Item = &str> {
    let in_attrs = node.attr.values().flat_map(|attr| match &attr.value {
        Some(Attr::Func(function)) => std::slice::from_ref(&**function),
        Some(Attr::List(list)) => &list.func,
        _ => &[],
    });
    in_attrs.map(|function| function.name.as_str()).chain([node.op.as_str()])
}

fn may_write(node: &NodeDef) -> bool {
    let mut inputs = op_signature(&node.op).into_iter().flat_map(|signature| &signature.input_arg);
    !READERS.contains(&node.op.as_str()) && inputs.any(|arg| arg.is_ref || arg.r#type == DataType::DtResource as i32)
}

fn mark_written(handle: &Tensor) {
    let objects = handle.as_slice::<Object>().unwrap_or_default();
    objects.iter().filter_map(Object::get).for_each(Variable::mark_written);
    objects.iter().filter_map(Object::get).for_each(|table: &Table| table.is_written.store(true, Relaxed));
}
