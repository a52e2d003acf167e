//! The arithmetic on the ranges of quantized tensors. Core ops then apply its results to the elements.

mod codes;
mod formulas;

pub use codes::Codes;
pub use formulas::{Formula, RangeMath};
