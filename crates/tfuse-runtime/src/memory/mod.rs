//! Arenas, large outputs and packed weights.

#[allow(unsafe_code)]
mod caller;
mod layout;
mod lending;
mod pages;
mod weights;

pub(crate) use caller::workspace_for;
pub use caller::{CallerMemory, Region};
pub(crate) use layout::{Lifetime, lay_out};
pub(crate) use lending::Loan;
pub(crate) use pages::{Pages, aligned_total, no_memory};
pub use weights::WeightBuffers;
