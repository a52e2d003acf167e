//! Internal to tfuse: what each op means, in plain Rust.
//!
//! The evaluator folds constants, runs whatever generated code does not, and is the oracle for every rule and kernel.
//! Its answers are TensorFlow's on x86, except that it keeps subnormal numbers and sums in double precision.

mod cast;
mod elementwise;
mod fold;
mod interpret;
pub mod layout;
mod lifetimes;
pub mod lists;
mod meter;
mod number;
mod ops;
mod pool;
mod products;
mod reduce;
#[cfg(feature = "testing")]
pub mod testing;
mod windows;

pub use cast::cast;
pub use elementwise::{binary, compare, select, unary};
pub use fold::fold;
pub use interpret::{bind, run_function};
pub use meter::Meter;
pub use number::{Number, Real};
pub use ops::{run_node, run_op};
pub use products::matmul;
pub use reduce::reduce;
