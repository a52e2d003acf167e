//! Ops that join strings.

use super::bytes_attr;
use crate::ops::prelude::*;
use tfuse_host::strings::{JoinStrings, NGrams, ReduceJoin, SegmentJoin};
use tfuse_tensor::Dim;

#[tf_op("StringJoin")]
fn join(cx: &Import, parts: &[Value]) -> Result<Value> {
    let types = parts.iter().map(|&part| cx.ty(part));
    let not_scalars = types.filter(|ty| ty.shape.as_ref().is_none_or(|shape| !shape.is_empty()));
    let best_known = not_scalars.min_by_key(|ty| (ty.shape.is_none(), ty.static_shape().is_none()));
    let op = JoinStrings { separator: bytes_attr(cx, "separator")? };
    cx.host(op, parts, best_known.unwrap_or(Type::scalar(DType::String)))
}

#[tf_op("ReduceJoin")]
fn reduce_join(cx: &Import, strings: Value, axes: Value) -> Result<Value> {
    let op = ReduceJoin { separator: bytes_attr(cx, "separator")?, keep_dims: cx.attr("keep_dims")? };
    let shape = match (cx.ty(strings).shape, cx.as_constant(axes)) {
        (Some(shape), Some(axes)) => Some(op.reduce(&shape, &axes)?.1),
        (Some(shape), None) => {
            let dropped = if op.keep_dims { Some(0) } else { cx.ty(axes).static_len() };
            dropped.and_then(|dropped| shape.len().checked_sub(dropped)).map(|rank| cx.fresh_shape(rank))
        }
        (None, _) => None,
    };
    cx.host(op, &[strings, axes], shape.map_or(Type::unranked(DType::String), |shape| Type::new(DType::String, shape)))
}

#[tf_op("UnsortedSegmentJoin")]
fn segment_join(cx: &Import, strings: Value, segments: Value, count: Value) -> Result<Value> {
    let ty = match (cx.ty(strings).shape, cx.ty(segments).shape) {
        (Some(shape), Some(outer)) => {
            let known = cx.as_constant(count).and_then(|count| usize::try_from(count.to_integer().ok()?).ok());
            let rows = known.map_or_else(|| cx.fresh_dim(), Dim::from);
            Type::new(DType::String, [rows].into_iter().chain(shape.iter().skip(outer.len()).cloned()))
        }
        _ => Type::unranked(DType::String),
    };
    cx.host(SegmentJoin { separator: bytes_attr(cx, "separator")? }, &[strings, segments, count], ty)
}

#[tf_op("StringNGrams")]
fn n_grams(cx: &Import, tokens: Value, splits: Value) -> Result<Vec<Value>> {
    let widths: Vec<i64> = cx.attr("ngram_widths")?;
    let Ok(widths) = widths.iter().map(|&width| u32::try_from(width)).collect() else {
        bail!("the widths {widths:?} are out of range");
    };
    let op = NGrams {
        separator: bytes_attr(cx, "separator")?,
        widths,
        pads: [bytes_attr(cx, "left_pad")?, bytes_attr(cx, "right_pad")?],
        pad_width: u32::try_from(cx.attr::<i64>("pad_width")?).ok(),
        keep_short: cx.attr("preserve_short_sequences")?,
    };
    cx.host_multi(op, &[tokens, splits], vec![Type::new(DType::String, cx.fresh_shape(1)), cx.ty(splits)])
}
