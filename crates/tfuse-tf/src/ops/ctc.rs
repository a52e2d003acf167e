//! Connectionist temporal classification.

use super::results::dims_or_fresh;
use crate::ops::prelude::*;
use itertools::chain;
use tfuse_host::ctc::{CtcBeamSearch, CtcGreedy, CtcLoss};
use tfuse_ir::Range;
use tfuse_tensor::Dim;

/// The indices of each sparse path, then their values, then their shapes, and then a score for each.
fn decoded_types(cx: &Import, logits: Value, paths: usize) -> Result<Vec<Type>> {
    let ([_, batch, _], counts) = (dims_or_fresh(cx, logits)?, cx.fresh_shape(paths));
    let indices = counts.iter().map(|count| Type::new(DType::I64, [count, &Dim::from(2)]));
    let values = counts.iter().map(|count| Type::new(DType::I64, [count]));
    let shapes = counts.iter().map(|_| Type::new(DType::I64, [2]));
    Ok(chain!(indices, values, shapes, [Type::new(cx.dtype(logits), [batch, paths.into()])]).collect())
}

#[tf_op("CTCGreedyDecoder")]
fn greedy(cx: &Import, logits: Value, lengths: Value) -> Result<Vec<Value>> {
    let op = CtcGreedy { merge_repeated: cx.attr("merge_repeated")?, blank: cx.attr("blank_index")? };
    cx.host_multi(op, &[logits, lengths], decoded_types(cx, logits, 1)?)
}

#[tf_op("CTCBeamSearchDecoder")]
fn beam_search(cx: &Import, logits: Value, lengths: Value) -> Result<Vec<Value>> {
    let (width, paths) = (cx.attr("beam_width")?, cx.attr("top_paths")?);
    let op = CtcBeamSearch { width, paths, merge_repeated: cx.attr("merge_repeated")? };
    cx.host_multi(op, &[logits, lengths], decoded_types(cx, logits, paths)?)
}

#[tf_op("CTCLoss")]
fn loss(cx: &Import, logits: Value, indices: Value, labels: Value, lengths: Value) -> Result<Vec<Value>> {
    let op = CtcLoss {
        collapse_labels: cx.attr("preprocess_collapse_repeated")?,
        merge_repeated: cx.attr("ctc_merge_repeated")?,
        skip_short: cx.attr("ignore_longer_outputs_than_inputs")?,
    };
    let (shape, dtype) = (dims_or_fresh::<3>(cx, logits)?, cx.dtype(logits));
    let results = vec![Type::new(dtype, [&shape[1]]), Type::new(dtype, &shape)];
    cx.host_multi(op, &[logits, indices, labels, lengths], results)
}

/// The blank is the first class.
#[tf_op("CTCLossV2")]
fn loss_v2(cx: &Import, logits: Value, indices: Value, labels: Value, lengths: Value) -> Result<[Value; 2]> {
    let [_, _, classes] = cx.shape_of_rank(logits)?;
    let rotate = |x, first: Dim| {
        let parts = [Range::new(&first, &classes - &first), Range::new(0, &first)];
        let [back, front] = parts.map(|part| cx.slice_axis(x, 2, part));
        cx.concat(&[back?, front?], 2)
    };
    let results = loss(cx, rotate(logits, Dim::ONE)?, indices, cx.sub(labels, 1.0)?, lengths)?;
    Ok([results[0], rotate(results[1], &classes - 1)?])
}
