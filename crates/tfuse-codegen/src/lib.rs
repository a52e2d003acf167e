//! Internal to tfuse: the kernel IR and its lowering to machine code.
//!
//! A [`Kernel`] builds structured SSA, applying its rules as it goes (`builder`). [`Kernel::finish`] then removes dead
//! code and folds loads (`simplify`), and assigns registers in one forward pass (`allocate`) that drives a `Target`.
//! Only `x86` and `aarch64` name instructions.

mod aarch64;
mod allocate;
#[cfg(feature = "assembly")]
mod assembly;
mod builder;
mod ir;
mod isa;
pub mod math;
mod simplify;
mod target;
mod x86;

pub use builder::{Carried, Cond, Int, Kernel, Mask, Vector};
pub use ir::Compare;
pub use isa::{ByteDot, Isa, Lane};

/// Position-independent machine code, to be placed at a 64-byte boundary. Constants follow the instructions.
///
/// Offset 0 is a `fn(args: *const i64, first_task: i64, end_task: i64, scratch: *mut u8)`, which is `extern "sysv64"`
/// on x86-64 and `extern "C"` on AArch64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    pub bytes: Vec<u8>,
}
