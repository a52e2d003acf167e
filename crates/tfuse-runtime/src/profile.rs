//! Where a call's time goes.

use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::time::{Duration, Instant};

/// All the runs of one launch or host step during a call.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    pub label: String,
    /// The kernel's name, or `None` for a host step.
    pub kernel: Option<String>,
    pub time: Duration,
    pub runs: u64,
    /// The launch's own estimate, summed over its runs.
    pub estimated_cycles: u64,
}

/// A step of a plan that takes time.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Host(usize),
    Launch { segment: usize, launch: usize },
}

#[derive(Default)]
pub(crate) struct Profile {
    timings: RefCell<Vec<Timing>>,
    positions: RefCell<FxHashMap<Site, usize>>,
}

impl Profile {
    /// Counts a run that has just ended.
    pub(crate) fn record(&self, start: Instant, site: Site, label: &str, kernel: Option<&str>, estimated_cycles: u64) {
        let time = start.elapsed();
        let mut timings = self.timings.borrow_mut();
        let position = *self.positions.borrow_mut().entry(site).or_insert_with(|| {
            timings.push(Timing { label: label.into(), kernel: kernel.map(String::from), ..Timing::default() });
            timings.len() - 1
        });
        let timing = &mut timings[position];
        timing.time += time;
        timing.runs += 1;
        timing.estimated_cycles = timing.estimated_cycles.saturating_add(estimated_cycles);
    }

    pub(crate) fn finish(self) -> Vec<Timing> {
        self.timings.into_inner()
    }
}
