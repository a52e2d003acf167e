//! Moving elements of any dtype. Each function checks its arguments, and asks the budget before it allocates.

mod index;
mod join;
mod view;

pub use index::{Odometer, Runs, Strides, broadcast_shape, strides, unravel};
pub use join::{concat, gather, gather_rows, pad};
pub use view::{Span, broadcast, slice, transpose};

use tfuse_tensor::{DType, Element, Error, ErrorKind, Result, Tensor};

/// As [`Vec::with_capacity`], but fails rather than aborts where the memory cannot be had.
pub fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    match elements.try_reserve_exact(count) {
        Ok(()) => Ok(elements),
        Err(_) => Err(Error::new(ErrorKind::Limit, format_args!("no memory for {count} elements"))),
    }
}

/// As [`Tensor::new`], but keeps resources and variants apart, whose elements have one Rust type.
pub fn tensor_of<T: Element>(dtype: DType, shape: &[usize], elements: Vec<T>) -> Result<Tensor> {
    let tensor = Tensor::new(shape, elements)?;
    if dtype == T::DTYPE {
        return Ok(tensor);
    }
    let mut retyped = Tensor::zeros(dtype, shape)?;
    retyped.as_slice_mut::<T>()?.clone_from_slice(tensor.as_slice()?);
    Ok(retyped)
}
