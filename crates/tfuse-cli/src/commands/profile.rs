//! `tfuse profile`.

use super::workload::Workload;
use crate::terminal::{self, escaped};
use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use tfuse::internal::{self, Timing};

/// Show where a call's time goes, kernel by kernel. Inputs that are not given are generated
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfuse profile examples/digits/model --batch-size 32 --threads 1")]
pub struct Profile {
    #[command(flatten)]
    workload: Workload,

    /// Put the slowest steps first, rather than in the order in which they run
    #[arg(long)]
    sort: bool,

    /// Print JSON, with all the nodes behind each kernel
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    /// Absent where no code is generated.
    peak_gflops: Option<f64>,
    peak_gbps: Option<f64>,
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    ms: f64,
    runs: u64,
    gflops: f64,
    gbps: f64,
    /// Absent for a host op.
    kernel: Option<String>,
    label: String,
    nodes: Vec<String>,
}

impl Profile {
    pub fn run(self) -> Result<()> {
        let loaded = self.workload.load()?;
        loaded.first_call()?;
        let profile = || internal::profile(loaded.model.default_signature(), loaded.arguments());
        let mut steps = self.workload.median_timings(profile)?.into_iter().map(Step::of).collect_vec();
        if self.sort {
            steps.sort_by(|a, b| b.ms.total_cmp(&a.ms));
        }
        let peak = internal::peak(&loaded.model)?;
        let peak_gflops = peak.map(|peak| peak.flops_per_second / 1e9);
        let report = Report { peak_gflops, peak_gbps: peak.map(|peak| peak.bytes_per_second / 1e9), steps };
        if self.json { terminal::print_json(&report) } else { terminal::print(|out| report.write(out)) }
    }
}

impl Step {
    fn of(Timing { time, runs, flops, bytes, kernel, label, nodes, .. }: Timing) -> Self {
        let nanoseconds = time.as_nanos().max(1) as f64;
        let [gflops, gbps] = [flops, bytes].map(|count| count as f64 / nanoseconds);
        Self { ms: nanoseconds / 1e6, runs, gflops, gbps, kernel, label, nodes }
    }
}

impl Report {
    fn write(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let total: f64 = self.steps.iter().map(|step| step.ms).sum();
        let width = self.steps.iter().flat_map(|step| &step.kernel).map(String::len).fold("kernel".len(), usize::max);
        writeln!(out, "       ms  share  runs  GFLOP/s  of peak    GB/s  {:width$}  nodes", "kernel")?;
        for step in &self.steps {
            write!(out, "{:9.4} {:5.1}% {:5}  ", step.ms, 100.0 * step.ms / total, step.runs)?;
            match step.kernel.as_ref().zip(self.peak_gflops) {
                Some((kernel, peak)) => write!(
                    out,
                    "{:7.1}  {:6.0}%  {:6.1}  {kernel:width$}",
                    step.gflops,
                    100.0 * step.gflops / peak,
                    step.gbps
                ),
                None => write!(out, "{:26}{:width$}", "", "host"),
            }?;
            let others =
                if step.nodes.len() > 1 { format!(" and {} more", step.nodes.len() - 1) } else { String::new() };
            writeln!(out, "  {}{others}", escaped(&step.label))?;
        }
        writeln!(out, "{total:9.4} in all")?;
        self.peak_gflops.zip(self.peak_gbps).into_iter().try_for_each(|(gflops, gbps)| {
            writeln!(out, "Measured peak: {gflops:.1} GFLOP/s, and {gbps:.1} GB/s from main memory. Caches are faster.")
        })
    }
}
