//! Descriptions of inputs and outputs.

use crate::DType;
use itertools::Itertools;
use std::fmt;
use tfuse_tf::Port;

/// An input or an output. It prints as `image: float32[?, 8, 8, 1]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    name: String,
    tensor: String,
    dtype: DType,
    shape: Option<Vec<Option<usize>>>,
    is_optional: bool,
}

impl TensorInfo {
    pub(crate) fn all(ports: &[Port]) -> Vec<Self> {
        let info = |Port { name, tensor, dtype, shape, fallback, .. }| Self {
            name,
            tensor,
            dtype,
            shape,
            is_optional: Option::is_some(&fallback),
        };
        ports.iter().cloned().map(info).collect()
    }

    /// The name that calls use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tensor's name in the graph, such as `dense/BiasAdd:0`.
    pub fn tensor_name(&self) -> &str {
        &self.tensor
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each dimension that has a fixed one, or `None` if even the rank is open.
    pub fn shape(&self) -> Option<&[Option<usize>]> {
        self.shape.as_deref()
    }

    /// Whether this is an input that a call may leave out.
    pub fn is_optional(&self) -> bool {
        self.is_optional
    }
}

impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", self.name, self.dtype, shape_text(self.shape()))
    }
}

pub(crate) fn shape_text(shape: Option<&[Option<usize>]>) -> String {
    let Some(shape) = shape else { return "[...]".to_owned() };
    format!("[{}]", shape.iter().map(|size| size.map_or("?".to_owned(), |size| size.to_string())).format(", "))
}
