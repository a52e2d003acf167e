//! Constants, placeholders, files, and ops that hand their inputs on.

use super::prelude::*;
use crate::graph::{ModelFolder, ReadNamedFile};
use crate::import::Phase;

#[tf_op("Const", "HostConst")]
fn constant(cx: &Import) -> Result<Value> {
    cx.literal(cx.tensor_attr("value")?)
}

/// A placeholder that is fed is never lowered.
#[tf_op("Placeholder", "PlaceholderV2")]
fn placeholder(_: &Import) -> Result<Value> {
    bail!("the outputs need this placeholder, but it is not among the inputs")
}

#[tf_op("PlaceholderWithDefault", ignores = ["shape"])]
fn placeholder_with_default(_: &Import, default: Value) -> Result<Value> {
    Ok(default)
}

#[tf_op("Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot", "DeepCopy", "GuaranteeConst", "RefIdentity", "DebugGradientIdentity", "DebugGradientRefIdentity", "XlaSharding", ignores = ["message", "sharding", "unspecified_dims"])]
fn identity(_: &Import, inputs: &[Value]) -> Result<Vec<Value>> {
    Ok(inputs.to_vec())
}

#[tf_op("NoOp", "DisableCopyOnRead")]
fn no_op(_: &Import) -> Result<()> {
    Ok(())
}

#[tf_op("ReadFile")]
pub fn read_file(cx: &Import, path: Value) -> Result<Value> {
    if let Some(named) = cx.named_files()? {
        let op = ReadNamedFile(ModelFolder::of(cx.graph()?.file()).ok());
        return cx.host(op, &[vec![path], named].concat(), Type::scalar(DType::String));
    }
    if cx.phase() != Phase::Loading {
        unsupported!("the op reads a file, which a model may do only while it loads, and only in its own folder");
    }
    cx.host(ModelFolder::of(cx.graph()?.file())?, &[path], Type::scalar(DType::String))
}
