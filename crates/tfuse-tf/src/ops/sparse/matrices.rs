//! TensorFlow's CSR matrices. Here each is a variant that holds a sparse tensor of rank 2 or 3, in row-major order.

use super::{rank_of, sparse_input};
use crate::ops::array::operands::with_rank;
use crate::ops::prelude::*;
use crate::ops::results::{axis_size, size_in, sparse_types, type_shaped_by};
use tfuse_host::search::{Batching, Bincount};
use tfuse_host::sparse::{MakeMatrix, OpenMatrix, PickFromDense, SparseDenseProduct, SparseReorder, SparseToDense};
use tfuse_ir::{Op, Range, Unary};

fn make(cx: &Import, sparse: &[Value]) -> Result<Value> {
    cx.host(MakeMatrix, sparse, Type::scalar(DType::Variant))
}

/// The sparse tensor from which a matrix was made, if that is in sight.
fn source(cx: &Import, matrix: Value) -> Option<[Value; 3]> {
    let function = cx.function();
    let node = function.producer(matrix)?;
    let Op::Host(host) = &node.op else { return None };
    host.downcast::<MakeMatrix>().and(node.inputs[..].try_into().ok())
}

/// Keeps the rank and the shape of the source, and the checks that making the matrix runs.
fn open(cx: &Import, matrix: Value, dtype: DType) -> Result<[Value; 3]> {
    let source = source(cx, matrix);
    let rank = source.map_or_else(|| cx.fresh_dim(), |[indices, _, shape]| rank_of(cx, indices, shape));
    let parts = cx.host_multi(OpenMatrix { dtype }, &[matrix], sparse_types(dtype, &cx.fresh_dim(), &rank))?;
    Ok([parts[0], parts[1], source.map_or(parts[2], |[.., shape]| shape)])
}

/// The order of axes that swaps the last two.
fn swapped_axes(rank: usize) -> Result<Vec<usize>> {
    ensure!(matches!(rank, 2 | 3), "a sparse matrix has rank 2 or 3, not {rank}");
    Ok((0..rank - 2).chain([rank - 1, rank - 2]).collect())
}

fn conjugated(cx: &Import, x: Value, is_wanted: bool) -> Result<Value> {
    if is_wanted && cx.dtype(x).is_complex() { cx.unary(Unary::Conj, x) } else { Ok(x) }
}

#[tf_op("SparseTensorToCSRSparseMatrix")]
fn from_sparse(cx: &Import) -> Result<Value> {
    make(cx, &sparse_input(cx, 0)?)
}

#[tf_op("DenseToCSRSparseMatrix")]
fn from_dense(cx: &Import, dense: Value, indices: Value) -> Result<Value> {
    let (indices, shape) = (with_rank(cx, indices, 2)?, cx.dims_vector(DType::I64, &cx.shape(dense)?)?);
    let blanks = cx.zeros(cx.dtype(dense), [axis_size(cx, indices, 0)])?;
    make(cx, &[indices, cx.host(PickFromDense, &[indices, blanks, shape, dense], cx.ty(blanks))?, shape])
}

#[tf_op("CSRSparseMatrixToSparseTensor")]
fn to_sparse(cx: &Import, matrix: Value) -> Result<[Value; 3]> {
    open(cx, matrix, cx.output_dtype(1)?)
}

#[tf_op("CSRSparseMatrixToDense")]
fn to_dense(cx: &Import, matrix: Value) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    let [indices, values, shape] = open(cx, matrix, dtype)?;
    let inputs = [indices, shape, values, cx.zeros(dtype, [0; 0])?];
    cx.host(SparseToDense { requires_order: false }, &inputs, type_shaped_by(cx, dtype, shape))
}

