//! What each core op requires of dimensions, beyond what its type says.

use super::Builder;
use crate::{Check, Op, Value};
use std::slice::from_ref;
use tfuse_tensor::{Dim, Result};

impl Builder {
    pub(super) fn check_requirements(&self, op: &Op, inputs: &[Value]) -> Result<()> {
        let input = || self.shape(inputs[0]);
        match op {
            Op::Iota(_, size) => self.require_sizes(from_ref(size)),
            Op::Reshape(shape) => {
                self.require_sizes(shape)?;
                let from = input()?;
                let (before, after): (Dim, Dim) = (from.iter().product(), shape.iter().product());
                self.require_equal(&before, &after, "cannot reshape [] to []", &[&from, shape])
            }
            Op::Broadcast(shape) => {
                self.require_sizes(shape)?;
                let from = input()?;
                from.iter().rev().zip(shape.iter().rev()).filter(|(own, to)| own != to).try_for_each(|(own, to)| {
                    let margin = Check::equality(own, to).at_least(Check::equality(own, &Dim::ONE));
                    self.require(margin, "cannot broadcast [] to []", &[&from, shape])
                })
            }
            Op::Slice(ranges) => ranges.iter().zip(input()?.iter()).try_for_each(|(range, dim)| {
                let last = &range.start + (&range.size - 1) * range.step;
                let (low, high) = if range.step > 0 { (&range.start, &last) } else { (&last, &range.start) };
                // An empty range may start anywhere.
                let margin = (&range.size - 1).if_negative(&range.size, low.at_most(dim - high - 1));
                let shown = [&range.size, &range.start, dim].map(from_ref);
                self.require(margin, "cannot take {} elements from position {} of an axis of size {}", &shown)
            }),
            Op::Pad(amounts) => amounts.iter().flatten().try_for_each(|amount| {
                self.require(amount.clone(), "cannot pad by a negative amount: {}", &[from_ref(amount)])
            }),
            Op::Conv(crate::Conv { windows, .. })
            | Op::ConvTranspose(crate::Conv { windows, .. })
            | Op::Pool(_, windows) => windows.iter().try_for_each(|window| {
                let shown = [&input()?[..], &[window.span()]];
                self.require(window.output.clone(), "an input of shape [] is too small for a window of {}", &shown)
            }),
            _ => Ok(()),
        }
    }

    pub fn require_sizes(&self, shape: &[Dim]) -> Result<()> {
        shape.iter().try_for_each(|dim| self.require(dim.clone(), "the shape [] has a negative size", &[shape]))
    }
}
