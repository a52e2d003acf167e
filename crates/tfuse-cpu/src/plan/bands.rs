//! Layers run depth first over images: a band of one image's rows goes through several while it is in cache.
//!
//! An image is a position on the first axis, and its rows lie along the second. So attention's scores, their softmax
//! and its product run a few heads at a time. Rows that the windows of two bands both see are computed twice.

use super::outline::Outline;
use super::{Place, Planner};
use crate::lower::{Band, Schedule, choose_winograd};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_codegen::{Isa, Lane};
use tfuse_ir::{Function, Node, NodeId, Op, Range, Strided, Value, Window};
use tfuse_runtime::{Order, Step, Storage};
use tfuse_tensor::{Dim, Result};

/// What a layer's band may read and write, and what all the layers' weights may take, in a 512 KB second-level cache.
const LEAST_ROOM: Room = Room { band: 288 << 10, weights: 128 << 10 };

/// Likewise in one of 1 MB or more. On Zen 5, MobileNetV2 was 1.05 times as fast with this as with the least.
const WIDE_ROOM: Room = Room { band: 640 << 10, weights: 256 << 10 };

/// An image smaller than this does not repay launches of its own.
const LEAST_IMAGE_BYTES: usize = 16 << 10;

/// Keeping this much of a large image in cache saves a cycle. A small image gains only in a batch, so counts for less.
const BYTES_PER_SAVED_CYCLE: usize = 8;
const SMALL_IMAGE_DISCOUNT: usize = 2;

const CYCLES_PER_LAUNCH: usize = 400;
const MAX_LAYERS: usize = 12;

/// What is assumed of an open size, other than the batch's.
const USUAL_SIZE: usize = 128;

#[derive(Clone, Copy)]
struct Room {
    band: usize,
    weights: usize,
}

/// A cluster that can compute a band of its result.
struct Layer<'f> {
    id: NodeId,
    outline: Outline<'f>,
    rows: usize,
    /// Of its result.
    row_bytes: usize,
    row_cycles: usize,
    /// Through which it reads the layer before, along the rows. `None` reads the same rows.
    window: Option<&'f Window>,
}

/// Layers that run band by band, each reading the one before.
pub(super) struct Stack<'f> {
    layers: Vec<Layer<'f>>,
    /// For each layer, the rows of a band.
    heights: Vec<usize>,
}

impl Stack<'_> {
    pub fn members(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.layers.iter().map(|layer| layer.id)
    }
}

