//! Gives each inner buffer an offset in the arena, so that buffers that are live together lie apart.

use super::aligned_total;
use crate::ALIGNMENT;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tfuse_tensor::Result;

/// How many of the latest gaps are taken to be still in the cache.
const WARM_GAPS: usize = 4;

/// A warm gap is preferred to the tightest one while it is at most this many times as long.
const WARM_SLACK: usize = 2;

/// A buffer that is live from its first launch to its last, both included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lifetime {
    pub(crate) first: usize,
    pub(crate) last: usize,
    pub(crate) bytes: usize,
}

/// Each buffer's offset, and the arena's length.
pub(crate) fn lay_out(buffers: &[Lifetime]) -> Result<(Vec<usize>, usize)> {
    // No offset below can pass this total, so none overflows.
    aligned_total(buffers.iter().map(|buffer| buffer.bytes))?;
    let length = |index: usize| buffers[index].bytes.next_multiple_of(ALIGNMENT);
    let mut births: Vec<usize> = (0..buffers.len()).filter(|&index| length(index) > 0).collect();
    let mut deaths = births.clone();
    // Of those born together, the longest lived go lowest, so that the others leave one gap.
    births.sort_by_key(|&index| (buffers[index].first, Reverse((buffers[index].last, length(index)))));
    deaths.sort_by_key(|&index| buffers[index].last);

    let (mut arena, mut offsets) = (Arena::default(), vec![0; buffers.len()]);
    let mut deaths = deaths.into_iter().peekable();
    for index in births {
        while let Some(dead) = deaths.next_if(|&dead| buffers[dead].last < buffers[index].first) {
            arena.free(offsets[dead], length(dead));
        }
        offsets[index] = arena.allocate(length(index));
    }
    Ok((offsets, arena.end))
}

#[derive(Default)]
struct Arena {
    end: usize,
    /// The length of the gap at each offset. No two gaps touch.
    gaps: BTreeMap<usize, usize>,
    /// The same gaps, as `(length, offset)`.
    by_length: BTreeSet<(usize, usize)>,
    /// The offsets of the gaps that freeing made, latest last. Some may be gone.
    freed: Vec<usize>,
}

impl Arena {
    fn allocate(&mut self, length: usize) -> usize {
        let offset = self.choose_gap(length).or_else(|| self.gap_that_ends_at(self.end)).unwrap_or(self.end);
        let gap = self.remove_gap(offset);
        if gap > length {
            self.add_gap(offset + length, gap - length);
        }
        self.end = self.end.max(offset + length);
        offset
    }

    fn choose_gap(&self, length: usize) -> Option<usize> {
        let &(tightest, offset) = self.by_length.range((length, 0)..).next()?;
        let suits = |gap: &usize| (length..=tightest.saturating_mul(WARM_SLACK)).contains(gap);
        let mut warm = self.freed.iter().rev().take(WARM_GAPS).copied();
        Some(warm.find(|offset| self.gaps.get(offset).is_some_and(suits)).unwrap_or(offset))
    }

    fn free(&mut self, offset: usize, length: usize) {
        let start = self.gap_that_ends_at(offset).unwrap_or(offset);
        let merged = self.remove_gap(start) + length + self.remove_gap(offset + length);
        self.add_gap(start, merged);
        self.freed.push(start);
    }

    fn gap_that_ends_at(&self, end: usize) -> Option<usize> {
        let (&offset, &length) = self.gaps.range(..end).next_back()?;
        (offset + length == end).then_some(offset)
    }

    fn add_gap(&mut self, offset: usize, length: usize) {
        self.gaps.insert(offset, length);
        self.by_length.insert((length, offset));
    }

    /// The length of the gap that was there, or 0.
    fn remove_gap(&mut self, offset: usize) -> usize {
        let length = self.gaps.remove(&offset).unwrap_or(0);
        self.by_length.remove(&(length, offset));
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_buffers_lie_apart_in_little_more_than_they_need() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let buffer = |_| {
                let (first, scale) = (random.usize(..40), random.u32(1..16));
                Lifetime { first, last: first + random.usize(..6), bytes: random.usize(..1 << scale) }
            };
            let buffers: Vec<_> = (0..60).map(buffer).collect();
            let (offsets, end) = lay_out(&buffers).unwrap();
            let mut peak = 0;
            for launch in 0..46 {
                let live = buffers.iter().zip(&offsets).filter(|(b, _)| (b.first..=b.last).contains(&launch));
                let mut spans: Vec<_> = live.filter(|(b, _)| b.bytes > 0).map(|(b, &at)| (at, at + b.bytes)).collect();
                spans.sort_unstable();
                assert!(spans.windows(2).all(|pair| pair[0].1 <= pair[1].0), "seed {seed}");
                assert!(spans.iter().all(|span| span.0 % ALIGNMENT == 0 && span.1 <= end), "seed {seed}");
                peak = peak.max(aligned_total(spans.iter().map(|span| span.1 - span.0)).unwrap());
            }
            assert!(end <= 2 * peak, "seed {seed}: {end} bytes for {peak}");
        }
    }

    #[test]
    fn a_long_chain_needs_two_buffers() {
        let chain: Vec<_> = (0..100_000).map(|first| Lifetime { first, last: first + 1, bytes: 1000 }).collect();
        assert_eq!(lay_out(&chain).unwrap().1, 2048);
    }

    #[test]
    fn the_latest_gap_is_used_first() {
        let lifetimes = [(0, 2), (1, 9), (2, 3), (4, 9)].map(|(first, last)| Lifetime { first, last, bytes: 64 });
        assert_eq!(lay_out(&lifetimes).unwrap().0, [0, 64, 128, 128]);
    }
}
