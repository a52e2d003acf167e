//! Ops that measure, cut, match or change each string.

use crate::ops::prelude::*;
use tfuse_host::strings::{ChangeCase, FullMatch, ReplaceMatches, SplitStrings, StringLength, Strip, Substring, Unit};
use tfuse_tensor::Bytes;

fn unit(cx: &Import) -> Result<Unit> {
    cx.choice("unit", &[("BYTE", Unit::Byte), ("UTF8_CHAR", Unit::Character)])
}

#[tf_op("StringLength")]
fn length(cx: &Import, strings: Value) -> Result<Value> {
    cx.host(StringLength { unit: unit(cx)? }, &[strings], cx.ty(strings).with_dtype(DType::I32))
}

#[tf_op("Substr")]
fn substring(cx: &Import, strings: Value, positions: Value, lengths: Value) -> Result<Value> {
    let ty = match (cx.ty(strings).shape, cx.ty(positions).shape) {
        (Some(shape), Some(other)) => Type::new(DType::String, cx.common_shape(&[&shape, &other])?),
        _ => Type::unranked(DType::String),
    };
    cx.host(Substring { unit: unit(cx)? }, &[strings, positions, lengths], ty)
}

#[tf_op("StringStrip")]
fn strip(cx: &Import, strings: Value) -> Result<Value> {
    cx.host(Strip, &[strings], cx.ty(strings))
}

#[tf_op("StringLower", "StringUpper")]
fn change_case(cx: &Import, strings: Value) -> Result<Value> {
    let is_utf8 = cx.choice("encoding", &[("utf-8", true), ("", false)])?;
    cx.host(ChangeCase { to_upper: cx.op_name() == "StringUpper", is_utf8 }, &[strings], cx.ty(strings))
}

/// An input of the op, which its `Static` form has as an attribute.
fn input_or_attr(cx: &Import, input: Option<Value>, name: &'static str) -> Result<Value> {
    input.map_or_else(|| cx.literal(Tensor::scalar(cx.attr::<Bytes>(name)?)), Ok)
}

#[tf_op("RegexFullMatch", "StaticRegexFullMatch")]
fn full_match(cx: &Import, strings: Value, pattern: Option<Value>) -> Result<Value> {
    let inputs = [strings, input_or_attr(cx, pattern, "pattern")?];
    cx.host(FullMatch::default(), &inputs, cx.ty(strings).with_dtype(DType::Bool))
}

#[tf_op("RegexReplace", "StaticRegexReplace")]
fn replace(cx: &Import, strings: Value, pattern: Option<Value>, rewrite: Option<Value>) -> Result<Value> {
    let inputs = [strings, input_or_attr(cx, pattern, "pattern")?, input_or_attr(cx, rewrite, "rewrite")?];
    cx.host(ReplaceMatches::new(cx.attr("replace_global")?), &inputs, cx.ty(strings))
}

fn split(cx: &Import, op: SplitStrings, inputs: [Value; 2]) -> Result<Vec<Value>> {
    let count = cx.fresh_dim();
    let indices = Type::new(DType::I64, [count.clone(), 2.into()]);
    cx.host_multi(op, &inputs, vec![indices, Type::new(DType::String, [count]), Type::new(DType::I64, [2])])
}

#[tf_op("StringSplit")]
fn split_at_bytes(cx: &Import, strings: Value, delimiters: Value) -> Result<Vec<Value>> {
    split(cx, SplitStrings::AtBytes { skip_empty: cx.attr("skip_empty")? }, [strings, delimiters])
}

#[tf_op("StringSplitV2")]
fn split_at_string(cx: &Import, strings: Value, separator: Value) -> Result<Vec<Value>> {
    let limit = usize::try_from(cx.attr::<i64>("maxsplit")?).unwrap_or(usize::MAX);
    split(cx, SplitStrings::AtString { limit }, [strings, separator])
}
