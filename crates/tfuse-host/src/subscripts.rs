//! The subscripts of a strided slice.

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_tensor::{Result, ensure};

/// The masks have 32 bits, and one is kept for an ellipsis at the end.
const MAX_SUBSCRIPTS: usize = 31;

/// One of the items between the brackets of `x[..]`.
pub enum Subscript<Bound> {
    Ellipsis,
    NewAxis,
    Index(Bound),
    Span { begin: Option<Bound>, end: Option<Bound>, step: i64 },
}

impl<Bound> Subscript<Bound> {
    pub fn names_an_axis(&self) -> bool {
        matches!(self, Self::Index(_) | Self::Span { .. })
    }
}

/// Each has a bit for each subscript.
#[derive(Debug, Serialize, Deserialize)]
pub struct SliceMasks {
    pub no_begin: i64,
    pub no_end: i64,
    pub ellipsis: i64,
    pub new_axis: i64,
    pub shrink: i64,
}

impl SliceMasks {
    /// The result has exactly one ellipsis.
    pub fn decode<Bound: Clone>(&self, begin: &[Bound], end: &[Bound], steps: &[i64]) -> Result<Vec<Subscript<Bound>>> {
        let count = steps.len();
        ensure!(begin.len() == count && end.len() == count, "begin, end and strides must be equally long");
        ensure!(count <= MAX_SUBSCRIPTS, "a slice has at most {MAX_SUBSCRIPTS} indices, not {count}");
        ensure!(self.ellipsis.count_ones() <= 1, "a slice may have only one ellipsis");
        let decode = |(bit, begin, end, &step): (usize, &Bound, &Bound, &i64)| {
            let has = |mask: i64| mask >> bit & 1 == 1;
            Ok(if has(self.ellipsis) {
                Subscript::Ellipsis
            } else if has(self.new_axis) {
                Subscript::NewAxis
            } else if has(self.shrink) {
                ensure!(step > 0, "a single index cannot have the step {step}");
                Subscript::Index(begin.clone())
            } else {
                ensure!(step != 0, "a slice's step must not be 0");
                let bound = |mask, bound: &Bound| (!has(mask)).then(|| bound.clone());
                Subscript::Span { begin: bound(self.no_begin, begin), end: bound(self.no_end, end), step }
            })
        };
        let mut subscripts: Vec<_> = izip!(0.., begin, end, steps).map(decode).try_collect()?;
        if !subscripts.iter().any(|subscript| matches!(subscript, Subscript::Ellipsis)) {
            subscripts.push(Subscript::Ellipsis);
        }
        Ok(subscripts)
    }
}
