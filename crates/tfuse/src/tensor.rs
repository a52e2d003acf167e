//! The tensors that go into a call and come out of it.

use crate::{Bytes, DType, Element, Error, Plain, Result};
use std::fmt;

/// A dense, row-major tensor that owns its elements. Clones share them.
#[derive(Clone, PartialEq)]
pub struct Tensor(pub(crate) tfuse_tensor::Tensor);

impl Tensor {
    /// Takes the elements with no copy. Fails if their number is not the shape's.
    pub fn new<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Self> {
        tfuse_tensor::Tensor::new(shape, elements).map(Self).map_err(Error::in_input)
    }

    /// A string tensor. TensorFlow's strings are any bytes, which [`Self::as_slice`] gives back as [`Bytes`].
    pub fn from_strings(shape: &[usize], strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self> {
        Self::new(shape, strings.into_iter().map(|string| Bytes::copy_from_slice(string.as_ref())).collect())
    }

    /// Copies booleans or numbers from their little-endian bytes.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        tfuse_tensor::Tensor::from_bytes(dtype, shape, bytes).map(Self).map_err(Error::in_input)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements. Fails if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.0.as_slice().map_err(Error::in_input)
    }

    /// The little-endian bytes of booleans or numbers. Fails for strings.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        self.0.bytes().map_err(Error::in_input)
    }

    /// Takes the elements. Fails if they are not of type `T`.
    ///
    /// They are copied if they are shared, or are a large output that lies in memory which calls reuse.
    pub fn into_vec<T: Element>(self) -> Result<Vec<T>> {
        self.0.into_vec().map_err(Error::in_input)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An input to a call: a slice that the call reads in place, or a [`Tensor`].
#[derive(Clone, Debug)]
pub struct TensorView<'a>(pub(crate) tfuse_tensor::TensorView<'a>);

impl<'a> TensorView<'a> {
    /// Borrows row-major elements. Fails if their number is not the shape's.
    pub fn new<T: Plain>(shape: &[usize], elements: &'a [T]) -> Result<Self> {
        tfuse_tensor::TensorView::borrowed(shape, elements).map(Self).map_err(Error::in_input)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }
}

impl From<Tensor> for TensorView<'_> {
    fn from(tensor: Tensor) -> Self {
        Self(tfuse_tensor::TensorView::Owned(tensor.0))
    }
}

impl From<&Tensor> for TensorView<'_> {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone().into()
    }
}
