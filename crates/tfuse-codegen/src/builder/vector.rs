//! Lane-wise arithmetic, its rules, and stand-ins for the ops that a target lacks.

use super::{Int, Kernel};
use crate::Lane;
use crate::ir::{Class, Compare, Op, Origin, Value, VectorBytes, VectorOp};

/// A full register of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector {
    pub(super) value: Value,
    pub(super) lane: Lane,
}

impl Vector {
    pub fn lane(self) -> Lane {
        self.lane
    }
}

/// A truth value for each lane. It serves any vector whose lanes have the same width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mask(pub(super) Vector);

impl Mask {
    pub fn lane_bytes(self) -> usize {
        self.0.lane.bytes()
    }
}

impl Kernel {
    /// `value` in every lane, converted as by `as`.
    pub fn constant(&self, lane: Lane, value: f64) -> Vector {
        let bits = match lane {
            Lane::F32 => (value as f32).to_bits().into(),
            Lane::F64 => value.to_bits(),
            Lane::I32 => value as i32 as u64,
            Lane::I64 => value as i64 as u64,
        };
        self.constant_bits(lane, bits)
    }

    /// The low bits of `bits` in every lane.
    pub fn constant_bits(&self, lane: Lane, bits: u64) -> Vector {
        let word = if lane.bytes() == size_of::<u64>() { bits } else { bits << 32 | u64::from(bits as u32) };
        let known = self.uniforms.borrow().get(&word).copied();
        let value = known.unwrap_or_else(|| self.constant_lanes(lane, |_| bits).value);
        self.uniforms.borrow_mut().insert(word, value);
        Vector { value, lane }
    }

    /// The low bits of `value` in every lane.
    pub fn splat(&self, lane: Lane, value: impl Into<Int>) -> Vector {
        let value = value.into();
        if let Some(constant) = value.constant() {
            return self.constant_bits(lane, constant as u64);
        }
        let first = self.pure(Op::Vector(VectorOp::FromScalar, lane), &[self.value(value)]);
        self.lanewise(VectorOp::Broadcast, [Vector { value: first, lane }])
    }

    /// 0, 1, 2 and so on.
    pub fn lane_indices(&self, lane: Lane) -> Vector {
        assert!(!lane.is_float(), "lane indices are integers");
        self.constant_lanes(lane, |i| i as u64)
    }

    /// True in the lanes below `count`, which may be known only at run time and must fit the lane.
    pub fn first_lanes(&self, lane: Lane, count: impl Into<Int>) -> Mask {
        let (lane, count) = (lane.integer(), count.into());
        match count.constant() {
            Some(count) => Mask(self.constant_lanes(lane, |i| if (i as i64) < count { u64::MAX } else { 0 })),
            None => self.compare(Compare::Less, self.lane_indices(lane), self.splat(lane, count)),
        }
    }

    pub fn vadd(&self, a: Vector, b: Vector) -> Vector {
        self.lanewise(VectorOp::Add, [a, b])
    }

    pub fn vsub(&self, a: Vector, b: Vector) -> Vector {
        self.lanewise(VectorOp::Sub, [a, b])
    }

    pub fn vmul(&self, a: Vector, b: Vector) -> Vector {
        if self.isa.supports(VectorOp::Mul, a.lane) {
            return self.lanewise(VectorOp::Mul, [a, b]);
        }
        let half = 4 * a.lane.bytes() as u32;
        let product = |a, b| self.lanewise(VectorOp::MulHalves, [a, b]);
        let middle = self.vadd(product(self.shift_right(a, half), b), product(a, self.shift_right(b, half)));
        self.vadd(product(a, b), self.shift_left(middle, half))
    }

    pub fn vdiv(&self, a: Vector, b: Vector) -> Vector {
        self.lanewise(VectorOp::Div, [a, b])
    }

    /// `a * b + c`, rounded once.
    pub fn fma(&self, a: Vector, b: Vector, c: Vector) -> Vector {
        match self.broadcast_source(a).filter(|_| self.isa.supports(VectorOp::FmaByFirst, a.lane)) {
            Some(first) => self.lanewise(VectorOp::FmaByFirst, [first, b, c]),
            None if a.lane.is_float() => self.lanewise(VectorOp::Fma, [a, b, c]),
            None => self.vadd(c, self.vmul(a, b)),
        }
    }

    /// `c - a * b`, rounded once.
    pub fn fnma(&self, a: Vector, b: Vector, c: Vector) -> Vector {
        if a.lane.is_float() { self.lanewise(VectorOp::Fnma, [a, b, c]) } else { self.vsub(c, self.vmul(a, b)) }
    }

    /// `a * b - c`, rounded once.
    pub fn fms(&self, a: Vector, b: Vector, c: Vector) -> Vector {
        if a.lane.is_float() { self.lanewise(VectorOp::Fms, [a, b, c]) } else { self.vsub(self.vmul(a, b), c) }
    }

