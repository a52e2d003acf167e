//! Writing into a strided slice.

use crate::ops::array::{slice_masks, with_rank};
use crate::ops::prelude::*;
use tfuse_host::scatter::SliceUpdate;

pub fn slice_update(cx: &Import, broadcasts: bool) -> Result<SliceUpdate> {
    Ok(SliceUpdate { masks: slice_masks(cx)?, broadcasts })
}

#[tf_op("TensorStridedSliceUpdate")]
fn update(cx: &Import, x: Value, begin: Value, end: Value, steps: Value, value: Value) -> Result<Value> {
    cx.host(slice_update(cx, true)?, &[x, begin, end, steps, value], cx.ty(x))
}

#[tf_op("StridedSliceGrad")]
fn gradient(cx: &Import, shape: Value, begin: Value, end: Value, steps: Value, dy: Value) -> Result<Value> {
    let zeros = cx.zeros(cx.dtype(dy), cx.dims(with_rank(cx, shape, 1)?)?)?;
    cx.host(slice_update(cx, false)?, &[zeros, begin, end, steps, dy], cx.ty(zeros))
}
