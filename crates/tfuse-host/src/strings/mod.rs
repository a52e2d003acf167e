//! Ops on strings.

mod writer;

pub(crate) use writer::{Excerpt, StringWriter};

use tfuse_eval::Meter;
use tfuse_tensor::{Budget, Bytes, Element, Error, Result, Tensor, ensure};

pub(crate) fn at_element(error: Error, position: usize) -> Error {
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

/// Where each row of a ragged tensor starts among its `count` values, and where the last one ends.
pub(crate) fn row_splits(splits: &Tensor, count: usize) -> Result<Vec<usize>> {
    ensure!(splits.rank() == 1, "row splits must be a vector, not of shape {:?}", splits.shape());
    let splits = splits.to_integers()?;
    let spans = splits.first() == Some(&0) && splits.last() == Some(&(count as i64));
    ensure!(spans && splits.is_sorted(), "row splits must rise from 0 to the number of values, {count}");
    Ok(splits.into_iter().map(|split| split as usize).collect())
}
