//! Ops that reduce the rows that share a segment id.

use crate::ops::prelude::*;
use crate::ops::results::{size_in, widened, with_outer};
use crate::ops::scatter::combine_named_by;
use tfuse_host::scatter::Combine;
use tfuse_host::search::Unique;
use tfuse_host::segments::{Divisor, GatheredSegments, GatheredSegmentsGradient, SortedSegments, UnsortedSegments};
use tfuse_ir::Op;

fn reduction_named_by(cx: &Import) -> Combine {
    match combine_named_by(cx) {
        Combine::Min => Combine::MinOrUpdate,
        Combine::Max => Combine::MaxOrUpdate,
        other => other,
    }
}

fn divisor_named_by(cx: &Import) -> Divisor {
    match cx.op_name() {
        name if name.contains("Mean") => Divisor::Count,
        name if name.contains("SqrtN") => Divisor::RootOfCount,
        _ => Divisor::One,
    }
}

#[tf_op("SegmentSum", "SegmentMean", "SegmentProd", "SegmentMin", "SegmentMax")]
fn sorted(cx: &Import, data: Value, ids: Value) -> Result<Value> {
    let op = SortedSegments { combine: reduction_named_by(cx), divisor: divisor_named_by(cx) };
    cx.host(op, &[data, ids], with_outer(cx, data, 1, &[cx.fresh_dim()]))
}

#[tf_op(
    "UnsortedSegmentSum",
    "UnsortedSegmentProd",
    "UnsortedSegmentMin",
    "UnsortedSegmentMax",
    "SegmentSumV2",
    "SegmentProdV2",
    "SegmentMinV2",
    "SegmentMaxV2"
)]
fn unsorted(cx: &Import, data: Value, ids: Value, count: Value) -> Result<Value> {
    let ty = match cx.rank(ids) {
        Ok(rank) => with_outer(cx, data, rank, &[size_in(cx, count, 0)]),
        Err(_) => Type::unranked(cx.dtype(data)),
    };
    cx.host(UnsortedSegments { combine: reduction_named_by(cx) }, &[data, ids, count], ty)
}

#[tf_op(
    "SparseSegmentSum",
    "SparseSegmentMean",
    "SparseSegmentSqrtN",
    "SparseSegmentSumWithNumSegments",
    "SparseSegmentMeanWithNumSegments",
    "SparseSegmentSqrtNWithNumSegments",
    ignores = ["sparse_gradient"]
)]
fn gathered(cx: &Import, table: Value, indices: Value, ids: Value, count: Option<Value>) -> Result<Value> {
    let (table, indices) = without_unique(cx, table, indices).unwrap_or((table, indices));
    let (wide, rows) = (widened(cx, table)?, count.map_or_else(|| cx.fresh_dim(), |count| size_in(cx, count, 0)));
    let inputs = Vec::from_iter([wide, indices, ids].into_iter().chain(count));
    let sums =
        cx.host(GatheredSegments { divisor: divisor_named_by(cx) }, &inputs, with_outer(cx, wide, 1, &[rows]))?;
    cx.cast(sums, cx.dtype(table))
}

/// An embedding look-up first copies out each distinct row. The whole table and the ids give the same sums.
fn without_unique(cx: &Import, rows: Value, places: Value) -> Option<(Value, Value)> {
    let function = cx.function();
    let (Unique { .. }, &[ids]) = function.made_by(places)? else { return None };
    let (unique, gather) = (function.producer(places)?, function.producer(rows)?);
    let (Op::Gather(0), &[table, distinct]) = (&gather.op, &gather.inputs[..]) else { return None };
    let is_vector = function.ty(ids).shape.as_ref().is_some_and(|shape| shape.len() == 1);
    // A narrower table would have to be widened whole.
    let is_wide = matches!(function.ty(table).dtype, DType::F32 | DType::F64);
    (unique.outputs[..2] == [distinct, places] && is_vector && is_wide).then_some((table, ids))
}

#[tf_op(
    "SparseSegmentSumGrad",
    "SparseSegmentMeanGrad",
    "SparseSegmentSqrtNGrad",
    "SparseSegmentSumGradV2",
    "SparseSegmentMeanGradV2",
    "SparseSegmentSqrtNGradV2"
)]
fn gathered_gradient(cx: &Import, dy: Value, indices: Value, ids: Value, table_rows: Value) -> Result<Vec<Value>> {
    let (wide, compact) = (widened(cx, dy)?, cx.op_name().ends_with("V2"));
    let rows = [if compact { cx.fresh_dim() } else { size_in(cx, table_rows, 0) }];
    let mut types = vec![with_outer(cx, wide, 1, &rows)];
    types.extend(compact.then(|| Type::new(cx.dtype(indices), rows)));
    let op = GatheredSegmentsGradient { divisor: divisor_named_by(cx), compact };
    let mut results = cx.host_multi(op, &[wide, indices, ids, table_rows], types)?;
    results[0] = cx.cast(results[0], cx.dtype(dy))?;
    Ok(results)
}
