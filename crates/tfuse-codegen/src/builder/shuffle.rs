//! Moving data between lanes.

use super::{Kernel, Vector};
use crate::ir::{BLOCK_BYTES, VectorOp};

impl Kernel {
    /// Reduces the lanes by a butterfly. If `combine` commutes, every lane holds the same result.
    pub fn across_lanes(&self, v: Vector, mut combine: impl FnMut(Vector, Vector) -> Vector) -> Vector {
        let sizes = self.group_sizes(v).rev();
        sizes.fold(v, |v, bytes| combine(v, self.lanewise(VectorOp::Swap(bytes as u8), [v])))
    }

    /// The columns of a square whose rows are `rows`.
    pub fn transpose(&self, rows: &[Vector]) -> Vec<Vector> {
        let lane = rows.first().expect("a transpose has rows").lane;
        assert_eq!(rows.len(), self.isa.lanes(lane), "a transpose takes one row for each lane");
        let mut rows = rows.to_vec();
        for bytes in self.group_sizes(rows[0]) {
            let distance = bytes / lane.bytes();
            let mut zipped = rows.clone();
            for group in (0..rows.len()).step_by(2 * distance) {
                for i in 0..distance {
                    let pair = [rows[group + i], rows[group + i + distance]];
                    // Within blocks a zip spreads one row over two neighbours; whole blocks move in place.
                    let halves = if bytes < BLOCK_BYTES {
                        [(2 * i, VectorOp::ZipLow(bytes as u8)), (2 * i + 1, VectorOp::ZipHigh(bytes as u8))]
                    } else {
                        [(i, VectorOp::EvenBlocks), (i + distance, VectorOp::OddBlocks)]
                    };
                    halves.into_iter().for_each(|(row, op)| zipped[group + row] = self.lanewise(op, pair));
                }
            }
            rows = zipped;
        }
        rows
    }

    /// A vector that starts with the lowest byte of each 32-bit lane.
    pub(super) fn narrowed_to_bytes(&self, v: Vector) -> Vector {
        if self.isa.supports(VectorOp::NarrowToBytes, v.lane) {
            return self.lanewise(VectorOp::NarrowToBytes, [v]);
        }
        let by_block = self.lanewise(VectorOp::ShuffleBytes, [v, self.constant_bits(v.lane, 0x0c08_0400)]);
        self.lanewise(VectorOp::ZipLow(4), [by_block, self.block(by_block, 1)])
    }

    /// A vector whose first block is the given block of `v`.
    pub(super) fn block(&self, v: Vector, index: usize) -> Vector {
        if index == 0 { v } else { self.lanewise(VectorOp::Block(index as u8), [v]) }
    }

    /// The powers of two from the size of a lane to half that of a vector.
    fn group_sizes(&self, v: Vector) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (v.lane.bytes().ilog2()..self.isa.vector_bytes().ilog2()).map(|power| 1 << power)
    }
}
