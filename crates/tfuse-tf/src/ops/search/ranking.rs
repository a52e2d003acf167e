//! Ops that rank the elements along an axis.

use crate::ops::prelude::*;
use crate::ops::results::{axis_size, size_in, widened};
use tfuse_host::search::{InTopK, IsotonicRegression, NthElement, TopK};
use tfuse_ir::Unary;
use tfuse_tensor::Dim;

/// An input that older forms of the op have as an attribute.
fn k_of(cx: &Import, k: Option<Value>) -> Result<Value> {
    k.map_or_else(|| cx.literal(Tensor::scalar(cx.attr::<i64>("k")?)), Ok)
}

/// The type of `x` with other sizes in place of its last axis.
fn with_last(cx: &Import, x: Value, last: &[Dim]) -> Type {
    let shape = cx.shape(x).ok().and_then(|shape| Some([shape.split_last()?.1, last].concat()));
    shape.map_or(Type::unranked(cx.dtype(x)), |shape| Type::new(cx.dtype(x), shape))
}

#[tf_op("TopKV2", "TopK")]
fn top_k(cx: &Import, x: Value, k: Option<Value>) -> Result<[Value; 2]> {
    greatest(cx, x, k_of(cx, k)?, cx.attr("sorted")?)
}

fn greatest(cx: &Import, x: Value, k: Value, sorted: bool) -> Result<[Value; 2]> {
    let (wide, dtype) = (widened(cx, x)?, cx.output_dtype(1)?);
    let ty = with_last(cx, wide, &[size_in(cx, k, 0)]);
    let results = cx.host_multi(TopK { sorted, dtype }, &[wide, k], vec![ty.clone(), ty.with_dtype(dtype)])?;
    Ok([cx.cast(results[0], cx.dtype(x))?, results[1]])
}

/// Exact, as TensorFlow is on a CPU.
#[tf_op("ApproxTopK", ignores = ["recall_target", "reduction_input_size_override"])]
fn approximate_top_k(cx: &Import, x: Value) -> Result<[Value; 2]> {
    let (rank, is_max) = (cx.rank(x)?, cx.attr("is_max_k")?);
    let axis = cx.axis(cx.attr("reduction_dimension")?, rank)?;
    let oriented = |x| if is_max { Ok(x) } else { cx.unary(Unary::Neg, x) };
    let [values, positions] = greatest(cx, oriented(cx.move_axis(x, axis, rank - 1)?)?, k_of(cx, None)?, true)?;
    Ok([cx.move_axis(oriented(values)?, rank - 1, axis)?, cx.move_axis(positions, rank - 1, axis)?])
}

#[tf_op("InTopKV2", "InTopK")]
fn in_top_k(cx: &Import, scores: Value, targets: Value, k: Option<Value>) -> Result<Value> {
    cx.host(InTopK, &[scores, targets, k_of(cx, k)?], Type::new(DType::Bool, [axis_size(cx, scores, 0)]))
}

#[tf_op("NthElement")]
fn nth_element(cx: &Import, x: Value, n: Value) -> Result<Value> {
    let wide = widened(cx, x)?;
    cx.cast(cx.host(NthElement { reverse: cx.attr("reverse")? }, &[wide, n], with_last(cx, wide, &[]))?, cx.dtype(x))
}

#[tf_op("IsotonicRegression")]
fn isotonic_regression(cx: &Import, x: Value) -> Result<Vec<Value>> {
    let dtype = cx.output_dtype(0)?;
    cx.host_multi(IsotonicRegression { dtype }, &[x], [dtype, DType::I32].map(|to| cx.ty(x).with_dtype(to)).into())
}
