//! Internal to tfuse: passes over the graph IR.

pub mod cluster;
mod decompose;
mod group;
mod passes;
mod rewrite;
mod simplify;

pub use passes::{Optimized, optimize, rules, run_passes};
