//! `tfuse score`.

use crate::model::ModelOptions;
use crate::tables::read::{self, Chunk, Table};
use crate::tables::write::{Encoded, Encoder, Rejects, Writer};
use crate::tables::{Columns, trimmed};
use crate::terminal;
use anyhow::{Context, Result, bail, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use itertools::{Either, Itertools};
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use tfuse_score::{Job, Options, Plan, Scored, Shift, in_order};

/// Score the rows of data files, and write one row of predictions for each
#[derive(clap::Args)]
#[command(mut_group("ModelPath", |group| group.required(false)))]
#[command(mut_arg("model", |model| model.required(true).index(1)))]
// With --dir, the first table would be taken for the model.
#[command(mut_arg("dir", |dir| dir.hide(true)))]
#[command(override_usage = "tfuse score <MODEL> <INPUT>... --output <FILE> [OPTIONS]")]
#[command(after_help = "Examples:
  tfuse score examples/digits/model examples/digits/sample.csv --output scores.csv --keep label
  tfuse score model part-*.parquet --output scores.parquet --map x=height,width,depth
  tfuse score model photos.csv --output labels.jsonl --keep path --read-files path")]
pub struct Score {
    #[command(flatten)]
    model: ModelOptions,

    /// CSV, TSV, JSON Lines, Parquet, TFRecord or .npy files. All but Parquet may be gzipped
    #[arg(required = true, index = 2, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// A .csv, .tsv, .jsonl or .parquet file
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,

    /// Columns to copy to the output
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    keep: Vec<String>,

    #[command(flatten)]
    columns: Columns,

    /// String outputs that are bytes rather than text
    #[arg(long, value_name = "OUTPUT,...", value_delimiter = ',')]
    binary: Vec<String>,

    /// The rows in each call. A model whose rows are not independent needs this
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,

    /// What to do about a bad row
    #[arg(long, value_enum, value_name = "ACTION", default_value = "fail")]
    on_error: OnError,

    /// Where skipped rows go, as JSON Lines [default: the output's name, ending in .rejects.jsonl]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Leave CSV text that starts like a formula as it is, rather than put ' before it
    #[arg(long)]
    allow_formulas: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OnError {
    /// Stop, and write nothing
    Fail,
    /// Put it in the rejects file, and go on
    Skip,
}

/// A chunk, with the file that it is from.
type Work<'a> = (&'a Path, Arc<Plan>, Chunk);

/// What earlier files have shown.
#[derive(Default)]
struct Seen {
    notes: HashSet<String>,
    by_position: Option<Vec<String>>,
}

impl Score {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let rejects_path = self.rejects.clone().unwrap_or_else(|| self.output.with_extension("rejects.jsonl"));
        let rejects_path = (self.on_error == OnError::Skip).then_some(&*rejects_path);
        ensure!(self.rejects.is_none() || rejects_path.is_some(), "--rejects needs --on-error skip");
        let inputs: Vec<_> =
            self.inputs.iter().map(|path| read::Input::new(path, self.columns.format)).try_collect()?;
        self.check_distinct(rejects_path)?;
        let (encoder, mut writer) = Writer::create(&self.output, self.allow_formulas)?;
        let mut rejects = rejects_path.map(Rejects::create).transpose()?;

        let model = self.model.load(&[])?;
        let job = Job::new(model.default_signature(), self.options()?)?;
        let progress = progress_bar(inputs.iter().map(|input| input.size).sum())?;
        let mut seen = Seen::default();
        let chunks = inputs.iter().flat_map(|input| {
            let chunks =
                self.chunks(input, &job, &progress, &mut seen).with_context(|| input.path.display().to_string());
            chunks.map_or_else(|error| Either::Left([Err(error)].into_iter()), Either::Right)
        });
        let (mut scored, mut skipped) = (0, 0);
        let write = |(encoded, rows, faults): (_, usize, Vec<Vec<u8>>)| {
            (scored, skipped) = (scored + rows as u64, skipped + faults.len() as u64);
            progress.set_message(format!("{} rows", HumanCount(scored)));
            rejects.iter_mut().try_for_each(|rejects| rejects.write(&faults))?;
            writer.write(encoded)
        };
        let work = |work, shift: &Shift| self.score(&job, &encoder, work, shift);
        in_order(chunks, job.workers(), work, write, || false)?;
        rejects.map(Rejects::finish).transpose()?;
        writer.finish()?;

        progress.finish_and_clear();
        let (seconds, output) = (started.elapsed().as_secs_f64(), self.output.display());
        let rate = (scored as f64 / seconds) as u64;
        terminal::note(format_args!("scored {} into {output} in {seconds:.2} s, {rate} a second", rows(scored)));
        if let Some(path) = rejects_path.filter(|_| skipped > 0) {
            terminal::note(format_args!("skipped {}; see {}", rows(skipped), path.display()));
        }
        Ok(())
    }

    fn check_distinct(&self, rejects: Option<&Path>) -> Result<()> {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: HashSet<_> = self.inputs.iter().map(|path| real(path)).collect();
        for path in [&*self.output].into_iter().chain(rejects) {
            ensure!(taken.insert(real(path)), "cannot write {}: this run already reads or writes it", path.display());
        }
        Ok(())
    }

    fn options(&self) -> Result<Options> {
        Ok(Options {
            keep: trimmed(&self.keep),
            binary: trimmed(&self.binary),
            batch_size: self.batch_size.map(usize::from),
            ..self.columns.options()?
        })
    }

    fn chunks<'a>(
        &self,
        input: &'a read::Input,
        job: &Job,
        progress: &ProgressBar,
        seen: &mut Seen,
    ) -> Result<impl Iterator<Item = Result<Work<'a>>> + Send + use<'a>> {
        let Table { fields, is_ordered, notes, read } = input.open(job, progress)?;
        let plan = Arc::new(job.plan(&fields, input.path.parent().unwrap_or(Path::new("")))?);
        if let Some(columns) = &plan.by_position {
            let is_as_before = seen.by_position.get_or_insert_with(|| columns.clone()) == columns;
            ensure!(is_ordered, "its columns have no order, so name those that fill the input with --map");
            ensure!(is_as_before, "its columns are not those of the first file, so name them with --map");
        }
        for note in notes.iter().chain(&plan.notes).filter(|&note| seen.notes.insert(note.clone())) {
            progress.suspend(|| terminal::note(format_args!("{}: {note}", input.path.display())));
        }
        // A rejected row is saved whole.
        let mut needed = vec![self.on_error == OnError::Skip; fields.len()];
        plan.fed().chain(plan.kept.iter().copied()).for_each(|column| needed[column] = true);
        let work = move |chunk: Result<Chunk>| {
            Ok((&*input.path, Arc::clone(&plan), chunk.with_context(|| input.path.display().to_string())?))
        };
        Ok(read(needed, job.pace())?.map(work))
    }

    /// Gives the encoded rows, their number, and a line for each that is rejected.
    fn score(
        &self,
        job: &Job,
        encoder: &Encoder,
        (path, plan, chunk): Work,
        shift: &Shift,
    ) -> Result<(Encoded, usize, Vec<Vec<u8>>)> {
        let scored = job.score(&plan, &chunk.columns, chunk.places.len(), chunk.faults, shift);
        let Scored { batch, faults } = scored.with_context(|| path.display().to_string())?;
        let contents = |row| chunk.texts.get(&row).map_or(Either::Left(row), |text| Either::Right(&text[..]));
        let faults = faults.iter().map(|(&row, fault)| (chunk.places[row], fault, contents(row))).collect_vec();
        if let (Some((place, fault, _)), OnError::Fail) = (faults.first(), self.on_error) {
            let error = fault.at(format_args!("{}, {place}", path.display()));
            bail!("{error}\n--on-error skip would set bad rows aside, and score the rest");
        }
        let lines = Rejects::lines(path, &plan.fields, &chunk.columns, &faults)?;
        let rows = batch.num_rows();
        Ok((encoder.encode(batch).with_context(|| path.display().to_string())?, rows, lines))
    }
}

/// It shows only on a terminal.
fn progress_bar(bytes: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {msg}, {eta} left")?;
    Ok(ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear))
}

fn rows(count: u64) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
