//! `tfuse bench`.

use crate::inputs::InputOptions;
use crate::inputs::generate::generate;
use crate::model::ModelOptions;
use crate::terminal::{self, escaped};
use anyhow::{Context, Result};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};
use tfuse::{Model, Tensor, TensorInfo};

/// Enough for the 99th percentile, and too few to show in the peak memory.
const MAX_SAMPLES: usize = 20_000;

/// Measure a model's load time, latency and memory. Inputs that are not given are generated
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfuse bench examples/digits/model --batch-size 32 --threads 1")]
pub struct Bench {
    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    inputs: InputOptions,

    /// The first dimension of generated inputs, where the model leaves it open [default: as the given inputs, or 1]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,

    /// How long to measure, after a warm-up of a tenth of that
    #[arg(long, value_name = "S", default_value = "3", value_parser = seconds)]
    seconds: Duration,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let given = self.inputs.open()?;
        let start = Instant::now();
        let model = self.model.load(&given.names())?;
        let load = start.elapsed();

        let mut inputs = given.read(&model)?;
        let given_count = inputs.len();
        inputs.extend(self.generate_rest(&model, &inputs)?);
        let call = || {
            let start = Instant::now();
            model.run(inputs.iter().map(|(name, tensor)| (name, tensor)))?;
            Ok(start.elapsed())
        };
        let first = if inputs.len() > given_count {
            call().context("the model refused the generated inputs, so give real ones with --input")?
        } else {
            call()?
        };
        Latencies::measure(self.seconds / 10, call)?;
        let latencies = Latencies::measure(self.seconds, call)?;

        let mut rows = Vec::new();
        for (position, (name, tensor)) in inputs.iter().enumerate() {
            let origin = if position < given_count { "given" } else { "generated" };
            rows.push(("input", format!("{}: {}{:?}, {origin}", escaped(name), tensor.dtype(), tensor.shape())));
        }
        rows.extend([("load", time(load)), ("first call", time(first))]);
        rows.extend(latencies.rows());
        rows.extend(peak_memory_mib().map(|mib| ("peak memory", format!("{mib:.1} MiB"))));
        terminal::print(|out| rows.iter().try_for_each(|(label, value)| writeln!(out, "{label:<13}{value}")))
    }

    fn generate_rest(&self, model: &Model, given: &[(String, Tensor)]) -> Result<Vec<(String, Tensor)>> {
        let has_batch = |input: &&TensorInfo| matches!(input.shape(), Some([None, ..]));
        let find = |input: &TensorInfo| given.iter().find(|(name, _)| name == input.name());
        let rest = model.inputs().iter().filter(|input| !input.is_optional() && find(input).is_none());
        if self.batch_size.is_some() && !rest.clone().any(|input| has_batch(&input)) {
            terminal::note("--batch-size has no effect, since no generated input has an open first dimension");
        }
        let given_size = model.inputs().iter().filter(has_batch).find_map(|input| find(input)?.1.shape().first());
        let batch_size = self.batch_size.map(usize::from).or(given_size.copied()).unwrap_or(1);
        rest.map(|input| Ok((input.name().to_owned(), generate(input, batch_size)?))).collect()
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

/// The most that the process has had resident, on systems that tell.
fn peak_memory_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}
