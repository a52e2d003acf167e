//! Choosing one function of several.

use super::{truth, with_declared_ranks};
use crate::ops::array::with_rank;
use crate::ops::prelude::*;
use tfuse_format::proto::NameAttrList;

fn choose(cx: &Import, selector: Value, branches: &[NameAttrList], arguments: &[Value]) -> Result<Vec<Value>> {
    cx.case(selector, branches.len(), &|index| with_declared_ranks(cx, cx.call(&branches[index], arguments)?))
}

#[tf_op("If", "StatelessIf")]
fn if_else(cx: &Import, predicate: Value, arguments: &[Value]) -> Result<Vec<Value>> {
    choose(cx, truth(cx, predicate)?, &[cx.attr("then_branch")?, cx.attr("else_branch")?], arguments)
}

#[tf_op("Case", "StatelessCase")]
fn case(cx: &Import, index: Value, arguments: &[Value]) -> Result<Vec<Value>> {
    choose(cx, with_rank(cx, index, 0)?, &cx.attr::<Vec<_>>("branches")?, arguments)
}

/// Selects the branch that is meant for a CPU, or else the last, which serves any device.
#[tf_op("DeviceIndex")]
fn device_index(cx: &Import) -> Result<Value> {
    let names: Vec<String> = cx.attr("device_names")?;
    cx.dim_scalar(DType::I32, names.iter().position(|name| name == "CPU").unwrap_or(names.len()))
}

/// Fills the place of a result that only another branch has.
#[tf_op("FakeParam")]
fn fake_param(cx: &Import) -> Result<Value> {
    let shape = cx.attr::<DeclaredShape>("shape")?.unwrap_or_default();
    cx.zeros(cx.attr("dtype")?, shape.into_iter().map(Option::unwrap_or_default))
}