    /// `c` plus the four products of each lane's bytes in `a` and `b`, on the terms of the target's
    /// [`ByteDot`](crate::ByteDot).
    pub fn dot_bytes(&self, a: Vector, b: Vector, c: Vector) -> Vector {
        if let Some(first) = self.broadcast_source(a).filter(|_| self.isa.supports(VectorOp::DotBytesByFirst, a.lane)) {
            return self.lanewise(VectorOp::DotBytesByFirst, [first, b, c]);
        }
        if self.isa.supports(VectorOp::DotBytes, a.lane) {
            return self.lanewise(VectorOp::DotBytes, [a, b, c]);
        }
        let (pairs, ones) = (self.lanewise(VectorOp::DotBytePairs, [a, b]), self.constant_bits(a.lane, 0x0001_0001));
        self.vadd(c, self.lanewise(VectorOp::DotHalves, [pairs, ones]))
    }

    pub fn vneg(&self, v: Vector) -> Vector {
        if v.lane.is_float() {
            self.vxor(v, self.constant_bits(v.lane, v.lane.sign_bit()))
        } else {
            self.vsub(self.constant_bits(v.lane, 0), v)
        }
    }

    pub fn vabs(&self, v: Vector) -> Vector {
        if v.lane.is_float() {
            self.vand(v, self.constant_bits(v.lane, !v.lane.sign_bit()))
        } else if self.isa.supports(VectorOp::Abs, v.lane) {
            self.lanewise(VectorOp::Abs, [v])
        } else {
            self.vmax(v, self.vneg(v))
        }
    }

    pub fn sqrt(&self, v: Vector) -> Vector {
        self.lanewise(VectorOp::Sqrt, [v])
    }

    pub fn floor(&self, v: Vector) -> Vector {
        self.lanewise(VectorOp::Floor, [v])
    }

    pub fn ceil(&self, v: Vector) -> Vector {
        self.lanewise(VectorOp::Ceil, [v])
    }

    /// Rounds halves to even.
    pub fn round(&self, v: Vector) -> Vector {
        self.lanewise(VectorOp::Round, [v])
    }

    pub fn trunc(&self, v: Vector) -> Vector {
        self.lanewise(VectorOp::Trunc, [v])
    }

    /// NaN if either side is. Cheapest against a constant, where a tie between zeros gives the other operand.
    pub fn vmax(&self, a: Vector, b: Vector) -> Vector {
        self.extreme(VectorOp::Larger, a, b)
    }

    /// As [`vmax`](Self::vmax).
    pub fn vmin(&self, a: Vector, b: Vector) -> Vector {
        self.extreme(VectorOp::Smaller, a, b)
    }

    pub fn vand(&self, a: Vector, b: Vector) -> Vector {
        self.lanewise(VectorOp::And, [a, b])
    }

    pub fn vor(&self, a: Vector, b: Vector) -> Vector {
        self.lanewise(VectorOp::Or, [a, b])
    }

    pub fn vxor(&self, a: Vector, b: Vector) -> Vector {
        self.lanewise(VectorOp::Xor, [a, b])
    }

    pub fn shift_left(&self, v: Vector, bits: u32) -> Vector {
        self.shift(VectorOp::ShiftLeft, v, bits)
    }

    /// Shifts zeros in.
    pub fn shift_right(&self, v: Vector, bits: u32) -> Vector {
        self.shift(VectorOp::ShiftRight, v, bits)
    }

    /// Shifts the sign in, on 32-bit lanes.
    pub fn shift_right_signed(&self, v: Vector, bits: u32) -> Vector {
        self.shift(VectorOp::ShiftRightSigned, v, bits)
    }

    /// The same bits, as another lane of the same width.
    pub fn reinterpret(&self, v: Vector, lane: Lane) -> Vector {
        assert_eq!(v.lane.bytes(), lane.bytes(), "{:?} and {lane:?} differ in width", v.lane);
        Vector { lane, ..v }
    }

    /// Between `I32` and `F32`. Floats are truncated; NaN and those out of range give `i32::MIN`.
    pub fn convert(&self, v: Vector, lane: Lane) -> Vector {
        if v.lane == lane { v } else { self.lanewise(VectorOp::Convert, [self.reinterpret(v, lane)]) }
    }

    pub fn compare(&self, compare: Compare, a: Vector, b: Vector) -> Mask {
        let native = self.isa.supports(VectorOp::Compare(compare), a.lane);
        match compare {
            Compare::LessEqual if !native => self.mask_not(self.compare(Compare::Less, b, a)),
            Compare::NotEqual if !native => self.mask_not(self.compare(Compare::Equal, a, b)),
            _ => Mask(self.lanewise(VectorOp::Compare(compare), [a, b])),
        }
    }

    /// `a` where `mask` is true, and `b` elsewhere.
    pub fn select(&self, mask: Mask, a: Vector, b: Vector) -> Vector {
        assert_eq!(a.lane, b.lane, "the choices of a select differ in lane");
        let mask = self.reinterpret(mask.0, a.lane);
        match [mask, a, b].map(|v| self.uniform_bits(v)) {
            [Some(0), ..] => b,
            [Some(_), ..] => a,
            [_, _, Some(0)] => self.vand(mask, a),
            [_, Some(0), _] => self.lanewise(VectorOp::AndNot, [mask, b]),
            _ => self.lanewise(VectorOp::Select, [mask, a, b]),
        }
    }

