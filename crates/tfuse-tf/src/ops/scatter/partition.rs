//! Splitting a tensor's rows among several tensors, and merging them again.

use crate::ops::array::operands::{flatten, shaped};
use crate::ops::prelude::*;
use itertools::izip;
use tfuse_host::scatter::{PartitionOrder, StitchOrder};
use tfuse_tensor::Dim;

/// `data`, whose shape must start with that of `indices`, with those axes merged into one.
fn rows_by(cx: &Import, data: Value, indices: Value) -> Result<Value> {
    let (shape, outer) = (cx.shape(data)?, cx.shape(indices)?);
    let Some(inner) = shape.get(outer.len()..) else { bail!("the shape {shape:?} does not start with {outer:?}") };
    cx.reshape(shaped(cx, data, &[&outer, inner].concat())?, [&[outer.iter().product::<Dim>()], inner].concat())
}

#[tf_op("DynamicPartition")]
fn partition(cx: &Import, data: Value, partitions: Value) -> Result<Vec<Value>> {
    let (count, rows) = (cx.attr("num_partitions")?, rows_by(cx, data, partitions)?);
    let types = (0..count).map(|_| Type::new(DType::I64, cx.fresh_shape(1))).collect();
    let orders = cx.host_multi(PartitionOrder { count }, &[partitions], types)?;
    orders.into_iter().map(|order| cx.gather(rows, order, 0)).collect()
}

/// A row that no index names is zero. TensorFlow leaves it unset.
#[tf_op("DynamicStitch", "ParallelDynamicStitch")]
fn stitch(cx: &Import, indices: &[Value], data: &[Value]) -> Result<Value> {
    let mut parts = izip!(data, indices).map(|(&data, &at)| rows_by(cx, data, at)).collect::<Result<Vec<_>>>()?;
    let indices = indices.iter().map(|&indices| flatten(cx, indices)).collect::<Result<Vec<_>>>()?;
    let order = cx.host(StitchOrder, &[cx.concat(&indices, 0)?], Type::new(DType::I64, cx.fresh_shape(1)))?;
    parts.push(cx.zeros(cx.dtype(parts[0]), [&[Dim::ONE], &cx.shape(parts[0])?[1..]].concat())?);
    cx.gather(cx.concat(&parts, 0)?, order, 0)
}
