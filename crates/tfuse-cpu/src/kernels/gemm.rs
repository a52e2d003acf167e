//! The one matrix product, which also serves convolutions: its depth may run through several axes of the left operand.

use super::finish::{Corner, Finish, Matrix};
use super::loops::{Span, ceil_div, fold_axes, for_each_task, spans};
use super::{CACHE_LINE, Size, Specification, Walk};
use itertools::Itertools;
use tfuse_codegen::{Int, Kernel, Lane, Vector};

/// Steps of depth in one trip of a whole tile's inner loop.
const DEPTH_UNROLL: i64 = 4;

/// The sums that keep two FMA units of latency four busy.
const SUMS_IN_FLIGHT: usize = 8;

/// `epilogue(left[batch, row, depth] × right[batch, depth, column])`. A task is a batch, a block of rows, a block of
/// panels of columns, and a tile of that block's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gemm {
    /// For `I32`, each element of both operands is four bytes of depth, and the sums end as float32.
    pub lane: Lane,
    pub batches: Size,
    pub rows: Size,
    /// A power of two that divides the number of rows, so that smaller tiles are never needed.
    pub row_multiple: usize,
    pub columns: Size,
    pub tile: Tile,
    pub block_panels: usize,
    /// The blocks of rows, and the tiles in each. The last block's may reach past the rows.
    pub row_blocks: Option<[Size; 2]>,
    pub left: Matrix,
    /// The left operand's axes of depth. The right operand's depth is flat.
    pub depth: Walk,
    pub right: Panels,
    pub ahead: Ahead,
    pub finish: Finish,
}

/// The sums that stay in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub rows: usize,
    pub vectors: usize,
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
    /// Whether they hold int8, which each step converts to float32.
    pub are_narrow: bool,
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
        let (kind, bytes) = match self.lane {
            Lane::I32 => ("int8 gemm", "x4"),
            _ if self.right.are_narrow => ("int8 weights gemm", ""),
            _ => ("gemm", ""),
        };
        format!("{kind} b={} m={} n={} k={depth}{bytes}", self.batches, self.rows, self.columns)
    }

    fn generate(&self, k: &Kernel) {
        let (rows, height) = (self.rows.get(k), self.tile.rows);
        let blocks = ceil_div(k, self.columns.get(k), self.panel_width(k) * self.block_panels);
        let whole_tiles = k.div(rows, height);
        let (row_blocks, tiles, whole_in_block) = match self.row_blocks.map(|sizes| sizes.map(|size| size.get(k))) {
            Some([count, tiles]) => (count, tiles, k.min(tiles, whole_tiles)),
            None => (1.into(), ceil_div(k, rows, height), whole_tiles),
        };
        for_each_task(k, &[self.batches.get(k), row_blocks, blocks, tiles], |task| {
            let tile = k.add(k.mul(task[1], tiles), task[3]);
            let (first_panel, row) = (k.mul(task[2], self.block_panels), k.mul(tile, height));
            let strip = Strip { k, gemm: self, batch: task[0], row, first_panel };
            let whole = || strip.whole(task[3], whole_in_block);
            let run = || match rows.constant().map(|rows| rows % height as i64) {
                Some(0) => whole(),
                rest => {
                    let short = || strip.short(rest.map_or_else(|| k.sub(rows, row), Int::from));
                    match whole_tiles.constant() {
                        Some(0) => short(),
                        _ => k.branch(k.less(tile, whole_tiles), whole, short),
                    }
                }
            };
            if self.row_blocks.is_some() { k.when(k.less(row, rows), run) } else { run() }
        });
    }
}

impl Gemm {
    fn result_lane(&self) -> Lane {
        if self.lane.is_float() { self.lane } else { Lane::F32 }
    }

    fn panel_width(&self, k: &Kernel) -> usize {
        self.tile.vectors * k.isa().lanes(self.lane)
    }
}

/// A few rows of the result, across one block of panels.
struct Strip<'a> {
    k: &'a Kernel,
    gemm: &'a Gemm,
    batch: Int,
    row: Int,
    first_panel: Int,
}

/// The next address to prefetch, and how far it moves with each trip of the inner loop.
#[derive(Clone, Copy)]
struct Prefetch {
    address: Int,
    step: Int,
}

