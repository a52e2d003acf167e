//! Ops on strings.

mod edit;
mod format;
mod joins;
mod unicode;

use crate::ops::prelude::*;
use tfuse_tensor::Bytes;

/// A string attribute, which need not be UTF-8.
fn bytes_attr(cx: &Import, name: &'static str) -> Result<Vec<u8>> {
    cx.attr::<Bytes>(name).map(Vec::from)
}
