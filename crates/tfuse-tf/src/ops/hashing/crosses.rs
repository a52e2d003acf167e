//! Feature crosses.

use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use tfuse_host::hashing::{Combine, Cross, CrossInput};
use tfuse_tensor::Bytes;

type Column = (CrossInput, Vec<Value>);

/// The columns whose indices, values and shapes are the three inputs from `first` on.
fn sparse_columns(cx: &Import, first: usize) -> Result<Vec<Column>> {
    let [indices, values, shapes]: [&[Value]; 3] =
        [cx.argument(first)?, cx.argument(first + 1)?, cx.argument(first + 2)?];
    ensure!(
        indices.len() == values.len(),
        "there are {} sets of indices for {} of values",
        indices.len(),
        values.len()
    );
    Ok(izip!(indices, values, shapes).map(|(&a, &b, &c)| (CrossInput::Sparse, vec![a, b, c])).collect())
}

fn dense_columns(cx: &Import, input: usize) -> Result<Vec<Column>> {
    Ok(cx.argument::<&[Value]>(input)?.iter().map(|&values| (CrossInput::Dense, vec![values])).collect())
}

/// How the ops that have an attribute `hashed_output` combine values, and the inputs that this takes.
fn combine_by_attrs(cx: &Import) -> Result<(Combine, Vec<Value>)> {
    let (key, buckets) = (cx.attr::<i64>("hash_key")? as u64, cx.attr("num_buckets")?);
    if cx.attr("hashed_output")? {
        return Ok((Combine::Hash { key, buckets }, Vec::new()));
    }
    Ok((Combine::Join, vec![cx.literal(Tensor::scalar(Bytes::from_static(b"_X_")))?]))
}

fn cross(
    cx: &Import,
    columns: Vec<Column>,
    combine: Combine,
    more: &[Value],
    splits: Option<DType>,
) -> Result<Vec<Value>> {
    let dtype = if let Combine::Join = combine { DType::String } else { DType::I64 };
    let declared = cx.output_dtype(usize::from(splits.is_none()))?;
    ensure!(declared == dtype, "the crossed values are {dtype}, not {declared}");
    let count = cx.fresh_dim();
    let values = Type::new(dtype, [count.clone()]);
    let types = match splits {
        Some(splits) => vec![values, Type::new(splits, cx.fresh_shape(1))],
        None => vec![Type::new(DType::I64, [count, 2.into()]), values, Type::new(DType::I64, [2])],
    };
    let (columns, tensors): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    cx.host_multi(Cross { columns, combine, splits }, &[&tensors.concat(), more].concat(), types)
}

fn sparse_cross(cx: &Import, combine: Combine, more: &[Value]) -> Result<Vec<Value>> {
    cross(cx, [sparse_columns(cx, 0)?, dense_columns(cx, 3)?].concat(), combine, more, None)
}

#[tf_op("SparseCross", ignores = ["internal_type"])]
fn sparse_cross_v1(cx: &Import) -> Result<Vec<Value>> {
    let (combine, more) = combine_by_attrs(cx)?;
    sparse_cross(cx, combine, &more)
}

#[tf_op("SparseCrossV2")]
fn sparse_cross_v2(cx: &Import) -> Result<Vec<Value>> {
    sparse_cross(cx, Combine::Join, &[cx.argument(4)?])
}

#[tf_op("SparseCrossHashed")]
fn sparse_cross_hashed(cx: &Import) -> Result<Vec<Value>> {
    sparse_cross(cx, Combine::SaltedHash, &[cx.argument(4)?, cx.argument(5)?, cx.argument(6)?])
}

#[tf_op("RaggedCross")]
fn ragged_cross(cx: &Import, values: &[Value], splits: &[Value]) -> Result<Vec<Value>> {
    ensure!(values.len() == splits.len(), "there are {} sets of values for {} of splits", values.len(), splits.len());
    let mut ragged = values.iter().zip(splits).map(|(&values, &splits)| (CrossInput::Ragged, vec![values, splits]));
    let (mut sparse, mut dense) = (sparse_columns(cx, 2)?.into_iter(), dense_columns(cx, 5)?.into_iter());
    let order: String = cx.attr("input_order")?;
    let count = ragged.len() + sparse.len() + dense.len();
    let columns = order.chars().map_while(|kind| match kind {
        'R' => ragged.next(),
        'S' => sparse.next(),
        'D' => dense.next(),
        _ => None,
    });
    let columns = columns.collect_vec();
    ensure!(columns.len() == count && order.len() == count, "the order '{order}' does not fit the inputs");
    let (combine, more) = combine_by_attrs(cx)?;
    cross(cx, columns, combine, &more, Some(cx.output_dtype(1)?))
}
