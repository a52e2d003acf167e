//! Gathering ops into clusters, which a target compiles as a whole.
//!
//! A cluster's region reads dense tensors from outside and gives dense results. It holds views of what it reads, and:
//! - elementwise ops of one shape, after at most one *anchor* (a product, a window or a gather); or
//! - elementwise ops and reductions over one set of axes of one shape; or
//! - one `Concat` or `Pad`, with the clusters that can write their results straight into it; or
//! - nothing else, in which case it is a copy.
//!
//! One forward pass grows groups of nodes. A group is closed, and takes its place in the block, when something outside
//! it first needs one of its values. Nothing depends on an open group, so merging open groups can make no cycle.

mod group;
mod seal;

use crate::{Remark, RemarkKind};
use group::Group;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::mem::take;
use tfuse_ir::{Block, Function, Node, NodeId, Op, Strided, Value};
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// "Yes", or "no, because".
pub type Verdict<T> = std::result::Result<T, &'static str>;

/// What a target can compile, and at what cost.
pub trait Policy {
    /// Whether a core op is worth compiling.
    fn admit(&self, function: &Function, node: &Node) -> Verdict<Demand>;

    /// The greatest total [`Demand::cost`] of a cluster, with or without an anchor.
    fn cost_limit(&self, has_anchor: bool) -> usize;

    /// The dtype of the codes that a product with these int8 weights should take, unless floats are faster.
    fn codes_for(&self, product: &Op, weights: &Tensor) -> Option<DType>;

    /// Whether a matrix product with floats of this shape should read its int8 weights as they are.
    fn keeps_narrow(&self, left: &[Dim], weights: &Tensor) -> bool;
}

/// What an op asks of the cluster that holds it.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// Ops of different classes cannot share a cluster. `None` goes with any.
    pub class: Option<usize>,
    /// The code that it adds for each element, in the target's own unit.
    pub cost: usize,
}

/// Simplified graphs have shorter chains of views. A longer one is cut by a copy.
const MAX_VIEW_CHAIN: usize = 8;

pub fn cluster(mut function: Function, policy: &dyn Policy, remarks: &mut Vec<Remark>) -> Result<Function> {
    let uses = function.use_counts();
    let mut body = take(&mut function.body);
    cluster_block(&mut function, policy, &uses, &mut body, remarks)?;
    function.body = body;
    Ok(function)
}

fn cluster_block(
    function: &mut Function,
    policy: &dyn Policy,
    uses: &[u32],
    block: &mut Block,
    remarks: &mut Vec<Remark>,
) -> Result<()> {
    let (groups, owners, views, made_dense, placed) = Default::default();
    let mut pass = Pass { function, policy, uses, groups, owners, views, made_dense, placed, remarks };
    take(&mut block.nodes).into_iter().try_for_each(|id| pass.visit(id))?;
    block.results.iter().for_each(|&value| pass.make_dense(value));
    block.nodes = pass.placed;
    Ok(())
}

/// A view that is not placed in the block: each cluster that reads it gets a copy of its nodes.
struct View {
    source: Value,
    chain: Vec<NodeId>,
    layout: Strided,
}

struct Pass<'a> {
    function: &'a mut Function,
    policy: &'a dyn Policy,
    uses: &'a [u32],
    /// `None` once closed or merged into another.
    groups: Vec<Option<Group>>,
    /// The open group that computes each value.
    owners: FxHashMap<Value, usize>,
    views: FxHashMap<Value, View>,
    made_dense: FxHashSet<Value>,
    placed: Vec<NodeId>,
    remarks: &'a mut Vec<Remark>,
}

