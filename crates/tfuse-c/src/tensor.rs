//! `TF_Tensor`, to and from tfuse's tensors and TensorFlow's messages.

use crate::boundary::Memory;
use crate::dtype::DataType;
use crate::error::{Error, Result, ensure, fail};
use itertools::Itertools;
use std::sync::Arc;
use tfuse_format::proto::TensorProto;
use tfuse_format::{shape_to_proto, tensor_from_proto, tensor_to_listed_proto};
use tfuse_tensor::{Bytes, DType, Shape, Tensor as Value, TensorView, dispatch, element_count};

/// Clones share their elements.
#[derive(Clone)]
pub struct Tensor {
    pub dtype: DataType,
    pub shape: Shape,
    pub memory: Arc<Memory>,
}

pub fn shape_of(dims: &[i64]) -> Result<Shape> {
    let shape: Result<Shape, _> = dims.iter().map(|&size| size.try_into()).collect();
    let shape = shape.map_err(|_| Error::invalid(format_args!("the shape {dims:?} has a negative size")))?;
    element_count(&shape)?;
    Ok(shape)
}

impl Tensor {
    /// Fails if the memory is too short for plain elements. Strings are checked when they are read.
    pub fn new(dtype: DataType, dims: &[i64], memory: Memory) -> Result<Self> {
        ensure!(dtype.is_valid(), "a tensor cannot be of {dtype}");
        let tensor = Self { dtype, shape: shape_of(dims)?, memory: Arc::new(memory) };
        tensor.bytes()?;
        Ok(tensor)
    }

    pub fn of(dtype: DataType, value: Value) -> Result<Self> {
        Ok(Self { dtype, shape: Shape::from_slice(value.shape()), memory: Arc::new(Memory::of(value)?) })
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn bytes(&self) -> Result<&[u8]> {
        self.memory.numbers(self.count() * self.dtype.size())
    }

    /// Numbers are read in place.
    pub fn view(&self) -> Result<TensorView<'_>> {
        fn borrowed(tensor: &Tensor, dtype: DType) -> tfuse_tensor::Result<Result<TensorView<'_>>> {
            dispatch!(numbers, dtype, T => {
                let numbers = tensor.memory.numbers::<T>(tensor.count());
                Ok(numbers.and_then(|numbers| Ok(TensorView::borrowed(&tensor.shape, numbers)?)))
            })
        }
        Ok(TensorView::Owned(match self.dtype.held_as()? {
            DType::Bool => Value::from_bytes(DType::Bool, &self.shape, self.bytes()?)?,
            DType::String => {
                let strings = self.memory.strings(self.count())?.iter();
                Value::new(&self.shape, strings.map(|it| it.bytes().map(Bytes::copy_from_slice)).try_collect()?)?
            }
            DType::Resource | DType::Variant => match self.memory.objects() {
                Some(objects) => objects.clone().reshaped(&self.shape)?,
                None => fail!(InvalidArgument, "a {} tensor must be the result of an op", self.dtype),
            },
            dtype => return borrowed(self, dtype)?,
        }))
    }

    pub fn from_proto(proto: &TensorProto) -> Result<Self> {
        Self::of(DataType(proto.dtype), tensor_from_proto(proto)?)
    }

    /// Like TensorFlow, it lists a single element, and packs more.
    pub fn to_proto(&self) -> Result<TensorProto> {
        let is_listed = self.dtype.size() == 0 || self.count() <= 1 && self.dtype.held_as().is_ok();
        let values = if is_listed {
            tensor_to_listed_proto(&self.view()?.to_tensor()?)?
        } else {
            TensorProto { tensor_content: Bytes::copy_from_slice(self.bytes()?), ..TensorProto::default() }
        };
        let shape = shape_to_proto(self.shape.iter().map(|&size| size as i64));
        Ok(TensorProto { dtype: self.dtype.0, tensor_shape: Some(shape), ..values })
    }

    /// The same bytes, as other elements.
    pub fn bitcast(&self, dtype: DataType, dims: &[i64]) -> Result<Self> {
        ensure!(self.dtype.size() > 0 && dtype.size() > 0, "a {} tensor cannot be cast to {dtype}", self.dtype);
        let cast = Self { dtype, shape: shape_of(dims)?, memory: Arc::clone(&self.memory) };
        let (own, wanted) = (self.count() * self.dtype.size(), cast.count() * dtype.size());
        ensure!(own == wanted, "the tensor has {own} bytes, and a {dtype} tensor of shape {dims:?} has {wanted}");
        Ok(cast)
    }
}
