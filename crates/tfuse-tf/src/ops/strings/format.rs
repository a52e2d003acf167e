//! Ops that write tensors as text.

use super::bytes_attr;
use crate::ops::prelude::*;
use tfuse_host::strings::{AsString, Flag, FormatTensors, Notation};

const FLAGS: [(&str, Option<Flag>); 6] = [
    ("", None),
    (" ", Some(Flag::Space)),
    ("+", Some(Flag::Plus)),
    ("-", Some(Flag::Left)),
    ("0", Some(Flag::Zeros)),
    ("#", Some(Flag::Alternate)),
];

#[tf_op("AsString")]
fn as_string(cx: &Import, x: Value) -> Result<Value> {
    let notation = match (cx.attr("scientific")?, cx.attr("shortest")?) {
        (false, false) => Notation::Fixed,
        (true, false) => Notation::Scientific,
        (false, true) => Notation::General,
        (true, true) => bail!("the notation cannot be both scientific and shortest"),
    };
    let size = |name| cx.attr::<i64>(name).map(|size| usize::try_from(size).ok());
    let (dtype, precision) = (cx.dtype(x), size("precision")?);
    if dtype.is_integer() || dtype == DType::Bool {
        ensure!(notation == Notation::Fixed && precision.is_none(), "{dtype} values take no notation or precision");
    }
    let op = AsString { flag: cx.choice("fill", &FLAGS)?, width: size("width")?.unwrap_or(0), precision, notation };
    cx.host(op, &[x], cx.ty(x).with_dtype(DType::String))
}

#[tf_op("StringFormat")]
fn format(cx: &Import, tensors: &[Value]) -> Result<Value> {
    let shown = usize::try_from(cx.attr::<i64>("summarize")?).unwrap_or(usize::MAX);
    let op = FormatTensors::new(&bytes_attr(cx, "template")?, &bytes_attr(cx, "placeholder")?, shown)?;
    cx.host(op, tensors, Type::scalar(DType::String))
}
