//! Instructions for loads and stores, at any distance from their base.

use dynasmrt::DynasmApi;

use super::Assembler;
use super::registers::{TEMPORARIES, is_vector};
use super::scalar::IMMEDIATE_LIMIT;
use crate::ir::{Load, Part, Store};
use crate::target::Register;

/// A base, which may be the stack pointer, and a displacement.
pub type Place = (Register, i64);

/// The displacements that need not be multiples of the size of the access.
const UNSCALED: std::ops::Range<i64> = -256..256;

/// Moves a register of `$bytes` bytes by whichever of two instructions can hold the displacement.
macro_rules! access {
    ($this:ident, $scaled:ident | $unscaled:ident, $family:ident($r:ident), $bytes:literal, $place:ident, $via:ident) => {{
        let (base, displacement) = $this.within_reach($place, $bytes, $via);
        if is_scaled(displacement, $bytes) {
            emit!($this.code; $scaled $family($r), [XSP(base), displacement as u32]);
        } else {
            emit!($this.code; $unscaled $family($r), [XSP(base), displacement as i32]);
        }
    }};
}

fn is_scaled(displacement: i64, bytes: i64) -> bool {
    displacement % bytes == 0 && (0..IMMEDIATE_LIMIT as i64).contains(&(displacement / bytes))
}

impl Assembler {
    /// For [`Load::Into`], `r` already holds the rest.
    pub(super) fn read(&mut self, load: Load, r: Register, place: Place) {
        // A general register can carry its own address, which leaves the temporaries to the op that wants the value.
        let via = if is_vector(r) { TEMPORARIES[0] } else { r };
        match load {
            Load::I32 => access!(self, ldrsw | ldursw, X(r), 4, place, via),
            Load::I64 => access!(self, ldr | ldur, X(r), 8, place, via),
            Load::Whole => access!(self, ldr | ldur, Q(r), 16, place, via),
            Load::Front(4) => access!(self, ldr | ldur, S(r), 4, place, via),
            Load::Front(8) => access!(self, ldr | ldur, D(r), 8, place, via),
            _ => {
                let at = self.address(place, via);
                self.read_lanes(load, r, at);
            }
        }
    }

    fn read_lanes(&mut self, load: Load, r: Register, at: Register) {
        match load {
            Load::Splat(1) => emit!(self.code; ld1r {V(r).B16 * 1}, [XSP(at)]),
            Load::Splat(4) => emit!(self.code; ld1r {V(r).S4 * 1}, [XSP(at)]),
            Load::Splat(8) => emit!(self.code; ld1r {V(r).D2 * 1}, [XSP(at)]),
            Load::Into(part @ Part { bytes: 1, .. }) => emit!(self.code; ld1 {V(r).B * 1}[lane(part)], [XSP(at)]),
            Load::Into(part @ Part { bytes: 2, .. }) => emit!(self.code; ld1 {V(r).H * 1}[lane(part)], [XSP(at)]),
            Load::Into(part @ Part { bytes: 4, .. }) => emit!(self.code; ld1 {V(r).S * 1}[lane(part)], [XSP(at)]),
            _ => unreachable!("no vector of this width needs {load:?}"),
        }
    }

    pub(super) fn write(&mut self, store: Store, r: Register, place: Place) {
        let [via, _] = TEMPORARIES;
        match store {
            Store::I64 => access!(self, str | stur, X(r), 8, place, via),
            Store::Whole => access!(self, str | stur, Q(r), 16, place, via),
            Store::Part(Part { offset: 0, bytes: 4 }) => access!(self, str | stur, S(r), 4, place, via),
            Store::Part(Part { offset: 0, bytes: 8 }) => access!(self, str | stur, D(r), 8, place, via),
            Store::Part(part) => {
                let at = self.address(place, via);
                match part.bytes {
                    1 => emit!(self.code; st1 {V(r).B * 1}[lane(part)], [XSP(at)]),
                    2 => emit!(self.code; st1 {V(r).H * 1}[lane(part)], [XSP(at)]),
                    4 => emit!(self.code; st1 {V(r).S * 1}[lane(part)], [XSP(at)]),
                    8 => emit!(self.code; st1 {V(r).D * 1}[lane(part)], [XSP(at)]),
                    _ => unreachable!("{part:?} is a whole vector"),
                }
            }
            Store::First(_) => unreachable!("no store is masked"),
            Store::Prefetch => unreachable!("a prefetch stores no register"),
        }
    }

    pub(super) fn prefetch(&mut self, place: Place) {
        /// For reading, into the second-level cache, to be kept.
        const PLDL2KEEP: u32 = 0b00010;
        let at = self.address(place, TEMPORARIES[0]);
        emit!(self.code; prfum PLDL2KEEP, [XSP(at)]);
    }

    /// The same place, with a displacement that an access of this size can hold.
    fn within_reach(&mut self, place @ (_, displacement): Place, bytes: i64, via: Register) -> Place {
        if is_scaled(displacement, bytes) || UNSCALED.contains(&displacement) {
            place
        } else {
            (self.address(place, via), 0)
        }
    }

    /// A register that points to the place: its base, or else `via`.
    fn address(&mut self, (base, displacement): Place, via: Register) -> Register {
        if displacement == 0 {
            return base;
        }
        self.add_constant(via, base, displacement);
        via
    }
}

fn lane(part: Part) -> u32 {
    (part.offset / part.bytes).into()
}