impl Pass<'_> {
    fn visit(&mut self, id: NodeId) -> Result<()> {
        let node = &self.function[id];
        match self.policy.admit(self.function, node) {
            Ok(_) if node.op.is_view() => self.defer_view(id),
            Ok(_) if matches!(node.op, Op::Concat(_) | Op::Pad(_)) => {
                self.place_join(id);
                Ok(())
            }
            Ok(demand) => self.fuse(id, demand),
            Err(_) => self.place_alone(id),
        }
    }

    fn place_alone(&mut self, id: NodeId) -> Result<()> {
        let mut used = Vec::new();
        self.function.for_each_use(&self.function[id], &mut |value| used.push(value));
        used.into_iter().for_each(|value| self.make_dense(value));
        let mut regions = take(&mut self.function[id].regions);
        regions
            .iter_mut()
            .try_for_each(|region| cluster_block(self.function, self.policy, self.uses, region, self.remarks))?;
        self.function[id].regions = regions;
        self.placed.push(id);
        Ok(())
    }

    fn defer_view(&mut self, id: NodeId) -> Result<()> {
        let Node { op, inputs, outputs, .. } = self.function[id].clone();
        let extended = self.view(inputs[0]).filter(|view| view.chain.len() < MAX_VIEW_CHAIN).and_then(|view| {
            Some(View {
                source: view.source,
                chain: [&view.chain[..], &[id]].concat(),
                layout: view.layout.viewed(&op)?,
            })
        });
        let view = match extended {
            Some(view) => view,
            None => {
                self.make_dense(inputs[0]);
                let layout = Strided::dense(self.function.ty(inputs[0]).dims()?).viewed(&op);
                View { source: inputs[0], chain: vec![id], layout: layout.expect("a dense tensor has every view") }
            }
        };
        self.views.insert(outputs[0], view);
        Ok(())
    }

    fn view(&self, value: Value) -> Option<&View> {
        self.views.get(&value).filter(|_| !self.made_dense.contains(&value))
    }

    /// Places whatever it takes for a value to exist in memory.
    fn make_dense(&mut self, value: Value) {
        if let Some(&group) = self.owners.get(&value) {
            let cluster = self.close(group);
            return self.placed.push(cluster);
        }
        let Some(&last) = self.view(value).and_then(|view| view.chain.last()) else { return };
        if matches!(self.function[last].op, Op::Reshape(_)) {
            self.make_dense(self.function[last].inputs[0]);
            self.placed.push(last);
        } else {
            let copy = self.seal(&[last]);
            self.placed.push(copy);
        }
        self.made_dense.insert(value);
    }

    fn close(&mut self, group: usize) -> NodeId {
        let members = self.groups[group].take().expect("only open groups own values").into_members();
        for &id in &members {
            self.owners.remove(&self.function[id].outputs[0]);
        }
        self.seal(&members)
    }

    /// Adds a node to the open groups of as many of its inputs as it can, and closes the others.
    fn fuse(&mut self, id: NodeId, demand: Demand) -> Result<()> {
        let node = self.function[id].clone();
        let mut group = Group::of(self.function, id, demand)?;
        let candidates = node.inputs.iter().filter_map(|input| self.owners.get(input).copied()).unique();
        let mut moved = vec![id];
        let mut home = None;
        // The latest group first, since its inputs are the likeliest to be in cache.
        for index in candidates.sorted().rev() {
            let producer = self.groups[index].take().expect("only open groups own values");
            match group.after(&producer, self.function, &node, self.policy) {
                Ok(domain) => {
                    if home.is_some() {
                        moved.extend(producer.members());
                    }
                    home.get_or_insert(index);
                    group = group.merged(producer, domain);
                }
                Err(reason) => {
                    self.remarks.push(Remark { kind: RemarkKind::NotFused, text: reason, origin: node.origin.clone() });
                    self.groups[index] = Some(producer);
                    let cluster = self.close(index);
                    self.placed.push(cluster);
                }
            }
        }
        let home = home.unwrap_or_else(|| {
            self.groups.push(None);
            self.groups.len() - 1
        });
        self.groups[home] = Some(group);
        self.owners.extend(moved.into_iter().map(|id| (self.function[id].outputs[0], home)));
        Ok(())
    }

    /// Places a `Concat` or a `Pad`, around the groups whose only purpose is to feed it.
    fn place_join(&mut self, id: NodeId) {
        let mut members = Vec::new();
        for input in self.function[id].inputs.clone() {
            let Some(&group) = self.owners.get(&input) else { continue };
            let cluster = self.close(group);
            let is_part = matches!(self.function[id].op, Op::Concat(_)) || self.function[id].inputs[0] == input;
            let only_feeds_it = self.function[cluster].outputs.len() == 1 && self.uses[input.index()] == 1;
            if is_part && only_feeds_it {
                members.push(cluster);
            } else {
                self.placed.push(cluster);
            }
        }
        members.push(id);
        let cluster = self.seal(&members);
        self.placed.push(cluster);
    }
}
