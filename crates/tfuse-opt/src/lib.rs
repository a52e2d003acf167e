//! Internal to tfuse: passes over the graph IR.

pub mod cluster;
mod decompose;
mod group;
mod passes;
mod rewrite;
mod rows;
mod simplify;

pub use passes::{Optimized, optimize, rules, run_passes};
pub use rows::prove_rows_independent;
