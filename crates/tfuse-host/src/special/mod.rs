//! Elementwise functions that core ops lack. Operands have one shape.

mod bits;
mod functions;

pub use bits::{NextAfter, PopulationCount};
pub use functions::Special;
