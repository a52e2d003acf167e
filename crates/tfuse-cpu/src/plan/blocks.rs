//! A tall, narrow network runs depth first: a block of rows goes through all its layers while it is in cache.
//!
//! The layers are lowered as usual. Their launches then take a block's size for the batch's, and an offset into each
//! buffer that is also used outside them.
//!
//! Where narrow rows would leave many lanes empty, the layers are lowered a second time, for calls with enough rows.
//! There they keep their results column by column, and each lane takes a row.

use super::outline::Outline;
use super::rows::{keeps_rows_apart, row_length};
use super::{Home, Place, Planner};
use crate::lower::Schedule;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_codegen::{Isa, Lane};
use tfuse_ir::{Node, NodeId, Op, Strided, Value};
use tfuse_runtime::{Argument, Buffer, Launch, Order, Step, Storage};
use tfuse_tensor::{Dim, Result, Symbol};

/// What a block's rows may take in all the layers together, and what the weights may take. Both stay in the second-level cache.
const BLOCK_BYTES: usize = 256 << 10;
const WEIGHT_BYTES: usize = 64 << 10;

/// A block is whole tiles of any product, and long enough to repay its launches.
const ROW_MULTIPLE: usize = 24;
const LEAST_ROWS: usize = 96;

/// By columns, a block is whole panels of any product. With fewer rows than this, too many of its lanes are empty.
const COLUMN_ROWS: usize = 192;
const LEAST_COLUMN_ROWS: usize = 48;

/// Columns take more code, so their estimate must be below this share of that for rows.
const COLUMN_SHARE: f64 = 0.87;

/// Nodes that run block by block.
pub(super) struct Chain<'a> {
    pub nodes: &'a [NodeId],
    batch: Symbol,
    step: usize,
}

/// `length` units of the batch, `step` at a time.
struct Blocks {
    batch: Symbol,
    step: usize,
    length: Dim,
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
                function.walk_node(node, &mut |inner| {
                    let own = Outline::of(function, inner).map_or(0, |outline| outline.weight_bytes);
                    weight_bytes = weight_bytes.saturating_add(own);
                });
                if more_rows > BLOCK_BYTES / LEAST_ROWS || weight_bytes > WEIGHT_BYTES {
                    break;
                }
                (row_bytes, clusters, length) = (more_rows, clusters + 1, position + 1);
            }
        }
        let step = BLOCK_BYTES / row_bytes.max(1) / ROW_MULTIPLE * ROW_MULTIPLE;
        (clusters > 1).then(|| Chain { nodes: &nodes[..length], batch, step })
    }

    pub(super) fn in_blocks(&mut self, chain: &Chain, isa: Isa, steps: &mut Vec<Step>) -> Result<()> {
        let (function, &Chain { batch, step, .. }) = (self.function, chain);
        let nodes = chain.nodes.iter().map(|&id| &function[id]).collect_vec();
        let (rows, shared) = (Dim::from(batch), self.shared_values(&nodes));
        self.open_segment(nodes[0], steps);
        // A part that its whole outlives would need the whole's rows of other blocks too.
        nodes.iter().flat_map(|node| &node.outputs).for_each(|output| _ = self.parts.destinations.remove(output));
        if !self.gains_by_columns(&nodes, &shared, &rows, isa) {
            return self.repeat_blocks(&nodes, &shared, Blocks { batch, step, length: rows }, Schedule::Whole, steps);
        }
        let surplus = &rows - LEAST_COLUMN_ROWS;
        let few = Blocks { batch, step, length: surplus.if_negative(&rows, 0) };
        self.repeat_blocks(&nodes, &shared, few, Schedule::Whole, steps)?;

        let step = COLUMN_ROWS;
        let owners: FxHashSet<Value> = shared.iter().map(|&value| self.owner(value)).collect();
        let first_buffer = self.segment().buffers.len();
        for &output in nodes.iter().filter(|node| node.op == Op::Cluster).flat_map(|node| &node.outputs) {
            let (ty, mut layout) = (function.ty(output), Strided::dense(function.ty(output).dims()?));
            let buffer = match (self.parts.homes.get(&output), &layout.shape[..]) {
                _ if self.parts.places.contains_key(&output) => continue,
                (Some(&Home::Inside { buffer, .. }), _) if owners.contains(&output) => buffer,
                (_, [own, width]) if *own == rows && ty.dtype.size() > 1 => {
                    layout.strides = vec![Dim::ONE, step.into()];
                    self.add_buffer(Storage::Inner { bytes: width * step * ty.dtype.size() })
                }
                _ => continue,
            };
            self.parts.places.insert(output, Place { buffer, layout, is_cached: true });
        }
        let schedule = Schedule::Columns(first_buffer..self.segment().buffers.len());
        self.repeat_blocks(
            &nodes,
            &shared,
            Blocks { batch, step, length: surplus.if_negative(0, &rows) },
            schedule,
            steps,
        )
    }

    fn gains_by_columns(&self, nodes: &[&Node], shared: &[Value], rows: &Dim, isa: Isa) -> bool {
        let (function, lanes) = (self.function, isa.lanes(Lane::F32));
        let width = |shape: &[Dim]| {
            shape
                .split_first()
                .filter(|(own, rest)| *own == rows && rest.len() <= 1)?
                .1
                .iter()
                .product::<Dim>()
                .as_size()
        };
        // Instructions for as many rows as there are lanes. A shared value is moved element by element.
        let shared =
            shared.iter().filter_map(|&value| width(function.ty(value).shape.as_ref()?).filter(|&width| width > 1));
        let (mut by_rows, mut by_columns) = (0, 2 * lanes * shared.sum::<usize>());
        for node in nodes.iter().filter(|node| node.op == Op::Cluster) {
            let Some(outline) = Outline::of(function, node) else { return false };
            let (Some(width), Some(depth)) = (width(outline.shape), outline.depth.as_size()) else { return false };
            let is_flat = depth == 0 && outline.reduced_axes.is_empty();
            by_rows += (depth + outline.cost) * if is_flat { width } else { width.next_multiple_of(lanes) };
            by_columns += (depth + outline.cost) * width;
        }
        (by_columns as f64) < COLUMN_SHARE * by_rows as f64
    }

    fn repeat_blocks(
        &mut self,
        nodes: &[&Node],
        shared: &[Value],
        Blocks { batch, step, length }: Blocks,
        schedule: Schedule,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let function = self.function;
        let (first_buffer, first_launch) = (self.segment().buffers.len(), self.segment().launches.len());
        let block = self.open_repeat();
        for node in nodes {
            if node.op == Op::Cluster { self.cluster(node, schedule.clone(), steps) } else { self.node(node, steps) }?;
        }

        let mut offsets: FxHashMap<Buffer, Dim> = FxHashMap::default();
        self.in_segment(nodes[0], &[], steps, |segment| {
            for &value in shared {
                let Some(length) = row_length(function, value, batch) else { continue };
                let (buffer, length) = match segment.place(value) {
                    Some(Place { buffer, layout, .. }) => {
                        (buffer, layout.shape[0].floor_div(batch) * &layout.strides[0])
                    }
                    None => (segment.buffer(value), length.into()),
                };
                offsets.insert(buffer, &block.start * length * function.ty(value).dtype.size());
            }
            Ok(())
        })?;
        let with_batch = |dim: &Dim, rows: &Dim| {
            dim.substitute(&|symbol| if symbol == batch { rows.clone() } else { symbol.into() })
        };
        let segment = self.segment();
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
        self.close_repeat(&length, step, Order::Any);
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
