//! Ops that write into a tensor at places that are data.

mod indexed;
mod partition;
mod strided;

pub use strided::slice_update;

use crate::import::Import;
use tfuse_host::scatter::Combine;

/// The way of combining that the op's name spells out, as in `TensorScatterAdd` or `SegmentProdV2`.
pub fn combine_named_by(cx: &Import) -> Combine {
    use Combine::{Add, Div, Max, Min, Mul, Sub, Update};
    let words = [("Add", Add), ("Sum", Add), ("Mean", Add), ("Sub", Sub), ("Mul", Mul), ("Prod", Mul), ("Div", Div)];
    let mut words = words.into_iter().chain([("Min", Min), ("Max", Max)]);
    words.find(|(word, _)| cx.op_name().contains(word)).map_or(Update, |(_, combine)| combine)
}

/// Whether an index that is out of range is passed over, rather than refused.
pub fn skips_bad_indices(cx: &Import) -> tfuse_tensor::Result<bool> {
    cx.choice("bad_indices_policy", &[("", false), ("DEFAULT", false), ("ERROR", false), ("IGNORE", true)])
}
