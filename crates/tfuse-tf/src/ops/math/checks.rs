//! Ops that exist to fail.

use crate::ops::prelude::*;
use tfuse_host::math::{Assert, CheckFinite};

#[tf_op("Assert")]
fn assert(cx: &Import, condition: Value, data: &[Value]) -> Result<()> {
    // A negative count asks for everything.
    let shown = usize::try_from(cx.attr::<i64>("summarize")?).unwrap_or(usize::MAX);
    if cx.as_constant(condition) != Some(Tensor::scalar(true)) {
        cx.host_multi(Assert { shown }, &[&[condition], data].concat(), Vec::new())?;
    }
    Ok(())
}

#[tf_op("CheckNumericsV2", "CheckNumerics")]
fn check_numerics(cx: &Import, x: Value) -> Result<Value> {
    cx.host_multi(CheckFinite { message: cx.attr("message")? }, &[x], Vec::new())?;
    Ok(x)
}
