//! Internal to tfuse: CPU kernels, their schedules and the making of plans.

mod lower;
mod plan;

pub use plan::{Compiled, plan};