impl<'f> Planner<'f> {
    /// The stacks among nodes that will share a segment.
    pub(super) fn stacks(&self, nodes: &[NodeId], isa: Isa) -> Vec<Stack<'f>> {
        let function = self.function;
        let mut paths: Vec<Vec<Layer>> = Vec::new();
        let mut open_ends: FxHashMap<Value, usize> = FxHashMap::default();
        for mut layer in nodes.iter().filter_map(|&id| Layer::of(function, id, isa)) {
            let node = &function[layer.id];
            let mut read = Vec::new();
            function.for_each_use(node, &mut |value| read.extend(open_ends.contains_key(&value).then_some(value)));
            let link = read.iter().find_map(|&value| {
                let is_only_reader =
                    read.iter().filter(|&&other| other == value).count() == self.uses[value.index()] as usize;
                Some((open_ends[&value], layer.reading(function, value).filter(|_| is_only_reader)?))
            });
            let path;
            (path, layer.window) = link.unwrap_or((paths.len(), None));
            paths.resize_with(paths.len().max(path + 1), Vec::new);
            if let ([output], true) = (&node.outputs[..], layer.image_bytes() >= LEAST_IMAGE_BYTES) {
                open_ends.insert(*output, path);
            }
            paths[path].push(layer);
        }
        let room = if self.caches.second >= 1 << 20 { WIDE_ROOM } else { LEAST_ROOM };
        paths.into_iter().flat_map(|path| cut(path, room)).collect()
    }

    pub(super) fn in_bands(&mut self, stack: &Stack, steps: &mut Vec<Step>) -> Result<()> {
        let (function, Stack { layers, heights }) = (self.function, stack);
        let (last, height) = (&layers[layers.len() - 1], heights[heights.len() - 1]);
        self.open_segment(&function[layers[0].id], steps);
        let (block, count) = (self.open_repeat().start, last.rows.div_ceil(height));
        let (image, start) = (block.floor_div(count), block.floor_mod(count) * height);
        let size = if last.rows.is_multiple_of(height) { height.into() } else { (-&start + last.rows).at_most(height) };

        let mut rows = vec![Range::new(start, size)];
        for ((layer, reader), &height) in izip!(layers.iter().tuple_windows(), heights).collect_vec().into_iter().rev()
        {
            let read = &rows[rows.len() - 1];
            rows.push(reader.window.map_or_else(
                || read.clone(),
                |window| {
                    Range::new(
                        (&read.start * window.stride - &window.before).at_least(0).at_most(layer.rows - height),
                        height,
                    )
                },
            ));
        }
        rows.reverse();

        let first_buffer = self.segment().buffers.len();
        for (layer, rows, &height) in izip!(&layers[..layers.len() - 1], &rows, heights) {
            let output = function[layer.id].outputs[0];
            let (ty, mut layout) = (function.ty(output), Strided::dense(function.ty(output).dims()?));
            let buffer = self.add_buffer(Storage::Inner { bytes: &layout.strides[1] * height * ty.dtype.size() });
            (layout.strides[0], layout.offset) = (Dim::ZERO, -&rows.start * &layout.strides[1]);
            self.parts.places.insert(output, Place { buffer, layout, is_cached: true });
        }
        for (position, layer) in layers.iter().enumerate() {
            let input_rows = layer.window.zip(position.checked_sub(1)).map(|(_, before)| rows[before].clone());
            let band = Band { image: image.clone(), rows: rows[position].clone(), input_rows };
            self.cluster(&function[layer.id], Schedule::Band(band), steps)?;
        }
        // The first band is as large as any.
        let in_first_band =
            |dim: &Dim| dim.substitute(&|own| if Some(own) == block.as_symbol() { Dim::ZERO } else { own.into() });
        for storage in &mut self.segment().buffers[first_buffer..] {
            if let Storage::Inner { bytes } = storage {
                *bytes = in_first_band(bytes);
            }
        }
        self.close_repeat(&(&last.outline.shape[0] * count), 1, Order::Any);
        Ok(())
    }
}

impl<'f> Layer<'f> {
    fn of(function: &'f Function, id: NodeId, isa: Isa) -> Option<Self> {
        let outline = Outline::of(function, &function[id])?;
        let [_, rows, across @ ..] = outline.shape else { return None };
        let rank = |value: &Value| function.ty(*value).shape.as_ref().map_or(0, |shape| shape.len());
        let can_slice = match outline.anchor.map(|anchor| (&anchor.op, &anchor.inputs[..])) {
            Some((Op::MatMul, [_, right])) => rank(right) == 2 || function.constant(*right).is_none(),
            Some((Op::Conv(conv), &[_, filter])) if choose_winograd(function, isa, filter, conv).is_some() => false,
            _ => outline.reduced_axes.iter().all(|&axis| axis > 1),
        };
        let elements = usual(&across.iter().product());
        let row_cycles =
            elements.saturating_mul(usual(&outline.depth).saturating_add(outline.cost)) / (2 * isa.lanes(Lane::F32));
        let row_bytes = elements.saturating_mul(function.ty(*function[id].outputs.first()?).dtype.size());
        let rows = rows
            .as_size()
            .filter(|&rows| rows.checked_mul(row_bytes.max(row_cycles)) < Some(1 << 40) && rows < 1 << 20)?;
        (can_slice && !across.is_empty() && row_bytes.max(row_cycles) < 1 << 32).then_some(Self {
            id,
            outline,
            rows,
            row_bytes,
            row_cycles,
            window: None,
        })
    }

    fn image_bytes(&self) -> usize {
        self.rows * self.row_bytes
    }

