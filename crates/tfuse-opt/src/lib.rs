//! Internal to tfuse: passes over the graph IR.

pub mod cluster;

use tfuse_ir::Function;
use tfuse_tensor::Result;

/// Runs every pass. With no policy, nothing is clustered.
pub fn optimize(function: Function, policy: Option<&dyn cluster::Policy>) -> Result<Function> {
    match policy {
        Some(policy) => cluster::cluster(function, policy),
        None => Ok(function),
    }
}
