//! Ops that decode text and bytes.

use crate::ops::prelude::*;
use tfuse_host::parsing::{
    DecodeBase64, DecodeCsv, DecodeJsonExample, DecodeRaw, EncodeBase64, Inflate, StringToNumber,
};
use tfuse_tensor::{Bytes, Dim};

#[tf_op("StringToNumber")]
fn string_to_number(cx: &Import, strings: Value) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    cx.host(StringToNumber { dtype }, &[strings], cx.ty(strings).with_dtype(dtype))
}

#[tf_op("DecodeCSV")]
fn decode_csv(cx: &Import, records: Value, defaults: &[Value]) -> Result<Vec<Value>> {
    let [delimiter] = cx.attr::<Bytes>("field_delim")?[..] else { bail!("the delimiter must be one byte") };
    let selected: Vec<usize> = cx.attr("select_cols")?;
    ensure!(selected.is_sorted_by(|a, b| a < b), "the selected columns {selected:?} are not in rising order");
    let missing = cx.attr::<Bytes>("na_value")?.into();
    let op = DecodeCsv { delimiter, has_quotes: cx.attr("use_quote_delim")?, missing, selected };
    let types = defaults.iter().map(|&default| cx.ty(records).with_dtype(cx.dtype(default)));
    cx.host_multi(op, &[&[records], defaults].concat(), types.collect())
}

#[tf_op("DecodePaddedRaw", "DecodeRaw")]
fn decode_raw(cx: &Import, strings: Value, length: Option<Value>) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    let known_length = length.and_then(|length| cx.as_constant(length)?.to_integer().ok());
    let count = known_length.and_then(|length| usize::try_from(length).ok()?.checked_div(dtype.size()));
    let ty = match cx.ty(strings).shape {
        Some(shape) => Type::new(dtype, shape.iter().cloned().chain([count.map_or_else(|| cx.fresh_dim(), Dim::from)])),
        None => Type::unranked(dtype),
    };
    let inputs: Vec<Value> = [strings].into_iter().chain(length).collect();
    cx.host(DecodeRaw { dtype, is_little_endian: cx.attr("little_endian")? }, &inputs, ty)
}

#[tf_op("DecodeCompressed")]
fn decode_compressed(cx: &Import, strings: Value) -> Result<Value> {
    match cx.choice("compression_type", &[("ZLIB", Some(Inflate::Zlib)), ("GZIP", Some(Inflate::Gzip)), ("", None)])? {
        Some(inflate) => cx.host(inflate, &[strings], cx.ty(strings)),
        None => Ok(strings),
    }
}

#[tf_op("EncodeBase64")]
fn encode_base64(cx: &Import, strings: Value) -> Result<Value> {
    cx.host(EncodeBase64 { pad: cx.attr("pad")? }, &[strings], cx.ty(strings))
}

#[tf_op("DecodeBase64")]
fn decode_base64(cx: &Import, strings: Value) -> Result<Value> {
    cx.host(DecodeBase64, &[strings], cx.ty(strings))
}

#[tf_op("DecodeJSONExample")]
fn decode_json_example(cx: &Import, strings: Value) -> Result<Value> {
    cx.host(DecodeJsonExample, &[strings], cx.ty(strings))
}
