//! Ops on strings.

mod edit;
mod encoding;
mod join;
mod patterns;
mod printf;
mod re2;
mod scripts;
mod split;
mod summary;
mod unicode;
mod writer;

pub use edit::{ChangeCase, StringLength, Strip, Substring, Unit};
pub use encoding::{ByteOrder, Encoding, OutputEncoding};
pub use join::{JoinStrings, NGrams, ReduceJoin, SegmentJoin};
pub use patterns::{FullMatch, ReplaceMatches};
pub use printf::{AsString, Flag, Notation};
pub use scripts::UnicodeScript;
pub use split::SplitStrings;
pub use summary::FormatTensors;
pub use unicode::{DecodeUnicode, EncodeUnicode, OnError, Repair, Transcode};
pub(crate) use writer::{Excerpt, StringWriter};

use crate::arguments;
use tfuse_eval::Meter;
use tfuse_tensor::{Budget, Bytes, Element, Error, Result, Tensor, ensure};

fn at_element(error: Error, position: usize) -> Error {
    error.at(format_args!("element {position}"))
}

/// One element for each string, under the same shape.
pub(crate) fn map_strings<T: Element>(
    strings: &Tensor,
    budget: &Budget,
    mut convert: impl FnMut(&Bytes) -> Result<T>,
) -> Result<Tensor> {
    let (mut meter, mut elements) = (Meter::new(budget), Vec::with_capacity(strings.len()));
    for (position, string) in strings.as_slice::<Bytes>()?.iter().enumerate() {
        meter.spend(string.len() + 1)?;
        elements.push(convert(string).map_err(|error| at_element(error, position))?);
    }
    Tensor::new(strings.shape(), elements)
}

/// `what` names the input for the error.
pub(crate) fn scalar_string<'a>(tensor: &'a Tensor, what: &str) -> Result<&'a Bytes> {
    ensure!(tensor.rank() == 0, "{what} must be a scalar, not of shape {:?}", tensor.shape());
    tensor.item()
}

/// The whole of an op from one tensor of strings to another.
pub(crate) fn rewrite_strings(
    inputs: Vec<Tensor>,
    budget: &Budget,
    mut write: impl FnMut(&[u8], &mut StringWriter) -> Result<()>,
) -> Result<Vec<Tensor>> {
    let [strings] = arguments(inputs)?;
    let elements = strings.as_slice::<Bytes>()?;
    Ok(vec![StringWriter::map(strings.shape(), elements, budget, |string, writer| write(string, writer))?])
}

/// As C's `isspace`, which unlike Rust's test includes the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn trim_start(string: &[u8]) -> &[u8] {
    &string[string.iter().take_while(|&&byte| is_space(byte)).count()..]
}

pub(crate) fn trim(string: &[u8]) -> &[u8] {
    trim_start(&string[..string.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1)])
}
