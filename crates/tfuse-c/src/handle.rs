//! `TFE_TensorHandle`.

use crate::dtype::DataType;
use crate::error::{Error, Result};
use crate::tensor::Tensor;
use parking_lot::Mutex;
use std::sync::Arc;
use tfuse_tensor::{Shape, Tensor as Value, TensorView};

pub struct Handle {
    pub dtype: DataType,
    pub shape: Shape,
    /// Resolving gives up the only reference to a result, so that it need not be copied. It is lost if that fails.
    held: Mutex<Result<Held>>,
}

#[derive(Clone)]
pub enum Held {
    /// C has no pointer to its elements, so it may share them with variables and constants.
    Result(Value),
    Resolved(Tensor),
}

impl Held {
    pub fn view(&self) -> Result<TensorView<'_>> {
        match self {
            Self::Result(value) => Ok(TensorView::Owned(value.clone())),
            Self::Resolved(tensor) => tensor.view(),
        }
    }
}

impl Handle {
    pub fn new(tensor: Tensor) -> Arc<Self> {
        Arc::new(Self { dtype: tensor.dtype, shape: tensor.shape.clone(), held: Ok(Held::Resolved(tensor)).into() })
    }

    pub fn of(dtype: DataType, value: Value) -> Arc<Self> {
        Arc::new(Self { dtype, shape: Shape::from_slice(value.shape()), held: Ok(Held::Result(value)).into() })
    }

    pub fn held(&self) -> Result<Held> {
        self.held.lock().clone()
    }

    /// A tensor that shares the handle's elements.
    pub fn resolve(&self) -> Result<Tensor> {
        let mut held = self.held.lock();
        let tensor = match std::mem::replace(&mut *held, Err(Error::invalid(""))) {
            Ok(Held::Resolved(tensor)) => Ok(tensor),
            Ok(Held::Result(value)) => Tensor::of(self.dtype, value),
            Err(error) => Err(error),
        };
        *held = tensor.clone().map(Held::Resolved);
        tensor
    }
}
