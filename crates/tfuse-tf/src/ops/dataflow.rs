//! TensorFlow 1's control flow. `import::control` finds the branches and loops, so these only hand their inputs on.

use super::prelude::*;

#[tf_op("Switch", "RefSwitch")]
fn switch(_: &Import, data: Value) -> Result<[Value; 2]> {
    Ok([data; 2])
}

#[tf_op("_SwitchN")]
fn switch_n(cx: &Import, data: Value) -> Result<Vec<Value>> {
    Ok(vec![data; cx.attr("num_outs")?])
}

#[tf_op("Enter", "RefEnter", ignores = ["frame_name", "is_constant", "parallel_iterations"])]
fn enter(_: &Import, data: Value) -> Result<Value> {
    Ok(data)
}

#[tf_op("Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond")]
fn hand_on(_: &Import, data: Value) -> Result<Value> {
    Ok(data)
}

/// A Merge that is part of a graph becomes the result of a region, and is never lowered.
#[tf_op("Merge", "RefMerge")]
fn merge(_: &Import) -> Result<Value> {
    bail!("only the graph around a Merge can tell which input is live")
}

#[tf_op("ControlTrigger")]
fn control_trigger(_: &Import) -> Result<()> {
    Ok(())
}
