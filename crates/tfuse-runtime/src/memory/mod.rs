//! Arenas, large outputs and packed weights.

mod pages;
mod weights;

pub(crate) use pages::{Pages, aligned_total, no_memory};
pub use weights::WeightBuffers;
