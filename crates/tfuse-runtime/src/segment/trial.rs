//! Whether a short segment gains from more threads. That depends on how far apart the cores are, which changes as the
//! system moves threads, so both ways are timed now and then. The answers are the same either way.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// With more work than this to share, it always pays.
const SHORT_CYCLES: u64 = 1_000_000;
/// Each round of calls starts with some that are timed alone, and then some together, of which the first wake workers.
const ROUND_CALLS: u64 = 1024;
const ALONE_CALLS: u64 = 6;
const TRIAL_CALLS: u64 = ALONE_CALLS + 18;
/// What sharing must save to be worth a second core, as a part of the time.
const LEAST_GAIN: u64 = 16;

#[derive(Default)]
pub(super) struct Trial {
    calls: AtomicU64,
    /// This round's least nanoseconds, alone and together.
    least: [AtomicU64; 2],
}

/// How one call is to run.
pub(super) struct Turn {
    pub(super) is_shared: bool,
    started: Option<Instant>,
}

impl Trial {
    pub(super) fn begin(&self, shared_cycles: u64) -> Turn {
        if shared_cycles > SHORT_CYCLES {
            return Turn { is_shared: true, started: None };
        }
        let call = self.calls.fetch_add(1, Relaxed) % ROUND_CALLS;
        if call == 0 {
            self.least.iter().for_each(|least| least.store(u64::MAX, Relaxed));
        }
        if call < TRIAL_CALLS {
            return Turn { is_shared: call >= ALONE_CALLS, started: Some(Instant::now()) };
        }
        let [alone, together] = self.least.each_ref().map(|least| least.load(Relaxed));
        Turn { is_shared: together < alone - alone / LEAST_GAIN, started: None }
    }

    pub(super) fn end(&self, turn: &Turn) {
        turn.started.inspect(|started| self.record(turn, started.elapsed()));
    }

    fn record(&self, turn: &Turn, time: Duration) {
        self.least[usize::from(turn.is_shared)].fetch_min(time.as_nanos() as u64, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_settles_on_the_faster_way() {
        let trial = Trial::default();
        for (together, shared_calls) in
            [(60, ROUND_CALLS - ALONE_CALLS), (99, TRIAL_CALLS - ALONE_CALLS), (70, ROUND_CALLS - ALONE_CALLS)]
        {
            let call = |_: &u64| {
                let turn = trial.begin(SHORT_CYCLES);
                trial.record(&turn, Duration::from_micros(if turn.is_shared { together } else { 100 }));
                turn.is_shared
            };
            assert_eq!((0..ROUND_CALLS).filter(call).count() as u64, shared_calls);
        }
        assert!(trial.begin(SHORT_CYCLES + 1).is_shared);
    }
}
