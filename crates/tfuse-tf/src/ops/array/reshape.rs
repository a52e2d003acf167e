//! Ops that keep a tensor's elements in their order.

use super::operands::{depends_on_data, flatten, list_dims, require_one_open, size_or};
use super::shapes::shape_of;
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_host::array::Bitcast;
use tfuse_ir::Reduction;
use tfuse_tensor::Dim;

#[tf_op("Reshape")]
fn reshape(cx: &Import, x: Value, sizes: Value) -> Result<Value> {
    let sizes = list_dims(cx, sizes)?;
    require_one_open(cx, &sizes)?;
    let given = sizes.iter().map(|size| size_or(size, 1)).collect_vec();
    let (x, missing) = match cx.shape(x) {
        Ok(from) => (x, missing_size(&from, given)),
        Err(_) => {
            let flat = flatten(cx, x)?;
            let [count] = cx.shape_of_rank(flat)?;
            (flat, missing_size(&[count.at_most(1), product_without_zeros(cx, x)?], given))
        }
    };
    let from = cx.shape(x)?;
    let shape = sizes.iter().map(|size| size_or(size, &missing)).collect_vec();
    let count: Dim = from.iter().product();
    cx.require_equal(&count, &shape.iter().product(), "cannot reshape [] to []", &[&from, &sizes])?;
    cx.reshape(x, simplified(shape, &count))
}

/// The product of a tensor's sizes other than 0, at any rank.
fn product_without_zeros(cx: &Import, x: Value) -> Result<Dim> {
    cx.dim(cx.reduce(Reduction::Product, cx.max(shape_of(cx, x, DType::I64)?, 1.0)?, &[0])?)
}

/// What a -1 beside the given sizes stands for. If one of them is 0, the empty axes on both sides are left out.
fn missing_size(from: &[Dim], mut given: Vec<Dim>) -> Dim {
    let mut from = from.to_vec();
    given.retain(|size| {
        let twin = from.iter().position(|own| own == size && own.as_constant().is_none());
        twin.map(|twin| from.remove(twin)).is_none()
    });
    let (count, taken): (Dim, Dim) = (from.iter().product(), given.iter().product());
    let without_zeros = |sizes: &[Dim]| sizes.iter().map(|size| size.at_least(1)).product::<Dim>();
    count
        .exact_div(&taken)
        .filter(|quotient| !quotient.is(0))
        .unwrap_or_else(|| (&taken - 1).if_negative(without_zeros(&from), &count).floor_div(without_zeros(&given)))
}

/// Where just one size is not a constant, the number of elements fixes it, and often in simpler terms.
fn simplified(mut shape: Vec<Dim>, count: &Dim) -> Vec<Dim> {
    let fixed: Dim = shape.iter().filter(|size| size.as_constant().is_some()).product();
    if let Ok(size) = shape.iter_mut().filter(|size| size.as_constant().is_none()).exactly_one()
        && let Some(quotient) = count.exact_div(&fixed)
        && (depends_on_data(size) || quotient.complexity() < size.complexity())
    {
        *size = quotient;
    }
    shape
}

#[tf_op("ExpandDims")]
fn expand_dims(cx: &Import, x: Value, axis: Value) -> Result<Value> {
    cx.unsqueeze(x, cx.axis(cx.integer(axis)?, cx.rank(x)? + 1)?)
}

#[tf_op("Squeeze")]
fn squeeze(cx: &Import, x: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let named: Vec<i64> = cx.attr("squeeze_dims")?;
    let mut axes: Vec<usize> = named.iter().map(|&axis| cx.axis(axis, shape.len())).try_collect()?;
    if named.is_empty() {
        for (axis, size) in shape.iter().enumerate() {
            if !size.differs_from(&Dim::ONE) && cx.size(size)? == 1 {
                axes.push(axis);
            }
        }
    }
    cx.squeeze(x, &axes)
}

#[tf_op("Bitcast")]
fn bitcast(cx: &Import, x: Value) -> Result<Value> {
    let (from, to): (DType, DType) = (cx.dtype(x), cx.attr("type")?);
    ensure!(from.is_plain() && to.is_plain(), "cannot read {from} as {to}");
    if from == to {
        return Ok(x);
    }
    let mut shape = cx.shape(x)?.to_vec();
    if from.size() > to.size() {
        shape.push((from.size() / to.size()).into());
    } else if from.size() < to.size() {
        shape.pop();
    }
    cx.host(Bitcast { dtype: to }, &[x], Type::new(to, shape))
}
