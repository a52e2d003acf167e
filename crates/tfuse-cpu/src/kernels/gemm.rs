//! The one matrix product, which also serves convolutions: its depth may run through several axes of the left operand.

use super::loops::{Span, ceil_div, fold_axes, fold_vectors, for_each_task, spans};
use super::program::{Program, Site};
use super::{Size, Specification, Walk};
use itertools::{Itertools, iproduct};
use tfuse_codegen::{Int, Kernel, Lane, Vector};

/// Steps of depth in one trip of the inner loop.
const DEPTH_UNROLL: i64 = 4;

/// The sums that keep two FMA units of latency four busy.
const SUMS_IN_FLIGHT: usize = 8;

const CACHE_LINE: i64 = 64;

/// `epilogue(left[batch, row, depth] × right[batch, depth, column])`. A task is a batch, a block of panels of columns,
/// and a tile of rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gemm {
    pub lane: Lane,
    pub batches: Size,
    pub rows: Size,
    /// A power of two that divides the number of rows, so that smaller tiles are never needed.
    pub row_multiple: usize,
    pub columns: Size,
    pub tile: Tile,
    pub block_panels: usize,
    pub left: Matrix,
    /// The left operand's axes of depth. The right operand's depth is flat.
    pub depth: Walk,
    pub right: Panels,
    pub ahead: Ahead,
    /// Whether the epilogue's operands are too large to be in cache, so that it fetches those of the next tile.
    pub streams_operands: bool,
    pub program: Program,
    pub operands: Vec<(Matrix, Size)>,
}

/// The sums that stay in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub rows: usize,
    pub vectors: usize,
}

/// Where an operand's rows start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub base: usize,
    pub batch: Walk,
    pub row: Walk,
}

impl Matrix {
    fn row(&self, k: &Kernel, batch: Int, row: Int) -> Int {
        k.add(k.add(k.argument(self.base), self.batch.offset(k, batch)), self.row.offset(k, row))
    }
}

/// The right operand, as panels that are one tile wide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    pub base: usize,
    pub batch: Walk,
    pub panel_stride: Size,
    pub depth_stride: Size,
    /// Whether the last panel can be read at full width.
    pub is_padded: bool,
}

/// What the inner loop fetches ahead of its use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ahead {
    Nothing,
    /// The right operand's block that follows in memory.
    Block,
    /// The left operand's next tile of rows.
    Rows,
}

impl Specification for Gemm {
    fn name(&self) -> String {
        let depth = self.depth.0.iter().map(|(size, _)| size).format("x");
        format!("gemm b={} m={} n={} k={depth}", self.batches, self.rows, self.columns)
    }

    fn generate(&self, k: &Kernel) {
        let (rows, height) = (self.rows.get(k), self.tile.rows);
        let blocks = ceil_div(k, self.columns.get(k), self.panel_width(k) * self.block_panels);
        for_each_task(k, &[self.batches.get(k), blocks, ceil_div(k, rows, height)], |task| {
            let (batch, block, row) = (task[0], task[1], k.mul(task[2], height));
            let strip = |row: Int, height: usize| Strip { k, gemm: self, batch, row, height }.run(block, task[2]);
            let last_rows = || match rows.constant() {
                Some(rows) if (rows as usize).is_multiple_of(height) => {}
                Some(rows) => strip(row, rows as usize % height),
                None => {
                    let rest = k.sub(rows, row);
                    for part in
                        (0..usize::BITS).map(|bit| 1 << bit).filter(|part| (self.row_multiple..height).contains(part))
                    {
                        let first = k.add(row, k.and(rest, -2 * part as i64));
                        k.when(k.not_equal(k.and(rest, part), 0), || strip(first, part));
                    }
                }
            };
            k.branch(k.less_equal(k.add(row, height), rows), || strip(row, height), last_rows);
        });
    }
}

impl Gemm {
    fn panel_width(&self, k: &Kernel) -> usize {
        self.tile.vectors * k.isa().lanes(self.lane)
    }
}

/// A few rows of the result.
struct Strip<'a> {
    k: &'a Kernel,
    gemm: &'a Gemm,
    batch: Int,
    row: Int,
    height: usize,
}

/// The next address to prefetch, and how far it moves with each trip of the inner loop.
#[derive(Clone, Copy)]
struct Prefetch {
    address: Int,
    step: Int,
}

