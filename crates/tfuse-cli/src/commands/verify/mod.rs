//! `tfuse verify`.

mod difference;

use crate::gzip::unzipped;
use crate::model::{GraphChoice, note_version};
use crate::terminal::{self, escaped};
use anyhow::{Context, Result, ensure};
use difference::{Difference, usual_tolerance};
use itertools::Itertools;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use tfuse_format::{ModelFile, Records, Weights};
use tfuse_serve::replay::{Outputs, Replayed, Replayer};

const MAX_LISTED: usize = 10;

/// Replay recorded traffic, and compare the answers with the recorded ones. Fails unless all agree
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfuse verify models/ranker/7 traffic.tfrecord --tolerance 1e-5")]
pub struct Verify {
    #[command(flatten)]
    graph: GraphChoice,

    /// TFRecord files of PredictionLog, which may be gzipped
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,

    /// How far a float may be off, as a share of its size plus its tensor's root mean square [default: 1e-4 for float32]
    #[arg(long, value_name = "T", value_parser = tolerance)]
    tolerance: Option<f64>,

    /// The most threads to use [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn tolerance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0).context("expected a number, 0 or more")
}

#[derive(Default, Serialize)]
struct Report {
    records: usize,
    agree: usize,
    disagree: usize,
    without_response: usize,
    /// For each output, by signature and name.
    largest_differences: BTreeMap<String, Located>,
    /// The first few.
    disagreements: Vec<String>,
    latency_ms: BTreeMap<&'static str, f64>,
}

#[derive(Serialize)]
struct Located {
    place: String,
    #[serde(flatten)]
    difference: Difference,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let ModelFile { path, folder, version, .. } = ModelFile::open_with(&self.graph.model, Weights::Mapped)?;
        note_version(&self.graph.model, version);
        let threads = self.threads.map_or(0, |threads| threads.get().into());
        let replayer = Replayer::open(&folder.unwrap_or(path), self.graph.tags.as_deref(), threads)?;
        let (mut report, mut latencies) = (Report::default(), Vec::new());
        for log in &self.logs {
            let stream = File::open(log).map_err(Into::into).and_then(|file| unzipped(BufReader::new(file)));
            let stream = stream.with_context(|| format!("cannot read {}", log.display()))?;
            for (record, number) in Records::new(stream, i32::MAX as u64).zip(1..) {
                let place = format!("{}: record {number}", log.display());
                let replayed = record.map_err(Into::into).and_then(|it| replayer.replay(it)).context(place.clone())?;
                latencies.extend(replayed.answer.is_ok().then_some(replayed.latency.as_secs_f64() * 1e3));
                report.add(&place, replayed, self.tolerance);
            }
        }
        latencies.sort_by(f64::total_cmp);
        for (name, percent) in [("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)] {
            let position = (latencies.len() * percent).div_ceil(100).saturating_sub(1);
            report.latency_ms.extend(latencies.get(position).map(|&ms| (name, ms)));
        }
        if self.json { terminal::print_json(&report) } else { terminal::print(|out| report.write(out)) }?;
        ensure!(report.disagree == 0, "{} of {} records disagree", report.disagree, report.records);
        ensure!(report.agree > 0, "no record has a response, so nothing was compared");
        Ok(())
    }
}

impl Report {
    fn add(&mut self, place: &str, Replayed { recorded, answer, .. }: Replayed, tolerance: Option<f64>) {
        self.records += 1;
        let faults = match (recorded, answer) {
            (_, Err(refusal)) => vec![format!("the request is refused: {refusal:#}")],
            (None, Ok(_)) => return self.without_response += 1,
            (Some(recorded), Ok((key, computed))) => self.compare(place, &key, &recorded, &computed, tolerance),
        };
        *(if faults.is_empty() { &mut self.agree } else { &mut self.disagree }) += 1;
        let room = MAX_LISTED - self.disagreements.len();
        self.disagreements.extend(faults.into_iter().take(room).map(|fault| format!("{place}: {fault}")));
    }

    fn compare(
        &mut self,
        place: &str,
        key: &str,
        recorded: &Outputs,
        computed: &Outputs,
        tolerance: Option<f64>,
    ) -> Vec<String> {
        let mut faults = Vec::from_iter(recorded.is_empty().then(|| "the recorded response has no outputs".to_owned()));
        for (name, wanted) in recorded {
            let got = computed.get(name).context("the model does not give it");
            match got.and_then(|got| Difference::between(wanted, got)) {
                Err(error) => faults.push(format!("output '{name}': {error}")),
                Ok(None) => {}
                Ok(Some(difference)) => {
                    if difference.size() > tolerance.unwrap_or(usual_tolerance(wanted.dtype())) {
                        faults.push(format!("output '{name}': {}", describe(&difference)));
                    }
                    let output = format!("{key}/{name}");
                    if self.largest_differences.get(&output).is_none_or(|it| it.difference.size() < difference.size()) {
                        self.largest_differences.insert(output, Located { place: place.to_owned(), difference });
                    }
                }
            }
        }
        faults
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { records, agree, disagree, without_response, .. } = self;
        writeln!(out, "{records} records: {agree} agree, {disagree} disagree, {without_response} have no response")?;
        let latencies = self.latency_ms.iter().sorted_by_key(|(name, _)| **name == "max");
        writeln!(out, "latency: {}", latencies.map(|(name, ms)| format!("{name} {ms:.3} ms")).format(", "))?;
        let largest =
            self.largest_differences.iter().sorted_by(|a, b| b.1.difference.size().total_cmp(&a.1.difference.size()));
        let largest = largest.map(|(name, it)| format!("{name}: {} ({})", describe(&it.difference), it.place));
        for (title, lines) in
            [("largest differences", largest.collect()), ("first disagreements", self.disagreements.clone())]
        {
            if !lines.is_empty() {
                writeln!(out, "{title}:\n  {}", lines.iter().map(|line| escaped(line)).format("\n  "))?;
            }
        }
        Ok(())
    }
}

fn describe(Difference { relative, index, recorded, computed }: &Difference) -> String {
    let off = relative.map(|relative| format!(", off by {relative:.1e}")).unwrap_or_default();
    let [computed, recorded] = [computed, recorded].map(|value| tfuse_json::excerpt(value));
    format!("{}{computed}, not {recorded}{off}", tfuse_json::at(index))
}