    pub fn mask_constant(&self, lane: Lane, value: bool) -> Mask {
        Mask(self.constant_bits(lane, if value { u64::MAX } else { 0 }))
    }

    pub fn mask_and(&self, a: Mask, b: Mask) -> Mask {
        self.combine_masks(VectorOp::And, a, b)
    }

    pub fn mask_or(&self, a: Mask, b: Mask) -> Mask {
        self.combine_masks(VectorOp::Or, a, b)
    }

    pub fn mask_xor(&self, a: Mask, b: Mask) -> Mask {
        self.combine_masks(VectorOp::Xor, a, b)
    }

    pub fn mask_not(&self, mask: Mask) -> Mask {
        self.mask_xor(mask, self.mask_constant(mask.0.lane, true))
    }

    /// A bit for each lane. The target must have [`Isa::has_mask_bits`](crate::Isa::has_mask_bits).
    pub fn mask_bits(&self, mask: Mask) -> Int {
        Int::of(self.lanewise(VectorOp::SignBits, [mask.0]).value)
    }

    /// A native op whose operands and result share one lane type.
    pub(super) fn lanewise<const N: usize>(&self, op: VectorOp, operands: [Vector; N]) -> Vector {
        let lane = operands[0].lane;
        assert!(operands.iter().all(|v| v.lane == lane), "{op:?} mixes lanes: {:?}", operands.map(Vector::lane));
        assert!(self.isa.supports(op, lane), "{op:?} is not defined on {lane:?}");
        Vector { value: self.pure(Op::Vector(op, lane), &operands.map(|v| v.value)), lane }
    }

    fn combine_masks(&self, op: VectorOp, a: Mask, b: Mask) -> Mask {
        Mask(self.lanewise(op, [a.0, self.reinterpret(b.0, a.0.lane)]))
    }

    fn shift(&self, op: fn(u8) -> VectorOp, v: Vector, bits: u32) -> Vector {
        assert!((bits as usize) < 8 * v.lane.bytes(), "cannot shift {:?} by {bits}", v.lane);
        if bits == 0 { v } else { self.lanewise(op(bits as u8), [v]) }
    }

    fn extreme(&self, op: VectorOp, a: Vector, b: Vector) -> Vector {
        if !self.isa.supports(op, a.lane) {
            let less = self.compare(Compare::Less, a, b);
            return if op == VectorOp::Smaller { self.select(less, a, b) } else { self.select(less, b, a) };
        }
        // Against a constant that is no zero, the order of zeros cannot matter.
        let symmetric = if op == VectorOp::Smaller { VectorOp::Minimum } else { VectorOp::Maximum };
        let is_nonzero = |v: Vector| self.uniform_float(v).is_some_and(|x| x.abs() >= f32::MIN_POSITIVE.into());
        if self.isa.supports(symmetric, a.lane) && (is_nonzero(a) || is_nonzero(b)) {
            return self.lanewise(symmetric, [a, b]);
        }
        // The op passes on a NaN in its second operand only.
        if self.is_never_nan(a) {
            self.lanewise(op, [a, b])
        } else if self.is_never_nan(b) {
            self.lanewise(op, [b, a])
        } else {
            // A true mask has the bits of a NaN.
            self.vor(self.lanewise(op, [b, a]), self.compare(Compare::NotEqual, b, b).0)
        }
    }

    fn is_never_nan(&self, v: Vector) -> bool {
        !v.lane.is_float() || self.uniform_float(v).is_some_and(|x| !x.is_nan())
    }

    /// The vector whose first lane `v` repeats.
    fn broadcast_source(&self, v: Vector) -> Option<Vector> {
        let scopes = self.scopes.borrow();
        let Origin::Pure(op, operands) = &scopes.definition(v.value).origin else { return None };
        (*op == Op::Vector(VectorOp::Broadcast, v.lane)).then(|| Vector { value: operands[0], ..v })
    }

    fn uniform_float(&self, v: Vector) -> Option<f64> {
        match v.lane {
            Lane::F32 => self.uniform_bits(v).map(|bits| f32::from_bits(bits as u32).into()),
            Lane::F64 => self.uniform_bits(v).map(f64::from_bits),
            Lane::I32 | Lane::I64 => None,
        }
    }

    /// The bits of a constant whose lanes are all alike.
    fn uniform_bits(&self, v: Vector) -> Option<u64> {
        let scopes = self.scopes.borrow();
        let Origin::Vector(bytes) = &scopes.definition(v.value).origin else { return None };
        let first = &bytes[..v.lane.bytes()];
        let uniform = bytes.chunks(first.len()).all(|lane| lane == first);
        uniform.then(|| first.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn constant_lanes(&self, lane: Lane, bits: impl Fn(usize) -> u64) -> Vector {
        let mut bytes = VectorBytes::new();
        for i in 0..self.isa.lanes(lane) {
            bytes.extend_from_slice(&bits(i).to_le_bytes()[..lane.bytes()]);
        }
        Vector { value: self.leaf(Class::Vector, Origin::Vector(bytes)), lane }
    }
}