    /// If a band needs only a band of the value, the window through which it sees that.
    fn reading(&self, function: &'f Function, value: Value) -> Option<Option<&'f Window>> {
        let (shape, own) = (function.ty(value).shape.as_deref()?, self.outline.shape);
        let is_aligned = shape.len() == own.len() && shape[..2] == own[..2];
        let nodes = function[self.id].regions[0].nodes.iter().map(|&id| &function[id]);
        let way = |node: &'f Node| match (&node.op, &node.inputs[..]) {
            (Op::Conv(tfuse_ir::Conv { windows, .. }) | Op::Pool(_, windows), [_, filter @ ..]) => windows
                .first()
                .filter(|window| !filter.contains(&value) && window.before.as_constant().is_some())
                .map(Some),
            (Op::MatMul, [_, right]) => (is_aligned && (*right != value || own.len() > 3)).then_some(None),
            (op, _) => (is_aligned && !op.is_view()).then_some(None),
        };
        nodes.filter(|node| node.inputs.contains(&value)).map(way).all_equal_value().ok()?
    }
}

fn usual(dim: &Dim) -> usize {
    dim.substitute(&|_| USUAL_SIZE.into()).as_size().unwrap_or(0)
}

/// Cuts a path of layers into the stacks that save the most cycles in all.
fn cut(mut path: Vec<Layer>, room: Room) -> Vec<Stack> {
    // For each number of layers from the start, what they can save, and the heights of the stack with which they end.
    let mut best = vec![(0, Vec::new()); path.len() + 1];
    for end in 1..=path.len() {
        best[end] = (best[end - 1].0, vec![0]);
        for start in end.saturating_sub(MAX_LAYERS)..end - 1 {
            let Some(heights) = tallest_band(&path[start..end], room) else { continue };
            let saved = best[start].0 + saved_cycles(&path[start..end], &heights, room);
            if saved > best[end].0 {
                best[end] = (saved, heights);
            }
        }
    }
    let mut stacks = Vec::new();
    while !path.is_empty() {
        let heights = std::mem::take(&mut best[path.len()].1);
        let layers = path.split_off(path.len() - heights.len());
        stacks.extend((layers.len() > 1).then_some(Stack { layers, heights }));
    }
    stacks
}

/// Each layer's rows in the tallest band that stays in cache.
fn tallest_band(layers: &[Layer], room: Room) -> Option<Vec<usize>> {
    let heights = |last: usize| {
        let mut heights = vec![last; layers.len()];
        for position in (1..layers.len()).rev() {
            let seen = |window: &Window| usual(&Window { output: heights[position].into(), ..window.clone() }.reach());
            heights[position - 1] =
                layers[position].window.map_or(heights[position], seen).min(layers[position - 1].rows);
        }
        heights
    };
    let fits = |last: &usize| {
        let bytes = izip!(layers, heights(*last)).map(|(layer, height)| layer.row_bytes * height);
        bytes.tuple_windows().all(|(read, written)| read + written <= room.band)
    };
    if layers.iter().fold(0usize, |sum, layer| sum.saturating_add(layer.outline.weight_bytes)) > room.weights {
        return None;
    }
    let (rows, row_bytes) = (layers[layers.len() - 1].rows, layers[layers.len() - 1].row_bytes);
    let candidates = (1..=rows.min(room.band / row_bytes.max(1))).collect_vec();
    let tallest = *candidates[..candidates.partition_point(fits)].last()?;
    Some(heights(rows.div_ceil(rows.div_ceil(tallest))))
}

/// For one image.
fn saved_cycles(layers: &[Layer], heights: &[usize], room: Room) -> i64 {
    let bands = layers[layers.len() - 1].rows.div_ceil(heights[heights.len() - 1]);
    let saved = |(layer, &height): (&Layer, &usize)| {
        let discount = if layer.image_bytes() > room.band { 1 } else { SMALL_IMAGE_DISCOUNT };
        let repeated_rows = (bands * height).saturating_sub(layer.rows);
        let spent = repeated_rows.saturating_mul(layer.row_cycles).min(1 << 50) + bands * CYCLES_PER_LAUNCH;
        (layer.image_bytes() / BYTES_PER_SAVED_CYCLE / discount) as i64 - spent as i64
    };
    izip!(&layers[..layers.len() - 1], heights).map(saved).sum()
}
