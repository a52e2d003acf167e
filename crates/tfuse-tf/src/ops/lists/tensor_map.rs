//! The `TensorMap` ops.

use crate::ops::prelude::*;
use tfuse_host::tensor_maps::{EmptyMap, MapErase, MapHasKey, MapInsert, MapKeys, MapLookup, MapSize};

#[tf_op("EmptyTensorMap")]
fn empty(cx: &Import) -> Result<Value> {
    cx.host(EmptyMap, &[], Type::scalar(DType::Variant))
}

#[tf_op("TensorMapInsert")]
fn insert(cx: &Import, map: Value, key: Value, value: Value) -> Result<Value> {
    cx.host(MapInsert, &[map, key, value], Type::scalar(DType::Variant))
}

#[tf_op("TensorMapErase", ignores = ["value_dtype"])]
fn erase(cx: &Import, map: Value, key: Value) -> Result<Value> {
    cx.host(MapErase, &[map, key], Type::scalar(DType::Variant))
}

#[tf_op("TensorMapLookup")]
fn lookup(cx: &Import, map: Value, key: Value) -> Result<Value> {
    cx.host(MapLookup, &[map, key], Type::unranked(cx.attr("value_dtype")?))
}

#[tf_op("TensorMapHasKey")]
fn has_key(cx: &Import, map: Value, key: Value) -> Result<Value> {
    cx.host(MapHasKey, &[map, key], Type::scalar(DType::Bool))
}

#[tf_op("TensorMapSize")]
fn size(cx: &Import, map: Value) -> Result<Value> {
    cx.host(MapSize, &[map], Type::scalar(DType::I32))
}

#[tf_op("TensorMapStackKeys")]
fn stack_keys(cx: &Import, map: Value) -> Result<Value> {
    cx.host(MapKeys, &[map], Type::unranked(cx.attr("key_dtype")?))
}
