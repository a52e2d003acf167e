//! Reading and making tensors of indices.

use std::borrow::Cow;
use tfuse_eval::layout::with_capacity;
use tfuse_tensor::{Budget, DType, Error, Result, Shape, Tensor, ensure};

/// The elements of a tensor of any integer dtype, with no copy of int64.
pub fn integers(tensor: &Tensor) -> Result<Cow<'_, [i64]>> {
    if tensor.dtype() == DType::I64 {
        tensor.as_slice().map(Cow::Borrowed)
    } else {
        tensor.to_integers().map(Cow::Owned)
    }
}

/// The sizes of a tensor that must have rank `N`. `what` names it for the error.
pub fn sizes<const N: usize>(tensor: &Tensor, what: &str) -> Result<[usize; N]> {
    let shape = tensor.shape();
    shape.try_into().map_err(|_| Error::invalid(format_args!("{what} must have rank {N}, not the shape {shape:?}")))
}

/// As [`integers`], for a tensor that must be a vector.
pub fn vector<'a>(tensor: &'a Tensor, what: &str) -> Result<Cow<'a, [i64]>> {
    sizes::<1>(tensor, what)?;
    integers(tensor)
}

/// A scalar that must not be negative.
pub fn count(tensor: &Tensor, what: &str) -> Result<usize> {
    sizes::<0>(tensor, what)?;
    let value = tensor.to_integer()?;
    ensure!(value >= 0, "{what} must not be negative, and is {value}");
    Ok(value as usize)
}

/// Sizes that must not be negative.
pub fn shape_from(sizes: &[i64]) -> Result<Shape> {
    ensure!(sizes.iter().all(|&size| size >= 0), "the shape {sizes:?} has a negative size");
    Ok(sizes.iter().map(|&size| size as usize).collect())
}

/// A tensor's shape with another size for its first axis.
pub fn with_rows(tensor: &Tensor, rows: usize) -> Result<Shape> {
    ensure!(tensor.rank() > 0, "expected a tensor with rows, not a scalar");
    Ok([rows].iter().chain(&tensor.shape()[1..]).copied().collect())
}

/// Whether `0 <= index < size`.
#[inline]
pub fn is_within(index: i64, size: usize) -> bool {
    (index as u64) < size as u64
}

/// Requires each index to lie in `0..size`.
pub fn require_within(indices: &[i64], size: usize, what: &str) -> Result<()> {
    let Some(at) = indices.iter().position(|&index| !is_within(index, size)) else { return Ok(()) };
    Err(Error::invalid(format_args!("{what}[{at}] = {} is not in [0, {size})", indices[at])))
}

/// The row-major position of an index, if it lies within the shape.
pub fn ravel(index: &[i64], shape: &[usize]) -> Option<usize> {
    index.iter().zip(shape).try_fold(0, |at, (&i, &size)| is_within(i, size).then(|| at * size + i as usize))
}

/// As [`Tensor::from_integers`], with no copy for int64.
pub fn index_tensor(dtype: DType, shape: &[usize], elements: Vec<i64>) -> Result<Tensor> {
    if dtype == DType::I64 { Tensor::new(shape, elements) } else { Tensor::from_integers(dtype, shape, elements) }
}

pub fn index_vector(dtype: DType, elements: Vec<i64>) -> Result<Tensor> {
    index_tensor(dtype, &[elements.len()], elements)
}

/// An empty list with room for a number of elements that data decides.
pub fn room_for<T>(count: usize, budget: &Budget) -> Result<Vec<T>> {
    budget.admit(count.saturating_mul(size_of::<T>()))?;
    with_capacity(count)
}

/// As `vec![element; count]`, for a count that data decides.
pub fn filled<T: Clone>(element: T, count: usize, budget: &Budget) -> Result<Vec<T>> {
    let mut elements = room_for(count, budget)?;
    elements.resize(count, element);
    Ok(elements)
}

/// As [`Tensor::zeros`], for a shape that data decides.
pub fn zeros(dtype: DType, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    budget.admit_tensor(dtype, shape)?;
    Tensor::zeros(dtype, shape)
}
