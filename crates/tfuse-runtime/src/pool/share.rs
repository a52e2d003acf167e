//! One participant's contiguous part of a launch's tasks.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The unclaimed units, as a range packed into one word. The owner claims from the front and thieves from the back,
/// so that from launch to launch most units stay with the same thread.
#[derive(Default)]
pub(super) struct Share(AtomicU64);

/// The bounds on one claim, in units.
#[derive(Clone, Copy)]
pub(super) struct Claims {
    pub(super) least: u32,
    pub(super) most: u32,
}

impl Share {
    pub(super) fn set(&self, units: Range<u32>) {
        self.0.store(pack(units), Relaxed);
    }

    /// Claims half of what is left, so that claims are few and the last ones short.
    pub(super) fn claim(&self, claims: Claims, is_owner: bool) -> Option<Range<u32>> {
        let mut claimed = 0..0;
        let rest = |word: u64| {
            let (start, end) = ((word >> 32) as u32, word as u32);
            let count = ((end - start) / 2).clamp(claims.least, claims.most).min(end - start);
            let rest;
            (claimed, rest) = if is_owner {
                (start..start + count, start + count..end)
            } else {
                (end - count..end, start..end - count)
            };
            (count > 0).then(|| pack(rest))
        };
        self.0.fetch_update(Relaxed, Relaxed, rest).ok().map(|_| claimed)
    }
}

fn pack(units: Range<u32>) -> u64 {
    u64::from(units.start) << 32 | u64::from(units.end)
}
