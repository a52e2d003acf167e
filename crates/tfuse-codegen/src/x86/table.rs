//! The shape of an op table, which gives the instruction for each vector op and lane.

use iced_x86::Code::{self, INVALID};

use crate::Lane;

/// How the operands of an op map to those of its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `result, a`
    Unary,
    /// `result, a`, where `a` must be a register.
    UnaryRegister,
    /// `result, a`, reading the first block of `a`.
    FromBlock,
    /// `a, result`, writing the first block of `result`.
    ToBlock,
    /// `result, a`, from a general register to a block.
    FromScalar,
    /// `result, a, a`
    Doubled,
    /// `result, a, b`
    Binary,
    /// `result, a, b` or `result, b, a`
    Commutative,
    /// `result, b, a`
    Reversed,
    /// `result, a, b`, all blocks.
    Blocks,
    /// `result, c, b, a`
    Blend,
    /// `mask, a, b`, and then the mask register is spread over `result`.
    ToMask,
    /// `mask, a`, and then the mask register is copied to `result`, a general register.
    ToBits,
    /// `result, c, b`, with `a` in the mask register.
    MaskedBlend,
    /// `result, a, b`, with these bits in the mask register.
    Masked(u16),
    /// `result, a, b`, where `result` starts as `c`.
    Accumulating,
    /// The instruction is the 231 form, which overwrites the addend; these are its 132 and 213 forms.
    Fused(Code, Code),
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub code: Code,
    pub form: Form,
    pub immediate: Option<u8>,
}

impl Entry {
    /// A table gives `INVALID` for a lane that it has no instruction for.
    pub fn new(code: Code, form: Form, immediate: Option<u8>) -> Option<Entry> {
        (code != INVALID).then_some(Entry { code, form, immediate })
    }
}

pub fn by_lane(lane: Lane, codes: [Code; 4]) -> Code {
    codes[lane as usize]
}

pub fn float(lane: Lane, single: Code, double: Code) -> Code {
    by_lane(lane, [single, INVALID, double, INVALID])
}

pub fn integer(lane: Lane, narrow: Code, wide: Code) -> Code {
    by_lane(lane, [INVALID, narrow, INVALID, wide])
}

pub fn by_width(lane: Lane, narrow: Code, wide: Code) -> Code {
    by_lane(lane, [narrow, narrow, wide, wide])
}
