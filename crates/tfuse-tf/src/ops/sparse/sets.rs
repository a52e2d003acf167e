//! Ops that see each row of a tensor's last axis as a set or a sequence.

use super::{rank_of, sparse_input};
use crate::ops::prelude::*;
use crate::ops::results::sparse_types;
use tfuse_host::sparse::{EditDistance, SetOperation, SetRule, SetSize};
use tfuse_tensor::{Dim, MAX_RANK};

fn operate(cx: &Import, a: &[Value], b: &[Value]) -> Result<Vec<Value>> {
    let rules = [
        ("a-b", SetRule::OnlyFirst),
        ("b-a", SetRule::OnlySecond),
        ("intersection", SetRule::Both),
        ("union", SetRule::Either),
    ];
    let (rule, checks_indices) = (cx.choice("set_operation", &rules)?, cx.attr("validate_indices")?);
    let rank = match *a {
        [indices, _, shape] => rank_of(cx, indices, shape),
        _ => cx.rank(a[0]).map_or_else(|_| cx.fresh_dim(), Dim::from),
    };
    let op = SetOperation { rule, are_sparse: [a, b].map(|parts| parts.len() > 1), checks_indices };
    cx.host_multi(op, &[a, b].concat(), sparse_types(cx.output_dtype(1)?, &cx.fresh_dim(), &rank))
}

#[tf_op("DenseToDenseSetOperation")]
fn dense_with_dense(cx: &Import, a: Value, b: Value) -> Result<Vec<Value>> {
    operate(cx, &[a], &[b])
}

#[tf_op("DenseToSparseSetOperation")]
fn dense_with_sparse(cx: &Import, a: Value) -> Result<Vec<Value>> {
    operate(cx, &[a], &sparse_input(cx, 1)?)
}

#[tf_op("SparseToSparseSetOperation")]
fn sparse_with_sparse(cx: &Import) -> Result<Vec<Value>> {
    operate(cx, &sparse_input(cx, 0)?, &sparse_input(cx, 3)?)
}

/// The type of a result with an element for each row of a sparse tensor.
fn type_for_rows(cx: &Import, dtype: DType, [indices, _, shape]: [Value; 3]) -> Type {
    match rank_of(cx, indices, shape).as_size() {
        Some(rank @ 1..=MAX_RANK) => Type::new(dtype, cx.fresh_shape(rank - 1)),
        _ => Type::unranked(dtype),
    }
}

#[tf_op("SetSize")]
fn set_size(cx: &Import) -> Result<Value> {
    let sets = sparse_input(cx, 0)?;
    cx.host(SetSize { checks_indices: cx.attr("validate_indices")? }, &sets, type_for_rows(cx, DType::I32, sets))
}

#[tf_op("EditDistance")]
fn edit_distance(cx: &Import) -> Result<Value> {
    let (guess, truth) = (sparse_input(cx, 0)?, sparse_input(cx, 3)?);
    let op = EditDistance { normalises: cx.attr("normalize")? };
    cx.host(op, &[guess, truth].concat(), type_for_rows(cx, DType::F32, truth))
}
