//! `tfuse explain`.

use super::workload::Workload;
use crate::drafts::Draft;
use crate::explain::{Measured, Report};
use crate::terminal;
use anyhow::Result;
use std::path::PathBuf;
use tfuse::internal::{self, Staged};

/// Write a page that shows how a model was compiled, and where a call's time and memory go
#[derive(clap::Args)]
#[command(
    mut_arg("seconds", |it| it.default_value("1")),
    after_help = "Example:\n  tfuse explain examples/digits/model --batch-size 32 -o report.html"
)]
pub struct Explain {
    #[command(flatten)]
    workload: Workload,

    /// The page, which needs no other file and no network
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let (draft, mut loaded) = (Draft::new(&self.output)?, self.workload.load_given()?);
        // Made-up inputs are no reason to withhold what the compiler did.
        let called = self.workload.complete(&mut loaded).and_then(|()| loaded.first_call());
        let called = if called.is_err() && loaded.given_count > 0 { return called.map(drop) } else { called };
        let staged = Staged::new(loaded.model.default_signature(), called.is_ok().then_some(&loaded.inputs))?;
        let measured = match called {
            Ok(_) => Ok(Measured {
                timings: self.workload.median_timings(|| staged.profile(&loaded.inputs))?,
                peak: internal::peak(&loaded.model)?,
                inputs: &loaded.inputs,
            }),
            Err(error) => Err(format!("nothing was measured: {error:#}")),
        };
        measured.as_ref().err().into_iter().for_each(terminal::note);
        let report = Report::new(&loaded.model, &staged, measured);
        draft.finish(|out| report.write_page(out))
    }
}
