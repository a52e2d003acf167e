//! Products of matrices.

use super::conjugate;
use crate::ops::prelude::*;

/// The product of two matrices, as the attributes `transpose_a` and `transpose_b` turn them.
#[tf_op("MatMul", "SparseMatMul", ignores = ["a_is_sparse", "b_is_sparse"])]
pub fn matrix_product(cx: &Import, a: Value, b: Value) -> Result<Value> {
    let operand = |x, transpose| {
        cx.shape_of_rank::<2>(x)?;
        let x = cx.cast(x, cx.output_dtype(0)?)?;
        if cx.attr(transpose)? { cx.transpose(x, [1, 0]) } else { Ok(x) }
    };
    cx.matmul(operand(a, "transpose_a")?, operand(b, "transpose_b")?)
}

#[tf_op("BatchMatMulV2", "BatchMatMulV3")]
fn batch_matmul(cx: &Import, x: Value, y: Value) -> Result<Value> {
    let operand = |x, adjoint| {
        let shape = cx.shape(x)?;
        ensure!(shape.len() >= 2, "expected matrices, not a tensor of shape {shape:?}");
        let x = cx.cast(x, cx.output_dtype(0)?)?;
        if cx.attr(adjoint)? { cx.move_axis(conjugate(cx, x)?, shape.len() - 1, shape.len() - 2) } else { Ok(x) }
    };
    cx.matmul(operand(x, "adj_x")?, operand(y, "adj_y")?)
}

/// The first form does not broadcast.
#[tf_op("BatchMatMul")]
fn batch_matmul_v1(cx: &Import, x: Value, y: Value) -> Result<Value> {
    let (left, right) = (cx.shape(x)?, cx.shape(y)?);
    let ([batch @ .., _, _], [.., rows, columns]) = (&left[..], &right[..]) else {
        bail!("expected matrices, not tensors of shapes {left:?} and {right:?}");
    };
    batch_matmul(cx, x, cx.with_shape(y, &[batch, &[rows.clone(), columns.clone()]].concat())?)
}
