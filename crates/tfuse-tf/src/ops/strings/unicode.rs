//! Ops between encoded strings and code points.

use crate::ops::array::with_rank;
use crate::ops::prelude::*;
use tfuse_host::strings::{DecodeUnicode, EncodeUnicode, Transcode, UnicodeScript};
use tfuse_host::strings::{Encoding, OnError, OutputEncoding, Repair};
use tfuse_tensor::Dim;

fn repair(cx: &Import) -> Result<Repair> {
    let modes = [("strict", OnError::Fail), ("replace", OnError::Replace), ("ignore", OnError::Ignore)];
    let code: i64 = cx.attr("replacement_char")?;
    let Some(replacement) = u32::try_from(code).ok().and_then(char::from_u32) else {
        bail!("the replacement {code} is not a character");
    };
    let includes_controls = cx.attr_or("replace_control_characters", false)?;
    Ok(Repair { on_error: cx.choice("errors", &modes)?, replacement, includes_controls })
}

fn input_encoding(cx: &Import) -> Result<Encoding> {
    Encoding::named(&cx.attr::<String>("input_encoding")?)
}

fn output_encoding(cx: &Import) -> Result<OutputEncoding> {
    use OutputEncoding::{Utf8, Utf16, Utf32};
    cx.choice("output_encoding", &[("UTF-8", Utf8), ("UTF-16-BE", Utf16), ("UTF-32-BE", Utf32)])
}

#[tf_op("UnicodeDecodeWithOffsets", "UnicodeDecode")]
fn decode(cx: &Import, strings: Value) -> Result<Vec<Value>> {
    let (splits, with_offsets) = (cx.output_dtype(0)?, cx.op_name() == "UnicodeDecodeWithOffsets");
    let split_count = cx.ty(strings).shape.map_or_else(|| cx.fresh_dim(), |shape| shape.iter().product::<Dim>() + 1);
    let codes = Type::new(DType::I32, cx.fresh_shape(1));
    let offsets = with_offsets.then(|| codes.with_dtype(DType::I64));
    let types = [Type::new(splits, [split_count]), codes].into_iter().chain(offsets).collect();
    let op = DecodeUnicode { encoding: input_encoding(cx)?, repair: repair(cx)?, splits, with_offsets };
    cx.host_multi(op, &[strings], types)
}

#[tf_op("UnicodeEncode")]
fn encode(cx: &Import, codes: Value, splits: Value) -> Result<Value> {
    let splits = with_rank(cx, splits, 1)?;
    let [split_count] = cx.shape_of_rank(splits)?;
    let op = EncodeUnicode { encoding: output_encoding(cx)?, repair: repair(cx)? };
    let rows = split_count - 1;
    cx.require(rows.clone(), "the row splits are empty", &[])?;
    cx.host(op, &[codes, splits], Type::new(DType::String, [rows]))
}

#[tf_op("UnicodeTranscode")]
fn transcode(cx: &Import, strings: Value) -> Result<Value> {
    let op = Transcode { from: input_encoding(cx)?, to: output_encoding(cx)?, repair: repair(cx)? };
    cx.host(op, &[strings], cx.ty(strings))
}

#[tf_op("UnicodeScript")]
fn script(cx: &Import, codes: Value) -> Result<Value> {
    cx.host(UnicodeScript, &[codes], cx.ty(codes))
}
