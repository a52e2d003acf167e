//! Ops that tell where elements are, or where they would go.

use crate::ops::array::operands::with_rank;
use crate::ops::prelude::*;
use crate::ops::results::axis_size;
use tfuse_host::search::{Bucketize, ListDiff, SearchSorted, Unique, Where};
use tfuse_tensor::Dim;

#[tf_op("Where")]
fn nonzero(cx: &Import, x: Value) -> Result<Value> {
    let rank = cx.rank(x).map_or_else(|_| cx.fresh_dim(), Dim::from);
    cx.host(Where, &[x], Type::new(DType::I64, [cx.fresh_dim(), rank]))
}

#[tf_op("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")]
fn unique(cx: &Import, x: Value, axes: Option<Value>) -> Result<Vec<Value>> {
    let (x, axis) = match axes.map(|axes| cx.integers(with_rank(cx, axes, 1)?)).transpose()?.as_deref() {
        None | Some([]) => (with_rank(cx, x, 1)?, 0),
        Some(&[axis]) => (x, cx.axis(axis, cx.rank(x)?)?),
        Some(axes) => bail!("expected at most one axis, not {axes:?}"),
    };
    let (dtype, with_counts) = (cx.output_dtype(1)?, cx.op_name().contains("WithCounts"));
    let (mut shape, kinds) = (cx.shape(x)?.to_vec(), cx.fresh_dim());
    let items = std::mem::replace(&mut shape[axis], kinds.clone());
    let mut types = vec![Type::new(cx.dtype(x), shape), Type::new(dtype, [items])];
    types.extend(with_counts.then(|| Type::new(dtype, [kinds])));
    cx.host_multi(Unique { axis, dtype, with_counts }, &[x], types)
}

#[tf_op("ListDiff")]
fn list_difference(cx: &Import, x: Value, y: Value) -> Result<[Value; 2]> {
    let x = with_rank(cx, x, 1)?;
    let kept = cx.host(ListDiff, &[x, y], Type::new(DType::I64, cx.fresh_shape(1)))?;
    Ok([cx.gather(x, kept, 0)?, cx.cast(kept, cx.output_dtype(1)?)?])
}

#[tf_op("LowerBound", "UpperBound")]
fn search_sorted(cx: &Import, sorted: Value, values: Value) -> Result<Value> {
    let (dtype, after_equals) = (cx.output_dtype(0)?, cx.op_name() == "UpperBound");
    let ty = Type::new(dtype, [0, 1].map(|axis| axis_size(cx, values, axis)));
    cx.host(SearchSorted { after_equals, dtype }, &[sorted, values], ty)
}

#[tf_op("Bucketize")]
fn bucketize(cx: &Import, x: Value) -> Result<Value> {
    let boundaries: Vec<f32> = cx.attr("boundaries")?;
    ensure!(!boundaries.windows(2).any(|pair| pair[1] < pair[0]), "the boundaries are not sorted");
    cx.host(Bucketize { boundaries }, &[x], cx.ty(x).with_dtype(DType::I32))
}
