//! What the choice of a schedule needs to know of a cluster.

use crate::policy::demand;
use tfuse_ir::{Function, Node, Op};
use tfuse_tensor::Dim;

pub(super) struct Outline<'f> {
    /// The shape that its elementwise ops run over.
    pub shape: &'f [Dim],
    /// Its product or window.
    pub anchor: Option<&'f Node>,
    pub reduced_axes: &'f [usize],
    /// The terms of each of the anchor's sums.
    pub depth: Dim,
    /// Instructions for each vector, beside those terms.
    pub cost: usize,
    /// The size of the anchor's second operand, if that is the same in every call.
    pub weight_bytes: usize,
}

impl<'f> Outline<'f> {
    /// `None` for a copy, a join, a gather, and what is no cluster.
    pub fn of(function: &'f Function, cluster: &'f Node) -> Option<Self> {
        let region = cluster.regions.first().filter(|_| cluster.op == Op::Cluster)?;
        let mut nodes = region.nodes.iter().map(|&id| &function[id]).filter(|node| !node.op.is_view()).peekable();
        let dims = |value| function.ty(value).shape.as_deref();
        let shape = dims(nodes.peek()?.outputs[0])?;
        let mut outline = Self { shape, anchor: None, reduced_axes: &[], depth: Dim::ZERO, cost: 0, weight_bytes: 0 };
        for node in nodes {
            outline.cost += demand(function, node).ok()?.cost;
            outline.depth = match &node.op {
                Op::Reduce(_, axes) => {
                    (outline.shape, outline.reduced_axes) = (dims(node.inputs[0])?, axes);
                    continue;
                }
                op if op.is_elementwise() => continue,
                Op::MatMul => dims(node.inputs[0])?.last()?.clone(),
                Op::Conv(_) => dims(node.inputs[1])?.split_last()?.1.iter().product(),
                Op::Pool(_, windows) => windows.iter().map(|window| Dim::from(window.size)).product(),
                _ => return None,
            };
            let weights = node.inputs.get(1).map(|&weights| function.ty(weights));
            outline.weight_bytes = weights.map_or(0, |ty| ty.static_len().unwrap_or(0).saturating_mul(ty.dtype.size()));
            outline.anchor = Some(node);
        }
        Some(outline)
    }
}
