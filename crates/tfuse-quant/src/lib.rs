//! Internal to tfuse: int8 weights, the ranges of activations, and the data that they come from.

mod ranges;
mod samples;
mod weights;

pub use ranges::{Affine, Method, Observed};
pub use samples::{Call, Samples};
pub use weights::Weights;