impl Strip<'_> {
    fn run(&self, block: Int, tile: Int) {
        let (k, gemm) = (self.k, self.gemm);
        let (width, columns) = (gemm.panel_width(k), gemm.columns.get(k));
        let whole_panels = k.div(columns, width);
        let first = k.mul(block, gemm.block_panels);
        let end = k.add(first, gemm.block_panels);

        let prefetch = self.prefetches(first, k.min(end, ceil_div(k, columns, width)), tile);

        let multiply = |panel: Int, width: usize| {
            let spans = spans(k, k.mul(panel, gemm.panel_width(k)), width, k.isa().lanes(gemm.lane));
            (self.multiply(panel, &spans, prefetch(panel)), spans)
        };
        // Short tiles are rare, so they share one row's code: generating it takes longer than running it.
        let is_short = (2..gemm.tile.rows).contains(&self.height);
        let tile = |panel: Int, width: usize| match multiply(panel, width) {
            (sums, spans) if is_short => self.finish_through_memory(&sums, spans[0].first, width.into()),
            (sums, spans) => self.finish(sums, spans),
        };
        k.repeat(first, k.min(end, whole_panels), 1, |panel| tile(panel, width));
        let rest = k.rem(columns, width);
        let is_last_block = k.less(whole_panels, end);
        match rest.constant() {
            Some(0) => {}
            Some(rest) => k.when(is_last_block, || tile(whole_panels, rest as usize)),
            None => k.when(is_last_block, || {
                k.when(k.less(0, rest), || {
                    self.finish_through_memory(&multiply(whole_panels, width).0, k.sub(columns, rest), rest)
                });
            }),
        }
    }

    /// For each panel of a block, its share of what is fetched ahead.
    fn prefetches(&self, first: Int, end: Int, tile: Int) -> impl Fn(Int) -> Prefetch {
        let (k, gemm, panels) = (self.k, self.gemm, self.k.sub(end, first));
        let depth = gemm.depth.0.iter().fold(Int::from(1), |depth, (size, _)| k.mul(depth, size.get(k)));
        let trips = ceil_div(k, depth, DEPTH_UNROLL);
        let (start, step) = if gemm.ahead == Ahead::Rows {
            let per_trip = self.height * DEPTH_UNROLL as usize * gemm.lane.bytes();
            let all_panels = ceil_div(k, gemm.columns.get(k), gemm.panel_width(k));
            let step = k.min(ceil_div(k, per_trip.into(), k.min(all_panels, gemm.block_panels)), CACHE_LINE);
            (gemm.left.row(k, self.batch, k.add(self.row, self.height)), step)
        } else {
            // The tiles of a block share out the fetching of the next one.
            let tiles = k.max(k.div(gemm.rows.get(k), self.height), 1);
            let step = k.min(ceil_div(k, k.mul(gemm.right.depth_stride.get(k), DEPTH_UNROLL), tiles), CACHE_LINE);
            (k.add(self.panel(end), k.mul(k.mul(tile, panels), k.mul(step, trips))), step)
        };
        move |panel| Prefetch { address: k.add(start, k.mul(k.sub(panel, first), k.mul(step, trips))), step }
    }

    fn panel(&self, index: Int) -> Int {
        let (k, right) = (self.k, &self.gemm.right);
        let matrix = k.add(k.argument(right.base), right.batch.offset(k, self.batch));
        k.add(matrix, k.mul(index, right.panel_stride.get(k)))
    }

    /// The tile's sums, row by row.
    fn multiply(&self, panel: Int, spans: &[Span], prefetch: Prefetch) -> Vec<Vector> {
        let (k, gemm) = (self.k, self.gemm);
        let (lanes, size) = (k.isa().lanes(gemm.lane), self.height * spans.len());
        let rows = (0..self.height).map(|i| gemm.left.row(k, self.batch, k.add(self.row, i))).collect_vec();
        // A small tile keeps several sets of sums, so that one step need not wait for the one before.
        let sets = (SUMS_IN_FLIGHT / size).clamp(1, DEPTH_UNROLL as usize);
        let step = |sums: &mut [Vector], left: Int, right: Int| {
            let load = |(j, span): (usize, &Span)| {
                let count = if gemm.right.is_padded { lanes } else { span.count };
                k.load(gemm.lane, k.add(right, j * k.isa().vector_bytes()), count)
            };
            let columns = spans.iter().enumerate().map(load).collect_vec();
            for (&row, sums) in rows.iter().zip(sums.chunks_mut(spans.len())) {
                let factor = k.load_splat(gemm.lane, k.add(row, left));
                sums.iter_mut().zip(&columns).for_each(|(sum, &column)| *sum = k.fma(factor, column, *sum));
            }
        };

        // A short tile is bound by its loads, and a prefetch would make it a quarter slower.
        let prefetches = gemm.ahead != Ahead::Nothing && self.height == gemm.tile.rows;
        let unit = (Size::Fixed(1), Size::Fixed(0));
        let (&(length, stride), outer) = gemm.depth.0.split_last().unwrap_or((&unit, &[]));
        let (length, stride, depth_stride) = (length.get(k), stride.get(k), gemm.right.depth_stride.get(k));
        let start = (vec![k.constant(gemm.lane, 0.0); sets * size], self.panel(panel), prefetch.address);
        let sizes = outer.iter().map(|(size, _)| size.get(k)).collect_vec();
        let (sums, ..) = fold_axes(k, &sizes, &[], start, &|position, carried| {
            let offsets = position.iter().zip(outer).map(|(&index, (_, stride))| k.mul(index, stride.get(k)));
            let mut state = (carried, offsets.fold(Int::from(0), |sum, offset| k.add(sum, offset)));
            let rest = k.rem(length, DEPTH_UNROLL);
            let tail = rest.constant().map_or((rest, 1), |rest| (rest.min(1).into(), rest));
            for (trips, steps) in [(k.div(length, DEPTH_UNROLL), DEPTH_UNROLL), tail] {
                state = k.fold(0, trips, 1, state, |_, ((mut sums, right, mut ahead), left)| {
                    if prefetches {
                        k.prefetch(ahead);
                        ahead = k.add(ahead, prefetch.step);
                    }
                    for index in 0..steps {
                        let sums = &mut sums[index as usize % sets * size..][..size];
                        step(sums, k.add(left, k.mul(stride, index)), k.add(right, k.mul(depth_stride, index)));
                    }
                    ((sums, k.add(right, k.mul(depth_stride, steps)), ahead), k.add(left, k.mul(stride, steps)))
                });
            }
            state.0
        });
        let total = |i: usize| sums.iter().skip(i).step_by(size).copied().tree_reduce(|a, b| k.vadd(a, b));
        (0..size).filter_map(total).collect()
    }

    fn epilogue(&self, sum: Vector, row: Int, span: Span) {
        let k = self.k;
        let locate = |operand: usize| {
            let (matrix, stride) = &self.gemm.operands[operand];
            (k.add(matrix.row(k, self.batch, row), k.mul(span.first, stride.get(k))), *stride)
        };
        self.gemm.program.finish(k, sum, &Site { count: span.count, locate: &locate });
    }

    fn finish(&self, sums: Vec<Vector>, spans: Vec<Span>) {
        let (k, gemm) = (self.k, self.gemm);
        if gemm.streams_operands && self.height == gemm.tile.rows {
            let moving = gemm
                .operands
                .iter()
                .filter(|(matrix, _)| matrix.row.0.iter().any(|&(_, stride)| stride != Size::Fixed(0)));
            let lines = spans.iter().step_by((CACHE_LINE as usize / k.isa().vector_bytes()).max(1));
            for ((matrix, stride), i, span) in iproduct!(moving, self.height..2 * self.height, lines) {
                k.prefetch(k.add(matrix.row(k, self.batch, k.add(self.row, i)), k.mul(span.first, stride.get(k))));
            }
        }
        let places = iproduct!(0..self.height, spans).zip(sums).collect_vec();
        for group in places.chunks(super::map::UNROLL) {
            self.k.interleave(group.len(), |index| {
                let ((i, span), sum) = group[index];
                self.epilogue(sum, self.k.add(self.row, i), span);
            });
        }
    }

    /// Finishes one row at a time. The width may be known only at run time.
    fn finish_through_memory(&self, sums: &[Vector], first_column: Int, width: Int) {
        let (k, lane) = (self.k, self.gemm.lane);
        let (lanes, bytes) = (k.isa().lanes(lane), k.isa().vector_bytes());
        let tile = k.stack(sums.len() * bytes);
        sums.iter().enumerate().for_each(|(index, &sum)| k.store(k.add(tile, index * bytes), sum, lanes));
        let vectors = sums.len() / self.height;
        k.repeat(0, self.height, 1, |i| {
            let row = k.add(tile, k.mul(i, vectors * bytes));
            let unroll = if width.constant().is_some() { vectors } else { 1 };
            fold_vectors(k, width, [lanes, unroll], (), &|spans, ()| {
                k.interleave(spans.len(), |index| {
                    let Span { first, count } = spans[index];
                    let sum =
                        k.load(lane, k.add(row, k.mul(first, lane.bytes())), lanes.min(count.next_power_of_two()));
                    self.epilogue(sum, k.add(self.row, i), Span { first: k.add(first_column, first), count });
                });
            });
        });
    }
}