impl Strip<'_> {
    /// Visits each panel of the block, with its width.
    fn for_each_panel(&self, visit: impl Fn(Int, Int)) {
        let (k, gemm) = (self.k, self.gemm);
        let (width, columns) = (gemm.panel_width(k), gemm.columns.get(k));
        let (whole_panels, rest) = (k.div(columns, width), k.rem(columns, width));
        let end = k.add(self.first_panel, gemm.block_panels);
        k.repeat(self.first_panel, k.min(end, whole_panels), 1, |panel| visit(panel, width.into()));
        k.when(k.less(0, rest), || k.when(k.less(whole_panels, end), || visit(whole_panels, rest)));
    }

    fn corner(&self, panel: Int) -> Corner {
        Corner { batch: self.batch, row: self.row, column: self.k.mul(panel, self.gemm.panel_width(self.k)) }
    }

    /// The vectors that a panel of this width is multiplied in.
    fn spans(&self, width: Int) -> Vec<Span> {
        let width = width.constant().map_or(self.gemm.panel_width(self.k), |width| width as usize);
        spans(self.k, 0.into(), width, self.k.isa().lanes(self.gemm.lane))
    }

    /// One of the whole `tiles` that pass over the block of panels in turn.
    fn whole(&self, tile: Int, tiles: Int) {
        let (k, gemm, height) = (self.k, self.gemm, self.gemm.tile.rows);
        let prefetch = (gemm.ahead != Ahead::Nothing).then(|| self.prefetches(tile, tiles));
        self.for_each_panel(|panel, width| {
            let (spans, corner) = (self.spans(width), self.corner(panel));
            let sums = self.multiply(panel, self.row, height, &spans, prefetch.as_ref().map(|share| share(panel)));
            if let Some(width) = width.constant() {
                gemm.finish.prefetch(k, corner, height..2 * height, width as usize);
                return gemm.finish.in_registers(k, corner, &sums, &spans);
            }
            let area = k.stack(sums.len() * k.isa().vector_bytes());
            self.put(area, &sums);
            self.finish_rows(area, corner, height.into(), width);
        });
    }

    /// Fewer rows than a tile's. These are rare, so they share one row's epilogue: generating it takes longer than
    /// running it.
    fn short(&self, rows: Int) {
        let (k, gemm) = (self.k, self.gemm);
        self.for_each_panel(|panel, width| {
            let spans = self.spans(width);
            let row_bytes = spans.len() * k.isa().vector_bytes();
            let area = k.stack(gemm.tile.rows * row_bytes);
            let part = |first: Int, height: usize| {
                let sums = self.multiply(panel, k.add(self.row, first), height, &spans, None);
                self.put(k.add(area, k.mul(first, row_bytes)), &sums);
            };
            match rows.constant() {
                Some(rows) => part(0.into(), rows as usize),
                None => {
                    let heights = (0..usize::BITS).map(|bit| 1 << bit);
                    for height in heights.filter(|height| (gemm.row_multiple..gemm.tile.rows).contains(height)) {
                        let first = || k.and(rows, -2 * height as i64);
                        k.when(k.not_equal(k.and(rows, height), 0), || part(first(), height));
                    }
                }
            }
            self.finish_rows(area, self.corner(panel), rows, width);
        });
    }

    fn put(&self, area: Int, sums: &[Vector]) {
        let (k, bytes) = (self.k, self.k.isa().vector_bytes());
        let lanes = k.isa().lanes(self.gemm.lane);
        sums.iter().enumerate().for_each(|(index, &sum)| k.store(k.add(area, index * bytes), sum, lanes));
    }

    fn finish_rows(&self, area: Int, corner: Corner, rows: Int, width: Int) {
        let (k, gemm) = (self.k, self.gemm);
        let row_bytes = self.spans(width).len() * k.isa().vector_bytes();
        k.repeat(0, rows, 1, |row| {
            let corner = Corner { row: k.add(corner.row, row), ..corner };
            gemm.finish.in_memory(k, corner, gemm.result_lane(), k.add(area, k.mul(row, row_bytes)), width);
        });
    }

    /// For each panel of the block, a whole tile's share of what is fetched ahead.
    fn prefetches(&self, tile: Int, tiles: Int) -> impl Fn(Int) -> Prefetch {
        let (k, gemm, first, height) = (self.k, self.gemm, self.first_panel, self.gemm.tile.rows);
        let all_panels = ceil_div(k, gemm.columns.get(k), gemm.panel_width(k));
        let depth = gemm.depth.0.iter().fold(Int::from(1), |depth, (size, _)| k.mul(depth, size.get(k)));
        let trips = ceil_div(k, depth, DEPTH_UNROLL);
        let (start, step) = if gemm.ahead == Ahead::Rows {
            let per_trip = height * DEPTH_UNROLL as usize * gemm.lane.bytes();
            let step = k.min(ceil_div(k, per_trip.into(), k.min(all_panels, gemm.block_panels)), CACHE_LINE);
            (gemm.left.row(k, self.batch, k.add(self.row, height)), step)
        } else {
            // The tiles of a block share out the fetching of the next one.
            let (tiles, end) = (k.max(tiles, 1), k.min(k.add(first, gemm.block_panels), all_panels));
            let step = k.min(ceil_div(k, k.mul(gemm.right.depth_stride.get(k), DEPTH_UNROLL), tiles), CACHE_LINE);
            (k.add(self.panel(end), k.mul(k.mul(tile, k.sub(end, first)), k.mul(step, trips))), step)
        };
        move |panel| Prefetch { address: k.add(start, k.mul(k.sub(panel, first), k.mul(step, trips))), step }
    }

    fn panel(&self, index: Int) -> Int {
        let (k, right) = (self.k, &self.gemm.right);
        let matrix = k.add(k.argument(right.base), right.batch.offset(k, self.batch));
        k.add(matrix, k.mul(index, right.panel_stride.get(k)))
    }

    /// The sums of some rows of a panel, row by row.
    fn multiply(&self, panel: Int, row: Int, height: usize, spans: &[Span], prefetch: Option<Prefetch>) -> Vec<Vector> {
        let (k, gemm) = (self.k, self.gemm);
        let (lanes, size) = (k.isa().lanes(gemm.lane), height * spans.len());
        let rows = (0..height).map(|i| gemm.left.row(k, self.batch, k.add(row, i))).collect_vec();
        let sets = sets(size);
        let unroll = if height == gemm.tile.rows { DEPTH_UNROLL } else { sets as i64 };
        let multiply_add = if gemm.lane.is_float() { Kernel::fma } else { Kernel::dot_bytes };
        let step = |sums: &mut [Vector], left: Int, right: Int| {
            let load = |(j, span): (usize, &Span)| {
                let count = if gemm.right.is_padded { lanes } else { span.count };
                if gemm.right.are_narrow {
                    return k.convert(k.load_signed_bytes(k.add(right, j * lanes), count), gemm.lane);
                }
                k.load(gemm.lane, k.add(right, j * k.isa().vector_bytes()), count)
            };
            let columns = spans.iter().enumerate().map(load).collect_vec();
            for (&row, sums) in rows.iter().zip(sums.chunks_mut(spans.len())) {
                let factor = k.load_splat(gemm.lane, k.add(row, left));
                sums.iter_mut().zip(&columns).for_each(|(sum, &column)| *sum = multiply_add(k, factor, column, *sum));
            }
        };

        let unit = (Size::Fixed(1), Size::Fixed(0));
        let (&(length, stride), outer) = gemm.depth.0.split_last().unwrap_or((&unit, &[]));
        let (length, stride, depth_stride) = (length.get(k), stride.get(k), gemm.right.depth_stride.get(k));
        let ahead = prefetch.map_or(0.into(), |prefetch| prefetch.address);
        let start = (vec![k.constant(gemm.lane, 0.0); sets * size], self.panel(panel), ahead);
        let sizes = outer.iter().map(|(size, _)| size.get(k)).collect_vec();
        let (sums, ..) = fold_axes(k, &sizes, &[], start, &|position, carried| {
            let offsets = position.iter().zip(outer).map(|(&index, (_, stride))| k.mul(index, stride.get(k)));
            let mut state = (carried, offsets.fold(Int::from(0), |sum, offset| k.add(sum, offset)));
            let rest = k.rem(length, unroll);
            let tail = rest.constant().map_or((rest, 1), |rest| (rest.min(1).into(), rest));
            for (trips, steps) in [(k.div(length, unroll), unroll), tail] {
                state = k.fold(0, trips, 1, state, |_, ((mut sums, right, mut ahead), left)| {
                    if let Some(Prefetch { step, .. }) = prefetch {
                        k.prefetch(ahead);
                        ahead = k.add(ahead, step);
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
        (0..size).filter_map(total).map(|sum| k.convert(sum, gemm.result_lane())).collect()
    }
}

/// A small tile keeps several sets of sums, so that one step need not wait for the one before.
fn sets(sums: usize) -> usize {
    (SUMS_IN_FLIGHT / sums).clamp(1, DEPTH_UNROLL as usize)
}
