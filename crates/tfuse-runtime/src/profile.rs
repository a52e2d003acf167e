//! Where a call's time goes.

use crate::{Kernel, Launch};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use tfuse_tensor::Dim;

/// All the runs of one launch or host step during a call.
#[derive(Clone, Debug)]
pub struct Timing {
    pub site: Site,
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
    /// The buffers of the arena whose lives start with the launch, as its first run had them.
    pub buffers: Vec<Held>,
}

/// A buffer's place in its segment's arena, with one thread at work.
#[derive(Clone, Debug)]
pub struct Held {
    pub offset: usize,
    pub bytes: usize,
    /// The positions of its first and last launches in the segment.
    pub launches: [usize; 2],
}

impl Timing {
    fn new(site: Site, label: &str) -> Self {
        let (kernel, nodes, time, buffers, runs, estimated_cycles, flops, bytes) = Default::default();
        Self { site, label: label.into(), kernel, nodes, time, runs, estimated_cycles, flops, bytes, buffers }
    }
}

/// A step of a plan that takes time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Host(usize),
    Launch { segment: usize, launch: usize },
}

/// Timings in the order of their first runs, and each site's position among them.
#[derive(Default)]
pub(crate) struct Profile(Mutex<(Vec<Timing>, FxHashMap<Site, usize>)>);

impl Profile {
    /// Counts a host step that has just ended.
    pub(crate) fn record_host(&self, start: Instant, site: Site, label: &str) {
        self.record(Some(start), site, || Timing::new(site, label), [0; 3]);
    }

    /// Counts a launch that has just ended. Only the calling thread gives a start.
    pub(crate) fn record_launch(
        &self,
        start: Option<Instant>,
        site: Site,
        launch: &Launch,
        kernel: &Kernel,
        held: &[Held],
        symbols: &[i64],
    ) {
        let starts_here = |held: &&Held| matches!(site, Site::Launch { launch, .. } if launch == held.launches[0]);
        let new = || Timing {
            kernel: Some(kernel.name.clone()),
            nodes: launch.nodes.clone(),
            buffers: held.iter().filter(starts_here).cloned().collect(),
            ..Timing::new(site, &launch.label)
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
