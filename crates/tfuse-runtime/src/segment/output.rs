//! The memory into which kernels write a segment's outputs.

use super::binding::BoundOutput;
use crate::executable::Call;
use crate::memory::{Loan, Region};
use tfuse_tensor::{Bytes, Result, Tensor, dispatch};

/// From this size on, zeroing and first touches cost more than a trip to the free list.
const LENT_BYTES: usize = 64 << 10;

pub(super) enum Output {
    /// An ordinary tensor, which a host step can go on to change in place.
    Small(Tensor),
    /// Aligned, and not zeroed again.
    Large(Loan),
    /// Where the caller wants a result.
    Given(Region),
}

impl Output {
    /// The memory, and its address, which moving it does not change.
    pub(super) fn new(bound: &BoundOutput, call: &Call) -> Result<(Self, usize)> {
        if let Some(region) = call.memory.destination(bound.slot, bound.bytes, &call.executable.plan.body.results) {
            return Ok((Self::Given(region), region.address()));
        }
        if bound.bytes >= LENT_BYTES {
            let mut loan = Loan::lasting(bound.bytes)?;
            let address = loan.as_mut().as_mut_ptr().expose_provenance();
            return Ok((Self::Large(loan), address));
        }
        let mut tensor = Tensor::zeros(bound.dtype, &bound.shape)?;
        let address = dispatch!(plain, bound.dtype, T => tensor.as_slice_mut::<T>()?.as_mut_ptr().expose_provenance());
        Ok((Self::Small(tensor), address))
    }

    pub(super) fn finish(self, bound: &BoundOutput) -> Result<Tensor> {
        match self {
            Self::Small(tensor) => Ok(tensor),
            Self::Large(loan) => Tensor::from_memory(bound.dtype, &bound.shape, loan),
            Self::Given(region) => Tensor::from_shared(bound.dtype, &bound.shape, Bytes::from_owner(region)),
        }
    }
}
