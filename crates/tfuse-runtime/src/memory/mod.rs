//! Arenas, large outputs and packed weights.

mod layout;
mod lending;
mod pages;
mod weights;

pub(crate) use layout::{Lifetime, lay_out};
pub(crate) use lending::Loan;
pub(crate) use pages::{Pages, aligned_total, no_memory};
pub use weights::WeightBuffers;
