//! Arithmetic that core ops cannot express.

mod along_axis;
mod checks;
mod elementwise;

pub use along_axis::{Accumulate, ArgExtreme, Scan};
pub use checks::{Assert, CheckFinite};
pub use elementwise::{AppendStrings, ComplexPart, MakeComplex, TruncateMantissa};
