//! Attributes as Rust values.

use crate::ops::lists::constant_from_proto;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::{NameAttrList, TensorShapeProto};
use tfuse_format::{dtype_from_proto, shape_from_proto};
use tfuse_ir::Contents;
use tfuse_tensor::{Bytes, DType, Dim, Error, Result, Tensor, bail};

/// A `shape` attribute: `None` for an unknown rank or size.
pub type DeclaredShape = Option<Vec<Option<usize>>>;

/// Of a handle to a variable of this shape.
pub fn declared_contents(shape: &DeclaredShape) -> Contents {
    let dims = shape.as_ref().map(|shape| shape.iter().map(|size| size.map(Dim::from)).collect());
    dims.map_or(Contents::Unknown, Contents::Shaped)
}

pub trait FromAttr: Sized {
    fn from_attr(attr: &Attr) -> Result<Self>;
}

macro_rules! conversions {
    ($($type:ty: $kind:literal, $variant:ident, $field:ident, $convert:expr;)+) => {$(
        impl FromAttr for $type {
            fn from_attr(attr: &Attr) -> Result<Self> {
                let Attr::$variant(value) = attr else { bail!("expected {}", $kind) };
                $convert(value)
            }
        }

        impl FromAttr for Vec<$type> {
            fn from_attr(attr: &Attr) -> Result<Self> {
                let Attr::List(list) = attr else { bail!("expected a list") };
                list.$field.iter().map($convert).collect()
            }
        }
    )+};
}

conversions! {
    i64: "an integer", I, i, |&value| Ok(value);
    usize: "an integer", I, i, size;
    f32: "a float", F, f, |&value| Ok(value);
    f64: "a float", F, f, |&value: &f32| Ok(value.into());
    bool: "a boolean", B, b, |&value| Ok(value);
    Bytes: "a string", S, s, |value: &Bytes| Ok(Bytes::copy_from_slice(value));
    String: "a string", S, s, |value: &Bytes| Ok(String::from_utf8_lossy(value).into_owned());
    DType: "a dtype", Type, r#type, |&value| dtype_from_proto(value);
    DeclaredShape: "a shape", Shape, shape, |value: &TensorShapeProto| shape_from_proto(value);
    Tensor: "a tensor", Tensor, tensor, constant_from_proto;
    NameAttrList: "a function", Func, func, |value: &NameAttrList| Ok(value.clone());
}

fn size(&value: &i64) -> Result<usize> {
    value.try_into().map_err(|_| Error::invalid(format_args!("{value} must not be negative")))
}
