//! The array ops that core ops cannot express.

mod positions;
mod reinterpret;

pub use positions::{BroadcastAxes, InvertPermutation, RangeLength};
pub use reinterpret::{Bitcast, EnsureRank, Flatten, ShapeOf};
