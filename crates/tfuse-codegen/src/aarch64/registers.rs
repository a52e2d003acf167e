//! What each register is for. General registers have their hardware numbers, and vector registers follow them.

use super::VECTOR_REGISTERS;
use crate::target::{Register, numbered};

const FIRST_VECTOR: u8 = 32;

pub const ARGUMENTS: Register = Register(0);
/// Points to the kernel's constants, which a literal load could reach only within a megabyte.
pub const POOL: Register = Register(15);
/// These hold no value, and serve within one op.
pub const TEMPORARIES: [Register; 2] = numbered([16, 17]);
pub const SP: Register = Register(31);

/// Those that need no saving come first. x18 belongs to the platform, and x29 and x30 to the caller's frame.
pub const SCALARS: [Register; 24] =
    numbered([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28]);

/// v0 to v7 and v16 to v31, and then v8 to v15, which need saving.
pub const VECTORS: [Register; VECTOR_REGISTERS] = numbered([
    32, 33, 34, 35, 36, 37, 38, 39, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 40, 41, 42, 43, 44,
    45, 46, 47,
]);

/// v30 and v31, which the few ops that need room destroy.
pub const CLOBBERED: [Register; 2] = numbered([62, 63]);

pub fn is_vector(register: Register) -> bool {
    register.0 >= FIRST_VECTOR
}

/// Whether the caller expects the register's lowest eight bytes to be kept.
pub fn is_callee_saved(register: Register) -> bool {
    if is_vector(register) { 8..16 } else { 19..29 }.contains(&u8::from(register))
}

/// The number that an instruction holds.
impl From<Register> for u8 {
    fn from(register: Register) -> u8 {
        register.0 % FIRST_VECTOR
    }
}
