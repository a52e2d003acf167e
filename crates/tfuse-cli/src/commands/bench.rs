//! `tfuse bench`.

use super::workload::Workload;
use crate::terminal::{self, escaped};
use anyhow::Result;
use std::time::{Duration, Instant};

/// Enough for the 99th percentile, and too few to show in the peak memory.
const MAX_SAMPLES: usize = 20_000;

/// Measure a model's load time, latency and memory. Inputs that are not given are generated
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfuse bench examples/digits/model --batch-size 32 --threads 1")]
pub struct Bench {
    #[command(flatten)]
    workload: Workload,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let loaded = self.workload.load()?;
        let first = loaded.first_call()?;
        Latencies::measure(self.workload.seconds / 10, || loaded.call())?;
        let latencies = Latencies::measure(self.workload.seconds, || loaded.call())?;

        let mut rows = Vec::new();
        for (position, (name, tensor)) in loaded.inputs.iter().enumerate() {
            let origin = if position < loaded.given_count { "given" } else { "generated" };
            rows.push(("input", format!("{}: {}{:?}, {origin}", escaped(name), tensor.dtype(), tensor.shape())));
        }
        rows.extend([("load", time(loaded.load_time)), ("first call", time(first))]);
        rows.extend(latencies.rows());
        rows.extend(
            tfuse::internal::peak_memory().map(|bytes| ("peak memory", format!("{:.1} MiB", bytes as f64 / 1048576.0))),
        );
        terminal::print(|out| rows.iter().try_for_each(|(label, value)| writeln!(out, "{label:<13}{value}")))
    }
}

struct Latencies {
    calls: usize,
    total: Duration,
    slowest: Duration,
    /// A uniform sample of the calls, sorted.
    samples: Vec<Duration>,
}

impl Latencies {
    /// Makes at least one call.
    fn measure(duration: Duration, call: impl Fn() -> Result<Duration>) -> Result<Self> {
        let mut seen = Self { calls: 0, total: Duration::ZERO, slowest: Duration::ZERO, samples: Vec::new() };
        let start = Instant::now();
        while seen.calls == 0 || start.elapsed() < duration {
            let latency = call()?;
            seen.calls += 1;
            seen.total += latency;
            seen.slowest = seen.slowest.max(latency);
            if seen.calls <= MAX_SAMPLES {
                seen.samples.push(latency);
            } else if let Some(sample) = seen.samples.get_mut(fastrand::usize(..seen.calls)) {
                *sample = latency;
            }
        }
        seen.samples.sort_unstable();
        Ok(seen)
    }

    fn rows(&self) -> [(&'static str, String); 6] {
        let percentile = |percent: usize| time(self.samples[(self.samples.len() * percent).div_ceil(100) - 1]);
        [
            ("calls", self.calls.to_string()),
            ("latency mean", time(self.total.div_f64(self.calls as f64))),
            ("latency p50", percentile(50)),
            ("latency p90", percentile(90)),
            ("latency p99", percentile(99)),
            ("latency max", time(self.slowest)),
        ]
    }
}

fn time(duration: Duration) -> String {
    format!("{:.4} ms", duration.as_secs_f64() * 1e3)
}
