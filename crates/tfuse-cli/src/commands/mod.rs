//! One module for each command.

mod bench;
mod ops;
mod run;
mod show;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Show),
    Run(run::Run),
    Bench(bench::Bench),
    Ops(ops::Ops),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Show(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Ops(command) => command.run(),
        }
    }
}