#[tf_op("SparseMatrixNNZ")]
fn entry_counts(cx: &Import, matrix: Value) -> Result<Value> {
    let dtype = source(cx, matrix).map(|[_, values, _]| cx.dtype(values));
    let Some(dtype) = dtype else { unsupported!("the matrix must be made in the same branch or loop body") };
    let [indices, values, shape] = open(cx, matrix, dtype)?;
    if cx.size(&axis_size(cx, indices, 1))? == 2 {
        return cx.dim_scalar(DType::I32, axis_size(cx, values, 0));
    }
    let batches = cx.squeeze(cx.slice_axis(with_rank(cx, shape, 1)?, 0, Range::new(0, 1))?, &[0])?;
    let inputs = [cx.slice_axis(indices, 1, Range::new(0, 1))?, cx.zeros(DType::I32, [0])?, batches];
    cx.host(
        Bincount { batching: Batching::None, binary: false },
        &inputs,
        Type::new(DType::I32, [size_in(cx, shape, 0)]),
    )
}

#[tf_op("SparseMatrixTranspose")]
fn transpose(cx: &Import, matrix: Value) -> Result<Value> {
    let [indices, values, shape] = open(cx, matrix, cx.attr("type")?)?;
    let order = swapped_axes(cx.size(&axis_size(cx, indices, 1))?)?;
    let order = cx.literal(Tensor::vector(order.into_iter().map(|axis| axis as i64).collect()))?;
    let shape = cx.gather(with_rank(cx, shape, 1)?, order, 0)?;
    let inputs = [cx.gather(indices, order, 1)?, conjugated(cx, values, cx.attr("conjugate")?)?, shape];
    let sorted = cx.host_multi(SparseReorder, &inputs, vec![cx.ty(indices), cx.ty(values)])?;
    make(cx, &[sorted[0], sorted[1], shape])
}

#[tf_op("SparseMatrixMatMul")]
fn product(cx: &Import, matrix: Value, dense: Value) -> Result<Value> {
    let ([indices, values, shape], swap) = (open(cx, matrix, cx.dtype(dense))?, swapped_axes(cx.rank(dense)?)?);
    let swapped = |x, is_wanted| if is_wanted { cx.transpose(x, swap.clone()) } else { Ok(x) };
    let (adjoint_a, adjoint_b) = (cx.attr("adjoint_a")?, cx.attr("adjoint_b")?);
    let transposes_sparse = cx.attr::<bool>("transpose_a")? | adjoint_a;
    let dense = swapped(conjugated(cx, dense, adjoint_b)?, cx.attr::<bool>("transpose_b")? | adjoint_b)?;
    let (indices, shape) =
        (cx.with_dim(indices, 1, swap.len())?, cx.with_shape(with_rank(cx, shape, 1)?, &[swap.len().into()])?);
    let (mut sizes, dense_sizes) = (cx.dims(shape)?, cx.shape(dense)?);
    if transposes_sparse {
        sizes.swap(swap.len() - 2, swap.len() - 1);
    }
    let (mut needed, width) = (sizes.clone(), &dense_sizes[swap.len() - 1]);
    needed.remove(swap.len() - 2);
    needed.push(width.clone());
    let dense = cx.with_shape(dense, &needed)?;

    let [indices, shape] = if swap.len() == 3 { block_diagonal(cx, indices, shape)? } else { [indices, shape] };
    let stacked = cx.reshape(dense, [&needed[..swap.len() - 1].iter().product(), width])?;
    let ty = Type::new(cx.dtype(dense), [&cx.fresh_dim(), width]);
    let inputs = [indices, conjugated(cx, values, adjoint_a)?, shape, stacked];
    sizes[swap.len() - 1] = width.clone();
    let product = cx.reshape(cx.host(SparseDenseProduct { transposes_sparse }, &inputs, ty)?, sizes)?;
    swapped(conjugated(cx, product, cx.attr("conjugate_output")?)?, cx.attr("transpose_output")?)
}

/// The indices and the shape of one matrix that has a batch's matrices along its diagonal.
fn block_diagonal(cx: &Import, indices: Value, shape: Value) -> Result<[Value; 2]> {
    let (batch, within) = (cx.slice_axis(indices, 1, Range::new(0, 1))?, cx.slice_axis(indices, 1, Range::new(1, 2))?);
    let (batches, block) = (cx.slice_axis(shape, 0, Range::new(0, 1))?, cx.slice_axis(shape, 0, Range::new(1, 2))?);
    Ok([cx.add(within, cx.mul(batch, block)?)?, cx.mul(block, batches)?])
}
