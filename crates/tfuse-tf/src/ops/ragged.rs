//! Ops on ragged tensors.

use crate::ops::array::operands::with_rank;
use crate::ops::prelude::*;
use crate::ops::results::{size_in, sparse_types, with_outer};
use tfuse_host::ragged::{
    Partition, RaggedFromVariant, RaggedGather, RaggedRange, RaggedToDense, RaggedToSparse, RaggedToVariant,
};
use tfuse_tensor::Dim;

/// The number of rows that splits describe.
fn rows_of(cx: &Import, splits: Value) -> Dim {
    cx.shape_of_rank(splits).map_or_else(|_| cx.fresh_dim(), |[length]| (length - 1).at_least(0))
}

#[tf_op("RaggedRange")]
fn range(cx: &Import, starts: Value, limits: Value, steps: Value) -> Result<Vec<Value>> {
    let (splits_dtype, bounds) = (cx.output_dtype(0)?, [starts, limits, steps]);
    let rows = bounds.iter().find_map(|&bound| cx.shape_of_rank(bound).ok());
    let length = rows.map_or_else(|| cx.fresh_dim(), |[rows]| rows + 1);
    let types = vec![Type::new(splits_dtype, [length]), Type::new(cx.dtype(starts), cx.fresh_shape(1))];
    cx.host_multi(RaggedRange { splits_dtype }, &bounds, types)
}

#[tf_op("RaggedGather")]
fn gather(cx: &Import, splits: &[Value], values: Value, indices: Value) -> Result<Vec<Value>> {
    let (splits_dtype, levels) = (cx.attr("Tsplits")?, cx.attr::<usize>("OUTPUT_RAGGED_RANK")?);
    let indices = with_rank(cx, indices, (levels + 1).saturating_sub(splits.len()))?;
    let shape = cx.shape(indices)?;
    let rows = |level: usize| shape.get(..=level).map(|outer| outer.iter().product::<Dim>());
    let length = |level| rows(level).map_or_else(|| cx.fresh_dim(), |rows| rows + 1);
    let mut types = Vec::from_iter((0..levels).map(|level| Type::new(splits_dtype, [length(level)])));
    types.push(with_outer(cx, values, 1, &[cx.fresh_dim()]));
    cx.host_multi(RaggedGather { splits_dtype }, &[splits, &[values, indices]].concat(), types)
}

#[tf_op("RaggedTensorToSparse")]
fn to_sparse(cx: &Import, splits: &[Value], values: Value) -> Result<Vec<Value>> {
    let [count, rank] = match cx.shape(values) {
        Ok(shape) => [shape.iter().product(), (splits.len() + shape.len()).into()],
        Err(_) => [cx.fresh_dim(), cx.fresh_dim()],
    };
    cx.host_multi(RaggedToSparse, &[splits, &[values]].concat(), sparse_types(cx.dtype(values), &count, &rank))
}

#[tf_op("RaggedTensorToTensor")]
fn to_dense(cx: &Import, shape: Value, values: Value, default: Value, tensors: &[Value]) -> Result<Value> {
    let partition = |name: String| match &*name {
        "FIRST_DIM_SIZE" => Ok(Partition::RowCount),
        "ROW_SPLITS" => Ok(Partition::Splits),
        "VALUE_ROWIDS" => Ok(Partition::RowIds),
        _ => bail!("rows cannot be given by '{name}'"),
    };
    let partitions =
        cx.attr::<Vec<String>>("row_partition_types")?.into_iter().map(partition).collect::<Result<Vec<_>>>()?;
    ensure!(!tensors.is_empty() && tensors.len() == partitions.len(), "expected a tensor for each type of partition");
    let is_counted = partitions[0] == Partition::RowCount;
    let mut outer = Vec::from_iter((0..tensors.len() + usize::from(!is_counted)).map(|axis| size_in(cx, shape, axis)));
    let takes_all_rows =
        cx.function().known_dims(shape).is_some_and(|sizes| sizes.first().is_some_and(|size| size.is(-1)));
    if takes_all_rows {
        outer[0] = if is_counted { size_in(cx, tensors[0], 0) } else { rows_of(cx, tensors[0]) };
    }
    let inputs = [&[shape, values, default], tensors].concat();
    cx.host(RaggedToDense { partitions }, &inputs, with_outer(cx, values, 1, &outer))
}

#[tf_op("RaggedTensorToVariant")]
fn to_variant(cx: &Import, splits: &[Value], values: Value) -> Result<Value> {
    let by_row: bool = cx.attr("batched_input")?;
    let rows = by_row.then(|| splits.first().map_or_else(|| cx.fresh_dim(), |&splits| rows_of(cx, splits)));
    cx.host(RaggedToVariant { by_row }, &[splits, &[values]].concat(), Type::new(DType::Variant, rows))
}

#[tf_op("RaggedTensorFromVariant")]
fn from_variant(cx: &Import, variants: Value) -> Result<Vec<Value>> {
    let (levels, splits_dtype, dtype) = (cx.attr("output_ragged_rank")?, cx.attr("Tsplits")?, cx.attr("Tvalues")?);
    let element_levels = usize::try_from(cx.attr::<i64>("input_ragged_rank")?).ok();
    let splits = (0..levels).map(|_| Type::new(splits_dtype, cx.fresh_shape(1)));
    let types = splits.chain([Type::unranked(dtype)]).collect();
    cx.host_multi(RaggedFromVariant { element_levels, levels, splits_dtype, dtype }, &[variants], types)
}
