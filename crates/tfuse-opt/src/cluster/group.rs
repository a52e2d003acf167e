//! Which ops can share a cluster.

use super::{Demand, Policy, Verdict};
use tfuse_ir::{Function, Node, NodeId, Op, Shape};
use tfuse_tensor::Result;

/// The loops of a cluster.
#[derive(Clone)]
pub struct Domain {
    shape: Shape,
    reduced_axes: Option<Vec<usize>>,
    has_anchor: bool,
    demand: Demand,
}

pub struct Group {
    members: Vec<NodeId>,
    domain: Domain,
}

impl Group {
    pub fn of(function: &Function, id: NodeId, demand: Demand) -> Result<Self> {
        let node = &function[id];
        let (shaped, reduced_axes) = match &node.op {
            Op::Reduce(_, axes) => (node.inputs[0], Some(axes.clone())),
            _ => (node.outputs[0], None),
        };
        let has_anchor = reduced_axes.is_none() && !node.op.is_elementwise();
        let shape = function.ty(shaped).dims()?.clone();
        Ok(Self { members: vec![id], domain: Domain { shape, reduced_axes, has_anchor, demand } })
    }

    pub fn members(&self) -> &[NodeId] {
        &self.members
    }

    /// In the order in which they were built, which is one that they can run in.
    pub fn into_members(mut self) -> Vec<NodeId> {
        self.members.sort();
        self.members
    }

    /// The domain that this group, which ends in `node`, would share with a group that computes an input of `node`.
    pub fn after(&self, producer: &Group, function: &Function, node: &Node, policy: &dyn Policy) -> Verdict<Domain> {
        let (own, other) = (&self.domain, &producer.domain);
        if !node.op.is_elementwise() && !matches!(node.op, Op::Reduce(..)) {
            return Err("the op reads each element of its inputs many times");
        }
        let read = node
            .inputs
            .iter()
            .filter(|&&input| function.definition(input).is_some_and(|id| producer.members.contains(&id)));
        let reads_reduced = read.clone().all(|&input| function.ty(input).shape.as_ref() != Some(&other.shape));
        let keeps_shape = read.clone().all(|&input| function.ty(input).shape.as_ref() == Some(&own.shape));
        let continues_reduced = reads_reduced && keeps_shape && self.members.len() == 1 && own.reduced_axes.is_none();
        if own.shape != other.shape && !continues_reduced {
            return Err("the shapes differ");
        }
        if own.has_anchor && other.has_anchor {
            return Err("each has its own product, window or gather");
        }
        let domain = Domain {
            shape: other.shape.clone(),
            reduced_axes: agreed(&own.reduced_axes, &other.reduced_axes).ok_or("they reduce different axes")?,
            has_anchor: own.has_anchor || other.has_anchor,
            demand: Demand {
                class: agreed(&own.demand.class, &other.demand.class).ok_or("their elements differ in width")?,
                cost: own.demand.cost + other.demand.cost,
            },
        };
        if domain.has_anchor && domain.reduced_axes.is_some() {
            return Err("a reduction needs whole rows, which an anchor makes tile by tile");
        }
        if domain.demand.cost > policy.cost_limit(domain.has_anchor) {
            return Err("the kernel would be too long");
        }
        Ok(domain)
    }

    pub fn merged(self, mut other: Group, domain: Domain) -> Self {
        other.members.extend(self.members);
        Self { members: other.members, domain }
    }
}

/// What either says, unless they disagree.
fn agreed<T: Clone + PartialEq>(a: &Option<T>, b: &Option<T>) -> Option<Option<T>> {
    (a.is_none() || b.is_none() || a == b).then(|| a.clone().or_else(|| b.clone()))
}
