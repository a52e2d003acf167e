//! Loads and stores. They keep their order, need no alignment, and touch only the `count` lanes asked for.

use super::{Int, Kernel, Mask, Vector};
use crate::Lane;
use crate::ir::{BLOCK_BYTES, Load, Op, Part, Store, Value, VectorOp};
use crate::isa::Masking;

impl Kernel {
    /// Sign-extends.
    pub fn load_i32(&self, address: impl Into<Int>) -> Int {
        Int::of(self.read(Load::I32, address.into(), &[]))
    }

    pub fn load_i64(&self, address: impl Into<Int>) -> Int {
        Int::of(self.read(Load::I64, address.into(), &[]))
    }

    pub fn store_i64(&self, address: impl Into<Int>, value: impl Into<Int>) {
        self.write(Store::I64, address.into(), &[self.value(value.into())]);
    }

    /// Asks for the line in the second-level cache. Any address is safe.
    pub fn prefetch(&self, address: impl Into<Int>) {
        self.write(Store::Prefetch, address.into(), &[]);
    }

    /// The first `count` lanes from memory, and zeros.
    pub fn load(&self, lane: Lane, address: impl Into<Int>, count: usize) -> Vector {
        let (address, bytes) = (address.into(), self.checked(lane, count) * lane.bytes());
        let value = if bytes == self.isa.vector_bytes() {
            self.read(Load::Whole, address, &[])
        } else if pieces(bytes).count() > 1 && self.isa.masking() == Masking::Loads {
            self.read(Load::Masked, address, &[self.first_lanes(lane, count).0.value])
        } else {
            self.read_front(address, bytes)
        };
        Vector { value, lane }
    }

    pub fn store(&self, address: impl Into<Int>, v: Vector, count: usize) {
        self.store_front(address.into(), v, self.checked(v.lane, count) * v.lane.bytes());
    }

    /// One element, in every lane.
    pub fn load_splat(&self, lane: Lane, address: impl Into<Int>) -> Vector {
        if [VectorOp::FmaByFirst, VectorOp::DotBytesByFirst].iter().any(|&op| self.isa.supports(op, lane)) {
            // A product then takes the element where it is, and leaves the broadcast dead.
            return self.lanewise(VectorOp::Broadcast, [self.load(lane, address, 1)]);
        }
        Vector { value: self.read(Load::Splat(lane.bytes() as u8), address.into(), &[]), lane }
    }

    /// `count` elements that lie `stride_bytes` apart, and zeros.
    pub fn load_strided(
        &self,
        lane: Lane,
        address: impl Into<Int>,
        stride_bytes: impl Into<Int>,
        count: usize,
    ) -> Vector {
        let (address, stride) = (address.into(), stride_bytes.into());
        if stride == lane.bytes().into() {
            return self.load(lane, address, count);
        }
        self.lane_by_lane(self.load(lane, address, 1), [address, stride], count, |at| self.load_splat(lane, at))
    }

    pub fn store_strided(&self, address: impl Into<Int>, stride_bytes: impl Into<Int>, v: Vector, count: usize) {
        let (address, stride, bytes) = (address.into(), stride_bytes.into(), v.lane.bytes());
        if stride == bytes.into() {
            return self.store(address, v, count);
        }
        self.scatter([address, stride], v, count, bytes);
    }

    /// `count` bytes, zero-extended to integer lanes, and zeros.
    pub fn load_bytes(&self, lane: Lane, address: impl Into<Int>, count: usize) -> Vector {
        let packed = self.read_front(address.into(), self.checked(lane, count));
        self.lanewise(VectorOp::WidenBytes, [Vector { value: packed, lane }])
    }

    /// `count` bytes, sign-extended to 32-bit lanes, and zeros.
    pub fn load_signed_bytes(&self, address: Int, count: usize) -> Vector {
        let packed = self.read_front(address, self.checked(Lane::I32, count));
        self.lanewise(VectorOp::WidenSignedBytes, [Vector { value: packed, lane: Lane::I32 }])
    }

    /// As [`load_bytes`](Self::load_bytes), of bytes that lie `stride` apart.
    pub fn load_bytes_strided(&self, lane: Lane, address: Int, stride: Int, count: usize) -> Vector {
        if stride == 1.into() {
            return self.load_bytes(lane, address, count);
        }
        let first = self.load_bytes(lane, address, 1);
        self.lane_by_lane(first, [address, stride], count, |at| self.load_bytes_splat(lane, at))
    }

    /// Writes the lowest byte of each of `count` 32-bit lanes, `stride` apart.
    pub fn store_bytes(&self, address: Int, stride: Int, v: Vector, count: usize) {
        if stride == 1.into() {
            return self.store_front(address, self.narrowed_to_bytes(v), self.checked(v.lane, count));
        }
        self.scatter([address, stride], v, count, 1);
    }

