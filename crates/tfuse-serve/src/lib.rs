//! Internal to tfuse: the model server.
//!
//! Connections (`net`) carry requests to a front (`rest`, `grpc`), which decodes them for the calls that both share
//! (`api`). Those find a version (`models`), and have one of its signatures run (`run`).

mod api;
mod config;
mod grpc;
mod lifecycle;
mod memory;
mod metrics;
mod models;
mod net;
mod proto;
mod refusal;
mod rest;
mod run;
mod sample;

use config::{Flags, LogFormat, Settings};
use std::io::{self, IsTerminal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

/// TensorFlow Serving's exit status for a bad flag or a failed start.
const FAILURE: u8 = 255;

/// What all the parts of a running server share. It lasts as long as the process.
struct Server {
    settings: Settings,
    models: models::Registry,
    memory: memory::Pool,
}

/// Serves until a signal comes, and returns the exit status.
pub fn main(arguments: Vec<String>) -> u8 {
    let (flags, warnings) = match Flags::read(arguments) {
        Ok(read) => read,
        Err(usage) => {
            _ = usage.print();
            return if usage.use_stderr() { FAILURE } else { 0 };
        }
    };
    start_logging(flags.log_format);
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // The object stores' client looks for one. This fails only if there is one already.
    _ = config::cryptography().install_default();
    match Settings::new(flags).and_then(lifecycle::serve) {
        Ok(()) => 0,
        Err(error) => {
            tracing::error!("{error:#}");
            FAILURE
        }
    }
}

fn start_logging(format: Option<LogFormat>) {
    // A log that nobody reads any more is no reason to stop serving.
    let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let lines = match format.unwrap_or(if io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target(module_path!(), Level::INFO)).init();
}
