//! One module for each command.

mod bench;
mod ops;
mod profile;
mod run;
mod show;
mod workload;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Show),
    Run(run::Run),
    Bench(bench::Bench),
    Ops(ops::Ops),
    Profile(profile::Profile),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Show(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Ops(command) => command.run(),
            Self::Profile(command) => command.run(),
        }
    }
}
