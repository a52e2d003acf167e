//! Linear algebra on batches of matrices.

use super::math::widened;
use super::prelude::*;
use itertools::{Itertools, izip};
use tfuse_host::linalg::{MatrixOp, Triangle};
use tfuse_ir::Range;
use tfuse_tensor::Dim;

/// The shape of the batch, and that of each matrix.
fn split(cx: &Import, matrices: Value) -> Result<(Vec<Dim>, [Dim; 2])> {
    let shape = cx.shape(matrices)?;
    let [batch @ .., rows, columns] = &shape[..] else { bail!("expected matrices, not a tensor of shape {shape:?}") };
    Ok((batch.to_vec(), [rows.clone(), columns.clone()]))
}

/// `rest` holds a system's right sides, and then any other input.
fn batched(cx: &Import, op: MatrixOp, mut matrices: Value, rest: &[Value]) -> Result<Vec<Value>> {
    let (batch, mut shape) = split(cx, matrices)?;
    if op.needs_square() {
        let size = shape[0].clone().min(shape[1].clone());
        cx.require_equal(&shape[0], &shape[1], "expected square matrices, not those of shape []", &[&shape])?;
        shape = [size.clone(), size];
        matrices = cx.reshape(matrices, [&batch[..], &shape].concat())?;
    }
    let (mut inputs, mut sides) = ([&[matrices], rest].concat(), Dim::ONE);
    if let Some(equations) = op.equations(shape.clone()) {
        [_, sides] = split(cx, inputs[1])?.1;
        inputs[1] = cx.with_shape(inputs[1], &[&batch[..], &[equations, sides.clone()]].concat())?;
    }
    let declare = |(index, own)| Type::new(op.result_dtype(index, cx.dtype(matrices)), [batch.clone(), own].concat());
    cx.host_multi(op, &inputs, izip!(0.., op.result_shapes(&shape, &sides)).map(declare).collect())
}

/// For the systems whose batches broadcast.
fn broadcasting(cx: &Import, op: MatrixOp, matrices: Value, sides: Value) -> Result<Vec<Value>> {
    let (left, right) = (split(cx, matrices)?, split(cx, sides)?);
    let batch = cx.common_shape(&[&left.0, &right.0])?;
    let repeated = |x, own: &[Dim]| cx.broadcast(x, [&batch, own].concat());
    batched(cx, op, repeated(matrices, &left.1)?, &[repeated(sides, &right.1)?])
}

/// Adds empty tensors for the vectors that were not asked for.
fn with_placeholders(cx: &Import, mut results: Vec<Value>, count: usize) -> Result<Vec<Value>> {
    results.resize(count, cx.zeros(cx.dtype(results[0]), [0; 0])?);
    Ok(results)
}

#[tf_op("Cholesky", "BatchCholesky")]
fn cholesky(cx: &Import, x: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::Cholesky, x, &[])
}

#[tf_op("Lu")]
fn lu(cx: &Import, x: Value) -> Result<[Value; 2]> {
    let results = batched(cx, MatrixOp::Lu, x, &[])?;
    Ok([results[0], cx.cast(results[1], cx.output_dtype(1)?)?])
}

#[tf_op("Qr")]
fn qr(cx: &Import, x: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::Qr { full: cx.attr("full_matrices")? }, x, &[])
}

#[tf_op("MatrixDeterminant", "BatchMatrixDeterminant")]
fn determinant(cx: &Import, x: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::Determinant, x, &[])
}

#[tf_op("LogMatrixDeterminant")]
fn log_determinant(cx: &Import, x: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::LogDeterminant, x, &[])
}

#[tf_op("MatrixInverse", "BatchMatrixInverse")]
fn inverse(cx: &Import, x: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::Inverse { adjoint: cx.attr("adjoint")? }, x, &[])
}

#[tf_op("MatrixSquareRoot")]
fn square_root(cx: &Import, x: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::SquareRoot, x, &[])
}

#[tf_op("SelfAdjointEigV2", "BatchSelfAdjointEigV2")]
fn hermitian_eigen(cx: &Import, x: Value) -> Result<Vec<Value>> {
    with_placeholders(cx, batched(cx, MatrixOp::HermitianEigen { vectors: cx.attr("compute_v")? }, x, &[])?, 2)
}

