//! `tfuse completions`.

use crate::terminal;
use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

/// Print a script that completes tfuse's commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(tfuse completions bash)")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let command = crate::Arguments::command();
        #[cfg(feature = "serve")]
        let command = command.mut_subcommand("serve", |_| tfuse_serve::command().name("serve"));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut { command }, "tfuse", &mut script);
        terminal::print(|out| out.write_all(&script))
    }
}
