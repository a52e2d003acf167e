//! Setting the attributes of a node that is being built, and of an eager op.

use super::prelude::*;
use crate::attrs::{self, Attr, Attrs, list};
use crate::boundary::Cloned;
use crate::eager::Op;
use crate::graph::Description;
use itertools::Itertools;
use tfuse_format::proto::AttrValue;
use tfuse_tensor::{Bytes, called};

/// Each row gives the functions that take an attribute in one form, that form, and the attribute's value.
macro_rules! setters {
    ($($($function:ident: $target:ty),+ => $parameters:tt $value:block)+) => {
        $($(setters!(@one $function $target, $parameters $value);)+)+
    };
    (@one $function:ident $target:ty, ($($parameters:tt)+) $value:block) => {
        #[c_function]
        fn $function(target: &mut $target, name: Result<&str>, $($parameters)+) -> Result<()> {
            target.set_attr(name, called(|| Ok($value)))
        }
    };
}

setters! {
    TF_SetAttrString: Description, TFE_OpSetAttrString: Op => (#[length(length)] text: Result<&[u8]>, length: usize) {
        Attr::S(Bytes::copy_from_slice(text?))
    }
    TF_SetAttrStringList: Description, TFE_OpSetAttrStringList: Op =>
    (#[length(count, lengths)] texts: Result<Vec<&[u8]>>, lengths: *const usize, count: i32) {
        texts.map(|texts| list(|list| list.s.extend(texts.into_iter().map(Bytes::copy_from_slice))))?
    }
    TF_SetAttrInt: Description, TFE_OpSetAttrInt: Op => (value: i64) { Attr::I(value) }
    TF_SetAttrIntList: Description, TFE_OpSetAttrIntList: Op => (#[length(count)] values: Result<&[i64]>, count: i32) {
        values.map(|values| list(|list| list.i.extend(values)))?
    }
    TF_SetAttrFloat: Description, TFE_OpSetAttrFloat: Op => (value: f32) { Attr::F(value) }
    TF_SetAttrFloatList: Description, TFE_OpSetAttrFloatList: Op =>
    (#[length(count)] values: Result<&[f32]>, count: i32) {
        values.map(|values| list(|list| list.f.extend(values)))?
    }
    TF_SetAttrBool: Description, TFE_OpSetAttrBool: Op => (value: bool) { Attr::B(value) }
    TF_SetAttrBoolList: Description, TFE_OpSetAttrBoolList: Op => (#[length(count)] values: Result<&[u8]>, count: i32) {
        values.map(|values| list(|list| list.b.extend(values.iter().map(|&value| value != 0))))?
    }
    TF_SetAttrType: Description, TFE_OpSetAttrType: Op => (dtype: DataType) { Attr::Type(dtype.0) }
    TF_SetAttrTypeList: Description, TFE_OpSetAttrTypeList: Op =>
    (#[length(count)] dtypes: Result<&[DataType]>, count: i32) {
        attrs::type_list(dtypes?.iter().copied())
    }
    TF_SetAttrPlaceholder: Description => (placeholder: Result<&str>) { Attr::Placeholder(placeholder?.to_owned()) }
    TF_SetAttrFuncName: Description, TFE_OpSetAttrFunctionName: Op =>
    (#[length(length)] function: Result<&[u8]>, length: usize) {
        Attr::Func(attrs::function(&String::from_utf8_lossy(function?), Attrs::new()).into())
    }
    TFE_OpSetAttrFunction: Op => (function: Result<Cloned<Op>>) { Attr::Func(function?.0.into_function().into()) }
    TFE_OpSetAttrFunctionList: Op => (#[length(count)] functions: Result<Vec<Cloned<Op>>>, count: i32) {
        functions.map(|functions| list(|list| list.func.extend(functions.into_iter().map(|it| it.0.into_function()))))?
    }
    TF_SetAttrShape: Description => (#[length(rank)] dims: Result<Option<&[i64]>>, rank: i32) {
        Attr::Shape(attrs::shape(dims?))
    }
    TFE_OpSetAttrShape: Op => (#[length(rank)] dims: Result<Option<&[i64]>>, rank: i32, status: StatusOut) {
        Attr::Shape(attrs::shape(dims?))
    }
    TF_SetAttrShapeList: Description =>
    (#[length(count, ranks)] shapes: Result<Vec<Option<&[i64]>>>, ranks: *const i32, count: i32) {
        shape_list(shapes?)
    }
    TFE_OpSetAttrShapeList: Op =>
    (#[length(count, ranks)] shapes: Result<Vec<Option<&[i64]>>>, ranks: *const i32, count: i32, status: StatusOut) {
        shape_list(shapes?)
    }
    TF_SetAttrTensorShapeProto: Description =>
    (#[length(length)] proto: Result<&[u8]>, length: usize, status: StatusOut) {
        Attr::Shape(decode("TensorShapeProto", proto?)?)
    }
    TF_SetAttrTensorShapeProtoList: Description =>
    (#[length(count, lengths)] protos: Result<Vec<&[u8]>>, lengths: *const usize, count: i32, status: StatusOut) {
        let shapes = protos?.into_iter().map(|proto| decode("TensorShapeProto", proto)).try_collect()?;
        list(|list| list.shape = shapes)
    }
    TF_SetAttrTensor: Description, TFE_OpSetAttrTensor: Op => (tensor: Result<&Tensor>, status: StatusOut) {
        Attr::Tensor(tensor?.to_proto()?.into())
    }
    TF_SetAttrTensorList: Description =>
    (#[length(count)] tensors: Result<Vec<&Tensor>>, count: i32, status: StatusOut) {
        let tensors = tensors?.into_iter().map(Tensor::to_proto).try_collect()?;
        list(|list| list.tensor = tensors)
    }
    TF_SetAttrValueProto: Description, TFE_OpSetAttrValueProto: Op =>
    (#[length(length)] proto: Result<&[u8]>, length: usize, status: StatusOut) {
        decode::<AttrValue>("AttrValue", proto?)?.value.unwrap_or_else(|| list(|_| ()))
    }
}

fn shape_list(shapes: Vec<Option<&[i64]>>) -> Attr {
    list(|list| list.shape.extend(shapes.into_iter().map(attrs::shape)))
}
