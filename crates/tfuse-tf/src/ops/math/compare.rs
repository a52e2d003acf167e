//! Comparisons, and selection by their results.

use crate::ops::prelude::*;
use tfuse_ir::{Compare, Unary, broadcast_shape};
use tfuse_tensor::Dim;

#[tf_op("Less")]
fn less(cx: &Import, x: Value, y: Value) -> Result<Value> {
    cx.less(x, y)
}

#[tf_op("LessEqual")]
fn less_equal(cx: &Import, x: Value, y: Value) -> Result<Value> {
    cx.less_equal(x, y)
}

#[tf_op("Greater")]
fn greater(cx: &Import, x: Value, y: Value) -> Result<Value> {
    cx.greater(x, y)
}

#[tf_op("GreaterEqual")]
fn greater_equal(cx: &Import, x: Value, y: Value) -> Result<Value> {
    cx.greater_equal(x, y)
}

#[tf_op("Equal")]
fn equal(cx: &Import, x: Value, y: Value) -> Result<Value> {
    equality(cx, Compare::Equal, x, y)
}

#[tf_op("NotEqual")]
fn not_equal(cx: &Import, x: Value, y: Value) -> Result<Value> {
    equality(cx, Compare::NotEqual, x, y)
}

/// The lenient form gives one verdict on tensors that do not broadcast: they differ.
fn equality(cx: &Import, compare: Compare, x: Value, y: Value) -> Result<Value> {
    let is_strict: bool = cx.attr("incompatible_shape_error")?;
    let (left, right) = (cx.shape(x)?, cx.shape(y)?);
    if is_strict || broadcast_shape(&[&left, &right]).is_ok() {
        return cx.compare(compare, x, y);
    }
    // The result's rank depends on the sizes.
    for dim in left.iter().chain(right.iter()) {
        cx.size(dim)?;
    }
    cx.literal(Tensor::scalar(compare == Compare::NotEqual))
}

#[tf_op("ApproximateEqual")]
fn approximate_equal(cx: &Import, x: Value, y: Value) -> Result<Value> {
    let pair = cx.same_shape(&[x, y], None)?;
    cx.less_equal(cx.unary(Unary::Abs, cx.sub(pair[0], pair[1])?)?, cx.attr::<f64>("tolerance")?)
}

#[tf_op("IsNan")]
fn is_nan(cx: &Import, x: Value) -> Result<Value> {
    cx.not_equal(x, x)
}

#[tf_op("IsInf")]
fn is_inf(cx: &Import, x: Value) -> Result<Value> {
    cx.equal(cx.unary(Unary::Abs, x)?, f64::INFINITY)
}

#[tf_op("IsFinite")]
fn is_finite(cx: &Import, x: Value) -> Result<Value> {
    cx.less(cx.unary(Unary::Abs, x)?, f64::INFINITY)
}

/// The condition is a scalar, a vector that picks whole rows, or of the others' shape.
#[tf_op("Select")]
fn select(cx: &Import, condition: Value, x: Value, y: Value) -> Result<Value> {
    let pair = cx.same_shape(&[x, y], None)?;
    let shape = cx.shape(pair[0])?;
    let condition = match (cx.rank(condition)?, &shape[..]) {
        (0, _) => condition,
        (1, [rows, rest @ ..]) => {
            let column = [rows.clone()].into_iter().chain(vec![Dim::ONE; rest.len()]);
            cx.reshape(cx.with_dim(condition, 0, rows)?, column)?
        }
        _ => cx.with_shape(condition, &shape)?,
    };
    cx.select(condition, pair[0], pair[1])
}

#[tf_op("SelectV2")]
fn select_v2(cx: &Import, condition: Value, x: Value, y: Value) -> Result<Value> {
    cx.select(condition, x, y)
}
