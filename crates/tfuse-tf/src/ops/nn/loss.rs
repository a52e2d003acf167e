//! Cross entropies. Each gives the loss of each row, and its gradient with respect to the logits.

use crate::ops::math::working_dtype;
use crate::ops::prelude::*;
use tfuse_ir::{Op, Reduction, Unary};

#[tf_op("SoftmaxCrossEntropyWithLogits")]
fn softmax_cross_entropy(cx: &Import, logits: Value, labels: Value) -> Result<[Value; 2]> {
    let shape = cx.common_shape(&[&cx.shape(logits)?, &cx.shape(labels)?])?;
    ensure!(shape.len() == 2, "the logits and labels must broadcast to a matrix, not to the shape {shape:?}");
    let labels = cx.cast(cx.broadcast(labels, &shape)?, working_dtype(cx.dtype(logits)))?;
    cross_entropy(cx, cx.broadcast(logits, &shape)?, labels, |logarithms| cx.mul(labels, logarithms))
}

#[tf_op("SparseSoftmaxCrossEntropyWithLogits")]
fn sparse_softmax_cross_entropy(cx: &Import, logits: Value, labels: Value) -> Result<[Value; 2]> {
    let [rows, count] = cx.shape_of_rank(logits)?;
    cx.require(&count - 1, "logits of shape [] have no classes", &[&cx.shape(logits)?])?;
    let classes = cx.iota(cx.dtype(labels), count)?;
    // The gather changes no label, but refuses one that is out of range.
    let labels = cx.gather(classes, cx.with_shape(labels, &[rows])?, 0)?;
    let is_label = cx.equal(cx.unsqueeze(labels, 1)?, classes)?;
    let one_hot = cx.cast(is_label, working_dtype(cx.dtype(logits)))?;
    cross_entropy(cx, logits, one_hot, |logarithms| cx.select(is_label, logarithms, 0.0))
}

/// `weigh` applies the labels to the logarithms of the probabilities.
fn cross_entropy(
    cx: &Import,
    logits: Value,
    labels: Value,
    weigh: impl FnOnce(Value) -> Result<Value>,
) -> Result<[Value; 2]> {
    let (dtype, logits) = (cx.dtype(logits), cx.cast(logits, cx.dtype(labels))?);
    let terms = weigh(cx.unary(Unary::Neg, cx.op(Op::LogSoftmax, &[logits])?)?)?;
    let loss = cx.squeeze(cx.reduce(Reduction::Sum, terms, &[1])?, &[1])?;
    let gradient = cx.sub(cx.op(Op::Softmax, &[logits])?, labels)?;
    Ok([cx.cast(loss, dtype)?, cx.cast(gradient, dtype)?])
}
