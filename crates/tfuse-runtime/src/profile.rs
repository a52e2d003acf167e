//! Where a call's time goes.

use crate::{Kernel, Launch};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use tfuse_tensor::Dim;

/// All the runs of one launch or host step during a call.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    pub label: String,
    /// The kernel's name, or `None` for a host step.
    pub kernel: Option<String>,
    /// The nodes behind a launch.
    pub nodes: Vec<String>,
    /// As the calling thread saw it.
    pub time: Duration,
    pub runs: u64,
    /// The launch's own figures, summed over its runs.
    pub estimated_cycles: u64,
    pub flops: u64,
    pub bytes: u64,
}

/// A step of a plan that takes time.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Host(usize),
    Launch { segment: usize, launch: usize },
}

/// Timings in the order of their first runs, and each site's position among them.
#[derive(Default)]
pub(crate) struct Profile(Mutex<(Vec<Timing>, FxHashMap<Site, usize>)>);

impl Profile {
    /// Counts a host step that has just ended.
    pub(crate) fn record_host(&self, start: Instant, site: Site, label: &str) {
        self.record(Some(start), site, || Timing { label: label.into(), ..Timing::default() }, [0; 3]);
    }

    /// Counts a launch that has just ended. Only the calling thread gives a start.
    pub(crate) fn record_launch(
        &self,
        start: Option<Instant>,
        site: Site,
        launch: &Launch,
        kernel: &Kernel,
        symbols: &[i64],
    ) {
        let (label, nodes) = (&launch.label, &launch.nodes);
        let new = || Timing {
            label: label.clone(),
            kernel: Some(kernel.name.clone()),
            nodes: nodes.clone(),
            ..Timing::default()
        };
        let figure = |dim: &Dim| dim.evaluate_size(symbols).unwrap_or(0) as u64;
        self.record(start, site, new, [&launch.cycles, &launch.flops, &launch.bytes].map(figure));
    }

    fn record(&self, start: Option<Instant>, site: Site, new: impl FnOnce() -> Timing, figures: [u64; 3]) {
        let time = start.map(|start| start.elapsed()).unwrap_or_default();
        let (timings, positions) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = *positions.entry(site).or_insert_with(|| {
            timings.push(new());
            timings.len() - 1
        });
        let timing = &mut timings[position];
        timing.time += time;
        timing.runs += 1;
        let sums = [&mut timing.estimated_cycles, &mut timing.flops, &mut timing.bytes];
        sums.into_iter().zip(figures).for_each(|(sum, figure)| *sum = sum.saturating_add(figure));
    }

    pub(crate) fn finish(self) -> Vec<Timing> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).0
    }
}
