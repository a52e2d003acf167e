//! The end of a product: the epilogue, on sums that are in registers or in memory.

use super::loops::{Span, fold_vectors};
use super::map::UNROLL;
use super::program::{Program, Site};
use super::{CACHE_LINE, Size, Walk};
use itertools::iproduct;
use std::ops::Range;
use tfuse_codegen::{Int, Kernel, Lane, Vector};

/// Each sum that is finished frees a register, so more chains fit than in a map.
const MAX_CHAINS: usize = 6;

/// Where an operand's rows start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub base: usize,
    pub batch: Walk,
    pub row: Walk,
}

impl Matrix {
    pub(super) fn row(&self, k: &Kernel, batch: Int, row: Int) -> Int {
        k.add(k.add(k.argument(self.base), self.batch.offset(k, batch)), self.row.offset(k, row))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finish {
    pub program: Program,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub matrix: Matrix,
    /// From column to column.
    pub stride: Size,
    /// Whether it is fetched ahead, since it is not in cache.
    pub is_streamed: bool,
}

/// The place of a tile's first sum in the result.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub batch: Int,
    pub row: Int,
    pub column: Int,
}

impl Finish {
    fn apply(&self, k: &Kernel, sum: Vector, corner: Corner, row: Int, span: Span) {
        let locate = |operand: usize| {
            let Operand { matrix, stride, .. } = &self.operands[operand];
            let start = matrix.row(k, corner.batch, k.add(corner.row, row));
            (k.add(start, k.mul(k.add(corner.column, span.first), stride.get(k))), *stride)
        };
        self.program.finish(k, sum, &Site { count: span.count, locate: &locate });
    }

    /// Fetches the operands of some rows below the corner.
    pub(super) fn prefetch(&self, k: &Kernel, corner: Corner, rows: Range<usize>, width: usize) {
        let lines = (0..width).step_by(CACHE_LINE / self.program.width.bytes());
        let operands = self.operands.iter().filter(|operand| operand.is_streamed);
        for (Operand { matrix, stride, .. }, row, column) in iproduct!(operands, rows, lines) {
            let start = matrix.row(k, corner.batch, k.add(corner.row, row));
            k.prefetch(k.add(start, k.mul(k.add(corner.column, column), stride.get(k))));
        }
    }

    /// `sums` has a vector for each span, row by row.
    pub(super) fn in_registers(&self, k: &Kernel, corner: Corner, sums: &[Vector], spans: &[Span]) {
        let unroll = sums.len().div_ceil(sums.len().div_ceil(MAX_CHAINS));
        for (group, first) in sums.chunks(unroll).zip((0..).step_by(unroll)) {
            k.interleave(group.len(), |index| {
                let (row, span) = ((first + index) / spans.len(), spans[(first + index) % spans.len()]);
                self.apply(k, group[index], corner, row.into(), span);
            });
        }
    }

    /// Finishes one row, whose sums lie at `sums` in whole vectors. The width may be known only at run time.
    pub(super) fn in_memory(&self, k: &Kernel, corner: Corner, lane: Lane, sums: Int, width: Int) {
        let lanes = k.isa().lanes(lane);
        let unroll = if width.constant().is_some() { UNROLL } else { 1 };
        fold_vectors(k, width, [lanes, unroll], (), &|spans, ()| {
            k.interleave(spans.len(), |index| {
                let Span { first, count } = spans[index];
                let sum = k.load(lane, k.add(sums, k.mul(first, lane.bytes())), lanes.min(count.next_power_of_two()));
                self.apply(k, sum, corner, 0.into(), spans[index]);
            });
        });
    }
}
