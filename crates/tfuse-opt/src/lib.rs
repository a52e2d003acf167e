//! Internal to tfuse: passes over the graph IR.

pub mod cluster;
mod decompose;
mod group;
pub mod integers;
mod passes;
mod remark;
mod rewrite;
mod rows;
mod simplify;

pub use passes::{NEUTRAL_PASSES, Optimized, optimize, pass_names, rules, run_passes};
pub use remark::{Remark, RemarkKind};
pub use rows::prove_rows_independent;
