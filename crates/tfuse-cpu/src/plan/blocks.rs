//! A tall, narrow network runs depth first: a block of rows goes through all its layers while it is in cache.
//!
//! The layers are lowered as usual. Their launches then take a block's size for the batch's, and an offset into each
//! buffer that is also used outside them.

use super::Planner;
use super::rows::{keeps_rows_apart, row_length};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_ir::{Node, NodeId, Op, Value};
use tfuse_runtime::{Argument, Buffer, Launch, Order, Step, Storage};
use tfuse_tensor::{Dim, Result, Symbol};

/// What a block's rows may take in all the layers together, and what the weights may take. Both stay in the second-level cache.
const BLOCK_BYTES: usize = 256 << 10;
const WEIGHT_BYTES: usize = 64 << 10;

/// A block is whole tiles of any product, and long enough to repay its launches.
const ROW_MULTIPLE: usize = 24;
const LEAST_ROWS: usize = 96;

/// Nodes that run block by block.
pub(super) struct Chain<'a> {
    pub nodes: &'a [NodeId],
    batch: Symbol,
    step: usize,
}

impl Planner<'_> {
    /// The longest chain with which the nodes start, if that has several clusters.
    pub(super) fn chain<'a>(&self, nodes: &'a [NodeId]) -> Option<Chain<'a>> {
        let function = self.function;
        let first = Some(&function[*nodes.first()?]).filter(|node| node.op == Op::Cluster)?;
        let batch = function.ty(*first.outputs.first()?).shape.as_ref()?.first()?.as_symbol()?;
        let (mut row_bytes, mut weight_bytes, mut clusters, mut length) = (0usize, 0usize, 0, 0);
        for (position, node) in nodes.iter().map(|&id| &function[id]).enumerate() {
            if matches!(node.op, Op::Const(_)) {
                continue;
            }
            let mut rows = node
                .outputs
                .iter()
                .map(|&output| Some(row_length(function, output, batch)? * function.ty(output).dtype.size()));
            let Some(written) = rows.try_fold(0usize, |sum, bytes| sum.checked_add(bytes?)) else { break };
            if !matches!(node.op, Op::Cluster | Op::Reshape(_)) || !keeps_rows_apart(function, node, batch) {
                break;
            }
            if node.op == Op::Cluster {
                let more_rows = row_bytes.saturating_add(written);
                weight_bytes = weight_bytes.saturating_add(self.weight_bytes(node));
                if more_rows > BLOCK_BYTES / LEAST_ROWS || weight_bytes > WEIGHT_BYTES {
                    break;
                }
                (row_bytes, clusters, length) = (more_rows, clusters + 1, position + 1);
            }
        }
        let step = BLOCK_BYTES / row_bytes.max(1) / ROW_MULTIPLE * ROW_MULTIPLE;
        (clusters > 1).then(|| Chain { nodes: &nodes[..length], batch, step })
    }

    fn weight_bytes(&self, cluster: &Node) -> usize {
        let mut bytes = 0usize;
        self.function.walk_node(cluster, &mut |node| {
            if let (Op::MatMul | Op::Conv(_), [_, weights]) = (&node.op, &node.inputs[..]) {
                let ty = self.function.ty(*weights);
                bytes = bytes.saturating_add(ty.static_len().unwrap_or(0).saturating_mul(ty.dtype.size()));
            }
        });
        bytes
    }

    pub(super) fn in_blocks(&mut self, chain: &Chain, steps: &mut Vec<Step>) -> Result<()> {
        let (function, &Chain { batch, step, .. }) = (self.function, chain);
        let nodes = chain.nodes.iter().map(|&id| &function[id]).collect_vec();
        self.in_segment(nodes[0], &[], steps, |_| Ok(())).map_err(|error| error.at(&nodes[0].origin))?;
        let index = self.parts.segments.len() - 1;
        let (first_buffer, first_launch) =
            (self.parts.segments[index].buffers.len(), self.parts.segments[index].launches.len());
        let block = self.open_repeat();
        nodes.iter().try_for_each(|node| self.node(node, steps).map_err(|error| error.at(&node.origin)))?;

        let mut offsets: FxHashMap<Buffer, Dim> = FxHashMap::default();
        let shared = self.shared_values(&nodes);
        self.in_segment(nodes[0], &[], steps, |segment| {
            for value in shared {
                if let Some(length) = row_length(function, value, batch) {
                    offsets.insert(segment.buffer(value), &block.start * (length * function.ty(value).dtype.size()));
                }
            }
            Ok(())
        })?;
        let with_batch = |dim: &Dim, rows: &Dim| {
            dim.substitute(&|symbol| if symbol == batch { rows.clone() } else { symbol.into() })
        };
        let segment = &mut self.parts.segments[index];
        for (position, storage) in segment.buffers.iter_mut().enumerate().skip(first_buffer) {
            if let Storage::Inner { bytes } = storage
                && !offsets.contains_key(&Buffer(position))
            {
                *bytes = with_batch(bytes, &Dim::from(batch).at_most(step));
            }
        }
        segment.launches[first_launch..]
            .iter_mut()
            .for_each(|launch| rebase(launch, &|dim| with_batch(dim, &block.size), &offsets));
        self.close_repeat(&batch.into(), step, Order::Any);
        Ok(())
    }

    /// The values that the nodes read from outside, and those of theirs that something outside reads.
    fn shared_values(&self, nodes: &[&Node]) -> Vec<Value> {
        let function = self.function;
        let (mut inner, mut uses) = (FxHashSet::default(), FxHashMap::<Value, u32>::default());
        for node in nodes {
            function.walk_node(node, &mut |node| inner.extend(node.outputs.iter().copied()));
            function.for_each_use(node, &mut |value| *uses.entry(value).or_default() += 1);
        }
        let outputs = nodes.iter().flat_map(|node| &node.outputs);
        let escaping = outputs.filter(|output| uses.get(output).copied().unwrap_or(0) < self.uses[output.index()]);
        uses.keys().filter(|value| !inner.contains(value)).chain(escaping).copied().sorted().collect()
    }
}

fn rebase(launch: &mut Launch, resized: &dyn Fn(&Dim) -> Dim, offsets: &FxHashMap<Buffer, Dim>) {
    let Launch { tasks, cycles, scratch_bytes, flops, bytes, .. } = launch;
    [tasks, cycles, scratch_bytes, flops, bytes].into_iter().for_each(|dim| *dim = resized(dim));
    for argument in &mut launch.arguments {
        match argument {
            Argument::Value(value) => *value = resized(value),
            Argument::Address { buffer, offset, touched: [low, high] } => {
                let shift = offsets.get(buffer).unwrap_or(&Dim::ZERO).clone();
                [offset, low, high].into_iter().for_each(|dim| *dim = resized(dim) + &shift);
            }
            Argument::Fault => {}
        }
    }
}
