//! Conversions between dtypes.

use crate::ops::prelude::*;

#[tf_op("Cast")]
fn cast(cx: &Import, x: Value) -> Result<Value> {
    cx.cast(x, cx.output_dtype(0)?)
}
