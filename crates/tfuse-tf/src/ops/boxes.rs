//! Non-maximum suppression.

use super::results::{dims_or_fresh, sizes_or_fresh};
use crate::ops::prelude::*;
use tfuse_host::boxes::{CombinedSuppression, Overlap, Suppression};
use tfuse_tensor::Dim;

/// Gives indices, scores and a count. Without a floor, any score above the lowest finite one will do.
fn suppress(
    cx: &Import,
    overlap: Overlap,
    inputs @ [_, scores, limit, _]: [Value; 4],
    floor: Option<Value>,
    sigma: Option<Value>,
) -> Result<Vec<Value>> {
    let (pad, dtype) = (cx.attr_or("pad_to_max_output_size", false)?, cx.dtype(scores));
    let lowest = if dtype == DType::F16 { tfuse_tensor::f16::MIN.to_f32() } else { f32::MIN };
    let floor = floor.map_or_else(|| cx.scalar(dtype, lowest), Ok)?;
    let sigma = sigma.map_or_else(|| cx.scalar(dtype, 0.0), Ok)?;
    let length = if pad { sizes_or_fresh(cx, limit)? } else { [cx.fresh_dim()] };
    let results = vec![Type::new(DType::I32, &length), Type::new(dtype, &length), Type::scalar(DType::I32)];
    cx.host_multi(Suppression { overlap, pad }, &[&inputs[..], &[floor, sigma]].concat(), results)
}

#[tf_op("NonMaxSuppression")]
fn suppress_v1(cx: &Import, boxes: Value, scores: Value, limit: Value) -> Result<Value> {
    suppress_v3(cx, boxes, scores, limit, cx.scalar(DType::F32, cx.attr::<f64>("iou_threshold")?)?, None)
}

#[tf_op("NonMaxSuppressionV3", "NonMaxSuppressionV2")]
fn suppress_v3(
    cx: &Import,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou: Value,
    floor: Option<Value>,
) -> Result<Value> {
    Ok(suppress(cx, Overlap::Iou, [boxes, scores, limit, iou], floor, None)?[0])
}

#[tf_op("NonMaxSuppressionV4")]
fn suppress_v4(cx: &Import, boxes: Value, scores: Value, limit: Value, iou: Value, floor: Value) -> Result<[Value; 2]> {
    let results = suppress(cx, Overlap::Iou, [boxes, scores, limit, iou], Some(floor), None)?;
    Ok([results[0], results[2]])
}

#[tf_op("NonMaxSuppressionV5")]
fn suppress_v5(
    cx: &Import,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou: Value,
    floor: Value,
    sigma: Value,
) -> Result<Vec<Value>> {
    suppress(cx, Overlap::Iou, [boxes, scores, limit, iou], Some(floor), Some(sigma))
}

#[tf_op("NonMaxSuppressionWithOverlaps")]
fn suppress_by_overlaps(
    cx: &Import,
    overlaps: Value,
    scores: Value,
    limit: Value,
    threshold: Value,
    floor: Value,
) -> Result<Value> {
    Ok(suppress(cx, Overlap::Given, [overlaps, scores, limit, threshold], Some(floor), None)?[0])
}

#[tf_op("CombinedNonMaxSuppression")]
fn suppress_combined(
    cx: &Import,
    boxes: Value,
    scores: Value,
    class_limit: Value,
    limit: Value,
    iou: Value,
    floor: Value,
) -> Result<Vec<Value>> {
    let op = CombinedSuppression { pad_per_class: cx.attr("pad_per_class")?, clip: cx.attr("clip_boxes")? };
    let [batch, _, classes] = dims_or_fresh(cx, scores)?;
    let known = |limit| cx.as_constant(limit).and_then(|limit| limit.to_integer().ok());
    let [length] = match (op.pad_per_class, known(limit), known(class_limit), classes.as_constant()) {
        (false, ..) => sizes_or_fresh(cx, limit)?,
        (true, Some(limit @ 1..), Some(each @ 1..), Some(classes)) => [limit.min(each.saturating_mul(classes)).into()],
        _ => [cx.fresh_dim()],
    };
    let (corners, row) = ([&batch, &length, &Dim::from(4)], Type::new(DType::F32, [&batch, &length]));
    let results = vec![Type::new(DType::F32, corners), row.clone(), row, Type::new(DType::I32, [&batch])];
    cx.host_multi(op, &[boxes, scores, class_limit, limit, iou, floor], results)
}
