//! One module for each command.

mod bench;
mod compile;
mod completions;
mod convert;
mod edit;
mod explain;
mod find;
#[cfg(feature = "serve")]
mod lock;
mod ops;
mod opt;
mod profile;
mod quantize;
mod run;
#[cfg(feature = "score")]
mod score;
mod show;
mod split;
#[cfg(feature = "serve")]
mod verify;
mod workload;

use crate::trace::Trace;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Show),
    Run(run::Run),
    Bench(bench::Bench),
    Ops(ops::Ops),
    Profile(profile::Profile),
    #[cfg(feature = "score")]
    Score(score::Score),
    /// Serve models over gRPC and REST, as TensorFlow Serving does
    #[cfg(feature = "serve")]
    #[command(disable_help_flag = true, override_help = "`tfuse serve --help` lists the server's flags")]
    Serve {
        /// The server reads its own flags, since it passes over those that it does not know
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    #[cfg(feature = "serve")]
    Lock(tfuse_serve::Lock),
    #[cfg(feature = "serve")]
    Verify(verify::Verify),
    Explain(explain::Explain),
    Opt(opt::Opt),
    Find(find::Find),
    Quantize(quantize::Quantize),
    Edit(edit::Edit),
    Split(split::Split),
    Convert(convert::Convert),
    Compile(compile::Compile),
    Completions(completions::Completions),
}

impl Command {
    /// Returns the exit status.
    pub fn run(self, trace: Option<PathBuf>) -> Result<u8> {
        let work = match self {
            Self::Show(command) => Box::new(|| command.run()) as Box<dyn FnOnce() -> Result<()>>,
            Self::Run(command) => Box::new(|| command.run()),
            Self::Bench(command) => Box::new(|| command.run()),
            Self::Ops(command) => Box::new(|| command.run()),
            Self::Profile(command) => Box::new(|| command.run()),
            #[cfg(feature = "score")]
            Self::Score(command) => Box::new(|| command.run()),
            #[cfg(feature = "serve")]
            Self::Serve { flags } => return serve(flags, trace),
            #[cfg(feature = "serve")]
            Self::Lock(command) => Box::new(move || lock::run(&command)),
            #[cfg(feature = "serve")]
            Self::Verify(command) => Box::new(|| command.run()),
            Self::Explain(command) => Box::new(|| command.run()),
            Self::Opt(command) => Box::new(|| command.run()),
            Self::Find(command) => Box::new(|| command.run()),
            Self::Quantize(command) => Box::new(|| command.run()),
            Self::Edit(command) => Box::new(|| command.run()),
            Self::Split(command) => Box::new(|| command.run()),
            Self::Convert(command) => Box::new(|| command.run()),
            Self::Compile(command) => Box::new(|| command.run()),
            Self::Completions(command) => Box::new(|| command.run()),
        };
        match trace {
            Some(path) => Trace::around(&path, work),
            None => work(),
        }
        .map(|()| 0)
    }
}

/// The server records through its own logger, and its flags may name the file too.
#[cfg(feature = "serve")]
fn serve(flags: Vec<String>, path: Option<PathBuf>) -> Result<u8> {
    let mut trace = None;
    let status = tfuse_serve::main(flags, |own| {
        let Some((started, recorder)) = own.or(path.as_deref()).map(Trace::start).transpose()? else { return Ok(None) };
        trace = Some(started);
        Ok(Some(recorder))
    });
    trace.map_or(Ok(()), Trace::finish).map(|()| status)
}