/// The values are the first row of the result, and the vectors follow as rows.
#[tf_op("SelfAdjointEig", "BatchSelfAdjointEig")]
fn hermitian_eigen_v1(cx: &Import, x: Value) -> Result<Value> {
    let results = batched(cx, MatrixOp::HermitianEigen { vectors: true }, x, &[])?;
    let rows = cx.rank(x)? - 2;
    cx.concat(&[cx.unsqueeze(results[0], rows)?, cx.move_axis(results[1], rows + 1, rows)?], rows)
}

#[tf_op("Svd", "BatchSvd")]
fn svd(cx: &Import, x: Value) -> Result<Vec<Value>> {
    let op = MatrixOp::Svd { vectors: cx.attr("compute_uv")?, full: cx.attr("full_matrices")? };
    with_placeholders(cx, batched(cx, op, x, &[])?, 3)
}

#[tf_op("MatrixSolve", "BatchMatrixSolve")]
fn solve(cx: &Import, matrices: Value, sides: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::Solve { adjoint: cx.attr("adjoint")? }, matrices, &[sides])
}

#[tf_op("MatrixSolveLs", "BatchMatrixSolveLs")]
fn least_squares(cx: &Import, matrices: Value, sides: Value, weight: Value) -> Result<Vec<Value>> {
    cx.shape_of_rank::<0>(weight)?;
    if cx.attr("fast")? {
        batched(cx, MatrixOp::RegularisedLeastSquares, matrices, &[sides, weight])
    } else {
        batched(cx, MatrixOp::LeastSquares, matrices, &[sides])
    }
}

fn triangle(cx: &Import) -> Result<Triangle> {
    Ok(Triangle { lower: cx.attr("lower")?, adjoint: cx.attr("adjoint")? })
}

#[tf_op("MatrixTriangularSolve", "BatchMatrixTriangularSolve")]
fn triangular_solve(cx: &Import, matrices: Value, sides: Value) -> Result<Vec<Value>> {
    broadcasting(cx, MatrixOp::TriangularSolve(triangle(cx)?), matrices, sides)
}

#[tf_op("BandedTriangularSolve")]
fn banded_solve(cx: &Import, bands: Value, sides: Value) -> Result<Vec<Value>> {
    broadcasting(cx, MatrixOp::BandedSolve(triangle(cx)?), bands, sides)
}

#[tf_op("TridiagonalSolve")]
fn tridiagonal_solve(cx: &Import, diagonals: Value, sides: Value) -> Result<Vec<Value>> {
    batched(cx, MatrixOp::TridiagonalSolve { pivoting: cx.attr("partial_pivoting")? }, diagonals, &[sides])
}

#[tf_op("TridiagonalMatMul")]
fn tridiagonal_product(cx: &Import, above: Value, main: Value, below: Value, x: Value) -> Result<Value> {
    let (batch, [rows, _]) = split(cx, x)?;
    let (axis, shorter) = (batch.len(), (&rows - 1).at_least(0));
    let column = |diagonal| {
        cx.move_axis(cx.with_shape(diagonal, &[&batch[..], &[Dim::ONE, rows.clone()]].concat())?, axis + 1, axis)
    };
    widened(cx, [x, column(above)?, column(main)?, column(below)?], |[x, above, main, below]| {
        // A diagonal beside the main one writes the rows from `to` on, and reads those from `from` on.
        let beside = |diagonal, to: Dim, from: Dim| {
            let part = |x, start: &Dim| cx.slice_axis(x, axis, Range::new(start, &shorter));
            let mut amounts = (0..axis + 2).map(|_| [0.into(), 0.into()]).collect_vec();
            let product = cx.mul(part(diagonal, &to)?, part(x, &from)?)?;
            amounts[axis] = [to, from];
            cx.pad(product, amounts)
        };
        let one = &rows - &shorter;
        cx.add(cx.add(cx.mul(main, x)?, beside(above, 0.into(), one.clone())?)?, beside(below, one, 0.into())?)
    })
}
