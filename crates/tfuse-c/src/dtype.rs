//! TensorFlow's dtypes, of which tfuse computes with only some.

use crate::error::Result;
use std::fmt;
use tfuse_format::proto::DataType as Listed;
use tfuse_format::{REF_OFFSET, dtype_from_proto};
use tfuse_tensor::DType;

/// `TF_DataType`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct DataType(pub i32);

impl DataType {
    pub const BOOL: Self = Self(Listed::DtBool as i32);

    pub fn is_ref(self) -> bool {
        self.0 > REF_OFFSET
    }

    pub fn base(self) -> Self {
        if self.is_ref() { Self(self.0 - REF_OFFSET) } else { self }
    }

    pub fn reference(self) -> Self {
        Self(self.base().0 + REF_OFFSET)
    }

    /// Whether a tensor can have it.
    pub fn is_valid(self) -> bool {
        self.0 > 0 && !self.is_ref() && Listed::try_from(self.0).is_ok()
    }

    /// Whether an input of this dtype can take a tensor of that one.
    pub fn accepts(self, given: Self) -> bool {
        self == given || self == given.base()
    }

    /// The dtype that tfuse holds it as.
    pub fn held_as(self) -> Result<DType> {
        Ok(dtype_from_proto(self.0)?)
    }

    /// Bytes per element, or 0 where elements are not plain bytes.
    pub fn size(self) -> usize {
        // Those that tfuse lacks are 8 bits wide or less.
        if self.is_valid() { dtype_from_proto(self.0).map_or(1, DType::size) } else { 0 }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Listed::try_from(self.0) {
            Ok(listed) => f.write_str(&listed.as_str_name()["DT_".len()..].to_lowercase()),
            Err(_) => write!(f, "dtype {}", self.0),
        }
    }
}
