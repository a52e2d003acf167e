//! Gathering ops into clusters, which a target compiles as a whole.

use tfuse_ir::Function;
use tfuse_tensor::Result;

/// What a target can compile.
pub trait Policy {}

pub fn cluster(function: Function, _policy: &dyn Policy) -> Result<Function> {
    Ok(function)
}
