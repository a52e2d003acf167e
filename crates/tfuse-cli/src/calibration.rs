//! The options with which commands take calibration data.

use crate::inputs::source::Source;
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use tfuse::Signature;
use tfuse_quant::{Call, Method, Samples};

#[derive(clap::Args)]
pub struct Calibration {
    /// Inputs like those that the model will get: an .npz with an array for each input, or a file that `score` reads
    #[arg(long, value_name = "DATA")]
    pub calibrate: Option<PathBuf>,

    /// How to choose each activation's range: min-max, percentile, percentile=NUMBER or least-error
    #[arg(long, value_name = "METHOD", default_value = "least-error", requires = "calibrate")]
    pub ranges: Method,

    /// Columns of the data that are no input's, such as labels
    #[cfg(feature = "score")]
    #[arg(long, alias = "keep", value_name = "COLUMN,...", value_delimiter = ',', requires = "calibrate")]
    ignore: Vec<String>,

    #[cfg(feature = "score")]
    #[command(flatten)]
    columns: crate::tables::Columns,
}

impl Calibration {
    /// `None` if no data was given.
    pub fn read(&self, signature: &Signature) -> Result<Option<Samples>> {
        let Some(path) = &self.calibrate else { return Ok(None) };
        let samples = if tfuse_format::extension(path) == "npz" {
            Samples::new(signature, [arrays(path, signature)])
        } else {
            self.table(path, signature)
        };
        samples.map(Some).with_context(|| format!("cannot calibrate on {}", path.display()))
    }

    #[cfg(feature = "score")]
    fn table(&self, path: &Path, signature: &Signature) -> Result<Samples> {
        let input = crate::tables::read::Input::new(path, self.columns.format)?;
        let mut job = tfuse_score::Job::for_batches(signature, self.columns.options()?)?;
        job.options.keep = crate::tables::trimmed(&self.ignore);
        job.options.spell = Some(|option| crate::tables::flag(if option == "keep" { "ignore" } else { option }));
        let table = input.open(&job, &indicatif::ProgressBar::hidden())?;
        let plan = job.plan(&table.fields, path.parent().unwrap_or(Path::new("")))?;
        let is_clear = table.is_ordered || plan.by_position.is_none();
        ensure!(is_clear, "its columns have no order, so name those that fill the input with --map");
        table
            .notes
            .iter()
            .chain(&plan.notes)
            .for_each(|it| crate::terminal::note(format_args!("{}: {it}", path.display())));
        let mut needed = vec![false; table.fields.len()];
        plan.fed().for_each(|column| needed[column] = true);
        let batches = (table.read)(needed, job.pace())?.map(|chunk| {
            let chunk = chunk?;
            job.batches(&plan, &chunk.columns, chunk.places.len(), chunk.faults, &|row| chunk.places[row].to_string())
        });
        Samples::new(signature, batches.flatten_ok())
    }

    #[cfg(not(feature = "score"))]
    fn table(&self, _: &Path, _: &Signature) -> Result<Samples> {
        anyhow::bail!("this tfuse was built without `score`, so it reads only .npz files")
    }
}

/// Arrays that are no input's, such as labels, are passed over. One array serves one input, whatever its name.
fn arrays(path: &Path, signature: &Signature) -> Result<Call> {
    let Source::Named(members) = Source::from_numpy(&path.to_string_lossy())? else {
        anyhow::bail!("this is one array, not an .npz file; give it the name .npy")
    };
    let needed = signature.inputs().iter().filter(|input| !input.is_optional());
    let only = needed.clone().exactly_one().ok().filter(|_| members.len() == 1);
    let names = members.iter().map(|(name, _)| format!("'{name}'")).join(", ");
    let members = members.into_iter().filter_map(|(name, value)| Some((signature.input(&name).ok().or(only)?, value)));
    let members = members.collect_vec();
    let missing = needed.filter(|&input| members.iter().all(|(own, _)| *own != input)).join(", ");
    ensure!(missing.is_empty(), "it has no array for {missing}, only {names}");
    let read = |(input, value): (&tfuse::TensorInfo, crate::inputs::source::Value)| {
        Ok((input.name().to_owned(), value.decode(input).with_context(|| format!("input '{}'", input.name()))?))
    };
    members.into_iter().map(read).collect()
}
