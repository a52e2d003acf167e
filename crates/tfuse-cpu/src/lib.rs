//! Internal to tfuse: CPU kernels, their schedules and the making of plans.

mod kernels;
mod lower;
mod peak;
mod plan;
mod policy;

pub use peak::{Peak, measure_peak};
pub use plan::{Compiled, plan, plan_for};
pub use policy::CpuPolicy;