    /// One byte, zero-extended into every integer lane.
    pub fn load_bytes_splat(&self, lane: Lane, address: impl Into<Int>) -> Vector {
        let repeated = Vector { value: self.read(Load::Splat(1), address.into(), &[]), lane };
        self.shift_right(repeated, 8 * (lane.bytes() as u32 - 1))
    }

    /// Writes one byte, 0 or 1, for each of `count` lanes.
    pub fn store_mask(&self, address: impl Into<Int>, mask: Mask, count: usize) {
        let count = self.checked(mask.0.lane, count);
        let blocks = (count * mask.lane_bytes()).div_ceil(BLOCK_BYTES);
        let mut blocks: Vec<Vector> = (0..blocks).map(|index| self.block(mask.0, index)).collect();
        for _ in 0..mask.lane_bytes().ilog2() {
            let narrow = |pair: &[Vector]| self.lanewise(VectorOp::NarrowMasks, [pair[0], pair[pair.len() - 1]]);
            blocks = blocks.chunks(2).map(narrow).collect();
        }
        let ones = self.constant_bits(mask.0.lane, u64::from_le_bytes([1; 8]));
        self.store_front(address.into(), self.vand(blocks[0], ones), count);
    }

    /// Fills the lanes after the first, each from a load into all lanes.
    fn lane_by_lane(
        &self,
        first: Vector,
        [address, stride]: [Int; 2],
        count: usize,
        load_splat: impl Fn(Int) -> Vector,
    ) -> Vector {
        (1..self.checked(first.lane, count)).fold(first, |v, i| {
            self.lanewise(VectorOp::CopyLane(i as u8), [v, load_splat(self.add(address, self.mul(stride, i)))])
        })
    }

    /// Writes the lowest `bytes` of each lane.
    fn scatter(&self, [address, stride]: [Int; 2], v: Vector, count: usize, bytes: usize) {
        for i in 0..self.checked(v.lane, count) {
            self.store_part(self.add(address, self.mul(stride, i)), v, i * v.lane.bytes(), bytes);
        }
    }

    /// Some bytes, and zeros. More than a block needs a target that masks bytes.
    fn read_front(&self, address: Int, bytes: usize) -> Value {
        if self.isa.masking() == Masking::Bytes && !matches!(bytes, 4 | 8 | BLOCK_BYTES) {
            return self.read(Load::First(bytes as u8), address, &[]);
        }
        pieces(bytes).fold(self.constant_bits(Lane::I32, 0).value, |packed, (offset, bytes)| {
            match (Part { offset: offset as u8, bytes: bytes as u8 }) {
                Part { offset: 0, bytes: bytes @ 4.. } => self.read(Load::Front(bytes), address, &[]),
                part => self.read(Load::Into(part), self.add(address, offset), &[packed]),
            }
        })
    }

    fn store_front(&self, address: Int, v: Vector, bytes: usize) {
        if bytes == self.isa.vector_bytes() {
            return self.write(Store::Whole, address, &[v.value]);
        }
        if self.isa.masking() == Masking::Bytes && !matches!(bytes, 1 | 4 | 8 | BLOCK_BYTES) {
            return self.write(Store::First(bytes as u8), address, &[v.value]);
        }
        for (offset, bytes) in pieces(bytes) {
            self.store_part(self.add(address, offset), v, offset, bytes);
        }
    }

    fn store_part(&self, address: Int, v: Vector, offset: usize, bytes: usize) {
        let part = Part { offset: (offset % BLOCK_BYTES) as u8, bytes: bytes as u8 };
        self.write(Store::Part(part), address, &[self.block(v, offset / BLOCK_BYTES).value]);
    }

    fn checked(&self, lane: Lane, count: usize) -> usize {
        assert!((1..=self.isa.lanes(lane)).contains(&count), "a vector of {lane:?} cannot hold {count} lanes");
        count
    }

    fn read(&self, load: Load, address: Int, operands: &[Value]) -> Value {
        let address = self.address(address);
        self.scopes.borrow_mut().access(Op::Load(load), address, operands).expect("a load has a result")
    }

    fn write(&self, store: Store, address: Int, operands: &[Value]) {
        let address = self.address(address);
        self.scopes.borrow_mut().access(Op::Store(store), address, operands);
    }
}

/// The offsets and sizes of the fewest powers of two, none larger than a block, that cover `bytes`.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let piece = move |offset: usize| (offset < bytes).then(|| (offset, BLOCK_BYTES.min(1 << (bytes - offset).ilog2())));
    std::iter::successors(piece(0), move |&(offset, size)| piece(offset + size))
}
