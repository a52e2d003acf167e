//! Branches and loops over functions.
//!
//! None of these may be lowered late, when the functions are out of reach, so they ask for no rank and no constant.

mod branches;
mod loops;
mod optionals;

use super::array::with_rank;
use super::prelude::*;
use tfuse_host::math::Assert;
use tfuse_host::predicates::ToBool;
use tfuse_ir::Builder;
use tfuse_tensor::{Bytes, Dim};

/// A predicate of any dtype and rank, as a boolean scalar.
pub fn truth(builder: &Builder, x: Value) -> Result<Value> {
    match builder.ty(x).shape.as_deref() {
        Some([]) if builder.dtype(x).is_plain() => builder.cast(x, DType::Bool),
        Some(shape @ [_, ..]) => builder.less(0.0, builder.dim_scalar(DType::I64, shape.iter().product::<Dim>())?),
        _ => builder.host(ToBool, &[x], Type::scalar(DType::Bool)),
    }
}

/// Fails at run time unless a boolean scalar is true.
pub fn require(builder: &Builder, condition: Value, message: &'static str) -> Result<()> {
    if builder.as_constant(condition) != Some(Tensor::scalar(true)) {
        let message = builder.literal(Tensor::scalar(Bytes::from(message)))?;
        builder.host_multi(Assert { shown: 1 }, &[condition, message], Vec::new())?;
    }
    Ok(())
}

/// Gives back the ranks that a late node lost, so that the nodes to come need not be late too.
pub fn with_declared_ranks(cx: &Import, mut values: Vec<Value>) -> Result<Vec<Value>> {
    let declared: Vec<DeclaredShape> = cx.attr("output_shapes")?;
    for (value, declared) in values.iter_mut().zip(declared) {
        let ty = cx.ty(*value);
        let is_lost = ty.shape.is_none() && !matches!(ty.dtype, DType::Resource | DType::Variant);
        if let Some(declared) = declared.filter(|_| is_lost) {
            *value = with_rank(cx, *value, declared.len())?;
        }
    }
    Ok(values)
}

#[tf_op("ToBool")]
fn to_bool(cx: &Import, x: Value) -> Result<Value> {
    truth(cx, x)
}

#[tf_op("Print", ignores = ["message", "first_n", "summarize"])]
fn print(_: &Import, x: Value) -> Result<Value> {
    Ok(x)
}

#[tf_op("PrintV2", ignores = ["output_stream", "end"])]
fn print_nothing(_: &Import) -> Result<()> {
    Ok(())
}
