//! Arithmetic, reductions and products of matrices.

mod along_axis;
pub mod arithmetic;
mod cast;
mod checks;
mod compare;
mod einsum;
pub mod matmul;
mod reduce;

use super::prelude::*;
use tfuse_ir::Unary;

/// The dtype in which to take several steps of arithmetic on tensors of this one.
pub fn working_dtype(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// Computes in the working dtype, and rounds once to that of the first input.
pub fn widened<const N: usize>(
    cx: &Import,
    mut inputs: [Value; N],
    compute: impl FnOnce([Value; N]) -> Result<Value>,
) -> Result<Value> {
    let dtype = cx.dtype(inputs[0]);
    for input in &mut inputs {
        *input = cx.cast(*input, working_dtype(dtype))?;
    }
    cx.cast(compute(inputs)?, dtype)
}

/// For host ops, which do not broadcast.
fn broadcast_together(cx: &Import, a: Value, b: Value) -> Result<[Value; 2]> {
    let shape = cx.common_shape(&[&cx.shape(a)?, &cx.shape(b)?])?;
    Ok([cx.broadcast(a, &shape)?, cx.broadcast(b, &shape)?])
}

/// The complex conjugate, which for real numbers costs nothing.
pub fn conjugate(cx: &Import, x: Value) -> Result<Value> {
    if cx.dtype(x).is_complex() { cx.unary(Unary::Conj, x) } else { Ok(x) }
}
