//! The types of values.

use std::sync::Arc;
use tfuse_tensor::{DType, Dim, Error, ErrorKind, Result, Tensor};

pub type Shape = Arc<[Dim]>;

/// A shape of which some dimensions are not known, and may differ from one tensor to the next.
pub type PartialShape = Arc<[Option<Dim>]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub dtype: DType,
    /// `None` where even the rank is known only at run time. Core ops do not take such values.
    pub shape: Option<Shape>,
    pub contents: Contents,
}

/// What is known of the tensors inside a list or a handle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// There are none yet.
    Nothing,
    /// Each has this shape.
    Shaped(PartialShape),
    Unknown,
}

impl Contents {
    /// Tensors that all have the given shape.
    pub fn like(shape: Option<&[Dim]>) -> Self {
        shape.map_or(Self::Unknown, |shape| Self::Shaped(shape.iter().cloned().map(Some).collect()))
    }

    pub fn shape(&self) -> Option<&PartialShape> {
        if let Self::Shaped(shape) = self { Some(shape) } else { None }
    }

    /// What holds of the tensors of both.
    #[must_use]
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only.clone(),
            (Self::Shaped(a), Self::Shaped(b)) if a.len() == b.len() => {
                Self::Shaped(a.iter().zip(b.iter()).map(|(a, b)| a.clone().filter(|_| a == b)).collect())
            }
            _ => Self::Unknown,
        }
    }
}

impl Type {
    pub fn new(dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self { dtype, shape: Some(shape.into_iter().map(Into::into).collect()), contents: Contents::Unknown }
    }

    pub fn scalar(dtype: DType) -> Self {
        Self::new(dtype, [0; 0])
    }

    pub fn unranked(dtype: DType) -> Self {
        Self { dtype, shape: None, contents: Contents::Unknown }
    }

    pub fn of(tensor: &Tensor) -> Self {
        Self::new(tensor.dtype(), tensor.shape().iter().copied())
    }

    #[must_use]
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, ..self.clone() }
    }

    /// The type of `count` such tensors along a new first axis.
    pub fn stacked(&self, count: &Dim) -> Result<Self> {
        Ok(Self::new(self.dtype, std::iter::once(count).chain(self.dims()?.iter())))
    }

    /// The dimensions, or an [`ErrorKind::NotStatic`] error.
    pub fn dims(&self) -> Result<&Shape> {
        self.shape.as_ref().ok_or_else(|| Error::new(ErrorKind::NotStatic, "a tensor's rank is not known"))
    }

    /// The dimensions, if all are constants.
    pub fn static_shape(&self) -> Option<tfuse_tensor::Shape> {
        self.shape.as_ref()?.iter().map(Dim::as_size).collect()
    }

    /// The number of elements, if it is a constant.
    pub fn static_len(&self) -> Option<usize> {
        self.static_shape()?.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
    }

    pub fn all_dims(&self) -> impl Iterator<Item = &Dim> {
        let contents = self.contents.shape().into_iter().flat_map(|contents| contents.iter().flatten());
        self.shape.iter().flat_map(|shape| shape.iter()).chain(contents)
    }
}
