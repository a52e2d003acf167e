//! One module for each command.

mod bench;
mod ops;
mod profile;
mod run;
#[cfg(feature = "score")]
mod score;
mod show;
mod workload;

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
    #[command(disable_help_flag = true)]
    Serve {
        /// The server reads its own flags, since it passes over those that it does not know
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
}

impl Command {
    /// Returns the exit status.
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Show(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Ops(command) => command.run(),
            Self::Profile(command) => command.run(),
            #[cfg(feature = "score")]
            Self::Score(command) => command.run(),
            #[cfg(feature = "serve")]
            Self::Serve { flags } => return Ok(tfuse_serve::main(flags)),
        }
        .map(|()| 0)
    }
}
