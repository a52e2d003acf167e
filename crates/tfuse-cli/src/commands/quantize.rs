//! `tfuse quantize`.

use crate::calibration::Calibration;
use crate::model::{Cut, GraphChoice};
use crate::terminal::{self, escaped};
use anyhow::{Context, Result};
use itertools::Itertools;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use tfuse_edit::quantize::{Change, LayerReport, Options, Quantizer, Report};

/// Write a copy of a model with int8 weights, and with calibration data int8 activations too
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfuse quantize examples/digits/model -o small
  tfuse quantize examples/digits/model -o fast --calibrate examples/digits/test_set.npz
  tfuse quantize model -o fast --calibrate rows.csv --max-error 1%")]
pub struct Quantize {
    #[command(flatten)]
    graph: GraphChoice,

    /// A new SavedModel's folder, or a new GraphDef (.pb or .pbtxt)
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    calibration: Calibration,

    /// Leave activations in floats, and use the data only to measure errors
    #[arg(long, conflicts_with = "ranges")]
    weights_only: bool,

    /// Keep the worst layers in floats until no output's relative error is above this, as in 0.01 or 1%
    #[arg(long, value_name = "E", value_parser = share)]
    max_error: Option<f64>,

    /// The signature that the data is for. All are kept [default: serving_default, or the first]
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,

    #[command(flatten)]
    cut: Cut,

    /// The most threads to use [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn share(text: &str) -> Result<f64> {
    let (number, unit) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 0.01));
    let number = number.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    Ok(number.context("expected a number, 0 or more")? * unit)
}

impl Quantize {
    pub fn run(self) -> Result<()> {
        let Self { weights_only, max_error, signature, cut: Cut { feed, fetch }, .. } = self;
        let (ranges, threads) = (self.calibration.ranges, self.threads.map_or(0, usize::from));
        let options = Options { signature, feed, fetch, ranges, weights_only, max_error, threads };
        let quantizer = Quantizer::new(self.graph.open()?, &self.output, options)?;
        let samples = self.calibration.read(&quantizer.signature)?;
        let report = quantizer.run(samples).with_context(|| self.graph.model.display().to_string())?;
        report.notes.iter().for_each(terminal::note);
        if self.json { terminal::print_json(&report) } else { terminal::print(|out| write(&report, out)) }
    }
}

fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let percent = |error: f64| format!("{:.3}%", 100.0 * error);
    let row = |LayerReport { name, op, shape, weights, input, error, reason }: &LayerReport| {
        let (shape, error) = (shape.iter().join("x"), error.map_or_else(String::new, percent));
        [name, op, &shape, *weights, *input, &error, reason.unwrap_or("")].map(escaped)
    };
    let header = ["layer", "op", "shape", "weights", "input", "error", ""].map(String::from);
    let rows = [header].into_iter().chain(report.layers.iter().map(row)).collect_vec();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = (0..rows[0].len()).map(width).collect_vec();
    for row in &rows {
        writeln!(
            out,
            "{}",
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).join("  ").trim_end()
        )?;
    }
    writeln!(out)?;
    for (name, &error) in report.output_errors.iter().flatten() {
        writeln!(out, "error of output '{}': {}", escaped(name), percent(error))?;
    }
    let Change { before, after } = report.bytes;
    writeln!(out, "size: {before} bytes before, {after} after ({:.2} times smaller)", before as f64 / after as f64)?;
    report.seconds.iter().try_for_each(|Change { before, after }| {
        writeln!(
            out,
            "time: {:.3} ms before, {:.3} after ({:.2} times the speed)",
            before * 1e3,
            after * 1e3,
            before / after
        )
    })
}
