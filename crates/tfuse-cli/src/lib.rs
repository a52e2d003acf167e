//! The `tfuse` command, as a function that any program can carry.

mod calibration;
mod commands;
mod drafts;
mod explain;
#[cfg(any(feature = "score", feature = "serve"))]
mod gzip;
mod inputs;
mod model;
#[cfg(feature = "score")]
mod tables;
mod tensors;
mod terminal;
mod trace;

use clap::Parser;
use commands::Command;
use std::ffi::OsString;
use std::path::PathBuf;

/// Runs TensorFlow models as native vector code
#[derive(Parser)]
#[command(name = "tfuse", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Record the work, as nested operations with their outcomes, in a file that Perfetto opens
    #[arg(long, global = true, value_name = "FILE", display_order = 900)]
    trace: Option<PathBuf>,
}

/// Carries out a command line, whose first word is the program's name.
///
/// Returns the exit status: 0 for success, 1 for a failure and 2 for a command line that makes no sense.
/// `serve` gives 255 for both, as TensorFlow Serving does.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    match Arguments::try_parse_from(arguments).map(|arguments| arguments.command.run(arguments.trace)) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            terminal::error(&error);
            1
        }
        Err(usage) => {
            // This is also how help is printed, maybe to a pipe that has closed.
            _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
    }
}
